# `make check` runs the Check tests. Those that drive compilers and linkers are in tests/system,
# which `./dev test` runs with pytest.
EXTRA_DIST += tests/data tests/fuzz tests/macos tests/pass tests/programs tests/self_test/hold.ll \
	tests/system tests/vm
CLEANFILES += tests/*.managed.o

TEST_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/tests $(CHECK_CFLAGS)

if CHECK
check_PROGRAMS += tests/unit
TESTS = tests/unit
LOG_COMPILER = $(EMULATOR)

tests_unit_CPPFLAGS = $(TEST_CPPFLAGS)
tests_unit_SOURCES = \
	tests/base/error_test.c \
	tests/compile/compile_test.c \
	tests/format/parser_test.c \
	tests/index/abandon_test.c \
	tests/index/added_test.c \
	tests/support/allocations.c \
	tests/support/allocations.h \
	tests/support/bare_call.S \
	tests/support/bare_call.h \
	tests/support/collector.c \
	tests/support/collector.h \
	tests/support/fake_stack.c \
	tests/support/fake_stack.h \
	tests/support/kernels.c \
	tests/support/kernels.h \
	tests/support/libraries.h \
	tests/support/pages.h \
	tests/support/testing.c \
	tests/support/testing.h \
	tests/support/writer.c \
	tests/support/writer.h \
	tests/table/table_test.c \
	tests/unwind/cfi_test.c \
	tests/unwind/rule_cache_test.c \
	tests/walk/concurrency_test.c \
	tests/walk/kernel_test.c \
	tests/walk/marks_test.c \
	tests/walk/scan_test.c \
	tests/world/fibers_test.c \
	tests/world/world_test.c
tests_unit_LDFLAGS = -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=posix_memalign,--wrap=free \
	-Wl,--wrap=sm_can_return_through_marks
tests_unit_DEPENDENCIES = src/libcore.la
tests_unit_LDADD = $(tests_unit_DEPENDENCIES) $(CHECK_LIBS)

if X86_64
tests_unit_SOURCES += tests/walk/version_2_test.c
tests_unit_DEPENDENCIES += tests/list-v2.managed.o
endif
endif

tests/list-v2.managed.o: $(srcdir)/tests/data/list-v2.s | smprep
	$(AM_V_GEN)$(MKDIR_P) tests && $(CC) -c $< -o $@.tmp && ./smprep $@.tmp && mv $@.tmp $@

# A few seconds' test of the library on this very system. It needs LLVM's opt and llc.
EXTRA_PROGRAMS += self_test
self_test_SOURCES = tests/self_test/self_test.c
self_test_LDADD = tests/hold.managed.o libstackmap.la
self_test_LDFLAGS = -static
if WINDOWS
self_test_LDFLAGS += -all-static
endif
if MUSL
self_test_LDFLAGS += -Wl,--eh-frame-hdr
endif
self_test_CPPFLAGS = $(AM_CPPFLAGS)
if MACOS
self_test_CPPFLAGS += -D_XOPEN_SOURCE=700 -D_DARWIN_C_SOURCE
endif
tests/hold.managed.o: $(srcdir)/tests/self_test/hold.ll | $(SMPREP)
	$(compile_managed)

.PHONY: self-test
self-test: self_test$(EXEEXT)
	@uname -srm; echo "LLVM `$(LLVM_CONFIG) --version`"
	@$(EMULATOR) ./$<
