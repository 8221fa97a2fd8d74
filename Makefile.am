ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/include -I$(srcdir)/src $(LIBDWARF_CFLAGS)
# Scans step through the library's own frames, and exceptions pass through them.
AM_CFLAGS = -std=gnu11 $(WARNINGS) -fvisibility=hidden -fasynchronous-unwind-tables -fexceptions

include_HEADERS = include/stackmap.h
stackmapincludedir = $(includedir)/stackmap
stackmapinclude_HEADERS = \
	include/stackmap/error.h \
	include/stackmap/format.h \
	include/stackmap/frame.h \
	include/stackmap/index.h \
	include/stackmap/managed.h \
	include/stackmap/prepare.h \
	include/stackmap/scan.h \
	include/stackmap/version.h \
	include/stackmap/world.h

pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = stackmap.pc

EXTRA_DIST = CHANGELOG.md LICENSE README.md dev docs
EXTRA_PROGRAMS =
check_PROGRAMS =
CLEANFILES = $(EXTRA_PROGRAMS)

if RISCV64
LLCFLAGS = -mattr=+m,+a,+f,+d,+c -target-abi=lp64d
endif

# Managed code, for the examples, tests and benchmark: the pipeline of docs/compiling.md.
define compile_managed
$(AM_V_GEN)$(MKDIR_P) $(@D) && \
	$(LLVM_BINDIR)/opt -passes=rewrite-statepoints-for-gc $(OPTFLAGS) $< -o $@.bc && \
	$(LLVM_BINDIR)/llc -O2 -mtriple=$(host) -relocation-model=pic -filetype=obj $(LLCFLAGS) \
		$@.bc -o $@.tmp && \
	rm $@.bc && $(PREPARE) $@.tmp && mv $@.tmp $@
endef

include src/Makefile.inc
include src/pass/Makefile.inc
include packaging/Makefile.inc
include examples/Makefile.inc
include bench/Makefile.inc
include tests/Makefile.inc
