# The tests link these two directly, to reach what the libraries hide.
noinst_LTLIBRARIES = src/libbase.la src/libcore.la

# What both libraries need inside them.
src_libbase_la_SOURCES = \
	src/base/common.h \
	src/base/error.c \
	src/base/error.h \
	src/base/hash.h \
	src/base/memory.h \
	src/base/options.c \
	src/base/options.h \
	src/base/reader.h \
	src/base/vector.c \
	src/base/vector.h \
	src/object/elf.c \
	src/object/elf.h \
	src/object/identify.c \
	src/object/identify.h

src_libcore_la_SOURCES = \
	src/arch/aarch64.c \
	src/arch/arch.h \
	src/arch/x86_64.c \
	src/format/blob.c \
	src/format/layout.h \
	src/format/parser.c \
	src/format/statepoint.c \
	src/object/prepare.c \
	src/unwind/cfi.c \
	src/unwind/cfi.h \
	src/unwind/eh_frame.c \
	src/unwind/eh_frame.h \
	src/unwind/expression.c \
	src/unwind/expression.h \
	src/unwind/fde_table.c \
	src/unwind/fde_table.h \
	src/unwind/registers.h \
	src/unwind/rule.c \
	src/unwind/rule.h \
	src/unwind/rule_cache.c \
	src/unwind/rule_cache.h \
	src/table/address_set.c \
	src/table/address_set.h \
	src/table/shape.c \
	src/table/shape.h \
	src/table/shape_pool.c \
	src/table/shape_pool.h \
	src/table/step.c \
	src/table/step.h \
	src/table/table.c \
	src/table/table.h \
	src/registry/added.c \
	src/registry/call_rule.c \
	src/registry/classify.c \
	src/registry/compile.c \
	src/registry/compile.h \
	src/registry/copies.c \
	src/registry/epoch.h \
	src/registry/functions.c \
	src/registry/image.c \
	src/registry/image.h \
	src/registry/image_file.c \
	src/registry/image_file.h \
	src/registry/module.c \
	src/registry/module.h \
	src/registry/range_map.c \
	src/registry/range_map.h \
	src/registry/registry.c \
	src/registry/registry.h \
	src/registry/sites.c \
	src/registry/sites.h \
	src/registry/sync.c \
	src/walk/capture.S \
	src/walk/cursor.c \
	src/walk/foreign.c \
	src/walk/index.c \
	src/walk/index.h \
	src/walk/irregular.c \
	src/walk/kernel.c \
	src/walk/kernel.h \
	src/walk/kernel_avx2.c \
	src/walk/kernel_avx512.c \
	src/walk/kernel_loop.h \
	src/walk/kernel_portable.c \
	src/walk/lookup.c \
	src/walk/native.h \
	src/walk/roots.c \
	src/walk/scan.c \
	src/walk/scanner.h \
	src/walk/trace.c \
	src/walk/trace.h \
	src/walk/verify.h \
	src/walk/walker.c \
	src/walk/walker.h \
	src/walk/world.c
if LIBUNWIND
src_libcore_la_SOURCES += src/walk/verify.c
AM_CPPFLAGS += $(LIBUNWIND_CFLAGS)
else
src_libcore_la_SOURCES += src/walk/verify_absent.c
endif
src_libcore_la_LIBADD = src/libbase.la

# With lazy binding, a first scan would run the dynamic linker.
LIBRARY_LDFLAGS = -version-info 0:0:0 -no-undefined -Wl,-z,now

lib_LTLIBRARIES = libstackmap.la
libstackmap_la_SOURCES =
libstackmap_la_LIBADD = src/libcore.la
libstackmap_la_LDFLAGS = $(LIBRARY_LDFLAGS) -Wl,--version-script=$(srcdir)/src/stackmap.map
EXTRA_libstackmap_la_DEPENDENCIES = src/stackmap.map

bin_PROGRAMS = smprep
man_MANS = docs/smprep.1
smprep_SOURCES = src/tools/smprep.c src/tools/cli.c src/tools/cli.h
smprep_LDADD = libstackmap.la
# The build runs it, perhaps under an emulator, which a libtool wrapper script would defeat.
smprep_LDFLAGS = -static

if INSPECT
lib_LTLIBRARIES += libstackmap-inspect.la
stackmapinclude_HEADERS += include/stackmap/inspect.h
pkgconfig_DATA += stackmap-inspect.pc
libstackmap_inspect_la_SOURCES = \
	src/inspect/file.c \
	src/inspect/object.c \
	src/object/coff.c \
	src/object/elf_object.c \
	src/object/mach_o.c \
	src/object/sections.c \
	src/object/object.h
libstackmap_inspect_la_LIBADD = src/libbase.la libstackmap.la
libstackmap_inspect_la_LDFLAGS = $(LIBRARY_LDFLAGS) \
	-Wl,--version-script=$(srcdir)/src/stackmap-inspect.map
EXTRA_libstackmap_inspect_la_DEPENDENCIES = src/stackmap-inspect.map

bin_PROGRAMS += smdump
man_MANS += docs/smdump.1
smdump_SOURCES = \
	src/tools/cli.c \
	src/tools/cli.h \
	src/tools/readobj_text.c \
	src/tools/readobj_text.h \
	src/tools/smdump.c
smdump_LDADD = libstackmap-inspect.la libstackmap.la
endif

EXTRA_DIST += src/stackmap.map src/stackmap-inspect.map
