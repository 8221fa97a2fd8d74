# Built on request, and by `make check`, since they need LLVM.
EXTRA_DIST += examples/binary_trees.lang examples/binary_trees.ll examples/deopt.ll examples/leak.ll \
	examples/patchpoint.ll examples/runtime/plugin.ll examples/runtime/program.ll \
	examples/semispace.rs examples/lisp examples/tutorial examples/values

if INSPECT
check_PROGRAMS += examples/postmortem
examples_postmortem_SOURCES = examples/postmortem.c
examples_postmortem_LDADD = libstackmap-inspect.la libstackmap.la
endif

if LLVM
EXAMPLES =
check_PROGRAMS += $(EXAMPLES)

SEMISPACE = examples/semispace.c examples/semispace.h

if LLVM_JIT
PASS_PLUGIN = pass/stackmap-llvm-$(LLVM_RELEASE).so
PASS_LIBRARY = pass/libstackmap-llvm-$(LLVM_RELEASE).so.$(SONAME_NUMBER)
JIT_LIBS = -Lpass -lstackmap-llvm-$(LLVM_RELEASE) libstackmap.la $(LLVM_LIBS)

# `clang -fpass-plugin` does all this in one step, but need not be installed.
# The demo is not optimised, so that it keeps a derived pointer to show.
examples/binary_trees.o: PASSES = stackmap
examples/runtime/program.o: PASSES = default<O2>
examples/binary_trees.o examples/runtime/program.o: %.o: $(srcdir)/%.ll $(PASS_PLUGIN) | $(SMPREP)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(LLVM_BINDIR)/opt -mtriple=$(host) \
		-load-pass-plugin=$(PASS_PLUGIN) -passes='$(PASSES)' $< -o $@.bc && \
		$(LLVM_BINDIR)/llc -relocation-model=pic -filetype=obj $@.bc -o $@.tmp && \
		rm $@.bc && $(PREPARE) $@.tmp && mv $@.tmp $@

EXAMPLES += examples/binary_trees
examples_binary_trees_SOURCES = examples/binary_trees_main.c $(SEMISPACE)
examples_binary_trees_LDADD = examples/binary_trees.o libstackmap.la

if LINUX
# The same program as one would ship it, with a prebuilt index. Its symbols name its frames.
check_DATA = examples/binary_trees_shipped
CLEANFILES += $(check_DATA)
examples/binary_trees_shipped: examples/binary_trees smprep
	./smprep --compact examples/binary_trees.o -o $@.o
	$(LIBTOOL) --quiet --tag=CC --mode=link $(CC) $(CFLAGS) $(LDFLAGS) \
		$(examples_binary_trees_OBJECTS) $@.o src/libcore.la -Wl,--gc-sections -o $@.tmp
	./smprep --index $@.tmp
	$(STRIP) --strip-debug $@.tmp -o $@ && rm $@.o $@.tmp
endif

EXAMPLES += examples/jit
examples_jit_SOURCES = examples/jit.c $(SEMISPACE)
examples_jit_CPPFLAGS = $(AM_CPPFLAGS) $(LLVM_CPPFLAGS)
examples_jit_LDFLAGS = -R $(LLVM_LIBDIR) -R $(abs_builddir)/pass
examples_jit_LDADD = $(JIT_LIBS)
examples_jit_DEPENDENCIES = $(PASS_LIBRARY) libstackmap.la

EXAMPLES += examples/runtime/runtime
examples_runtime_runtime_SOURCES = examples/runtime/backtrace.c examples/runtime/exceptions.c \
	examples/runtime/heap.c examples/runtime/main.c examples/runtime/plugins.c \
	examples/runtime/runtime.h examples/runtime/tasks.c
examples_runtime_runtime_CPPFLAGS = $(examples_jit_CPPFLAGS)
# The JIT looks the runtime's functions up by name.
examples_runtime_runtime_CFLAGS = $(AM_CFLAGS) -fvisibility=default
examples_runtime_runtime_LDFLAGS = $(examples_jit_LDFLAGS) -export-dynamic
examples_runtime_runtime_LDADD = examples/runtime/program.o $(JIT_LIBS) -lstdc++
examples_runtime_runtime_DEPENDENCIES = examples/runtime/program.o $(examples_jit_DEPENDENCIES)
endif

# These go through LLVM's own rewrite.
EXAMPLES += examples/deopt
examples_deopt_SOURCES = examples/deopt.c $(SEMISPACE)
examples_deopt_LDADD = examples/deopt.managed.o libstackmap.la

EXAMPLES += examples/leak
examples_leak_SOURCES = examples/leak.c $(SEMISPACE)
examples_leak_LDADD = examples/leak.managed.o libstackmap.la

if X86_64
EXAMPLES += examples/patchpoint
examples_patchpoint_SOURCES = examples/patchpoint.c
examples_patchpoint_LDADD = examples/patchpoint.managed.o libstackmap.la
endif

examples/%.managed.o: $(srcdir)/examples/%.ll | $(SMPREP)
	$(compile_managed)
CLEANFILES += examples/*.managed.o
endif
