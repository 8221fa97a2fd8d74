# The tests link these directly, to reach what the libraries hide.
noinst_LTLIBRARIES = src/libcommon.la src/libcore.la

# All code is position-independent, so libtool need not compile each file a second time.
COMPILE_ONCE = --tag=disable-static
src_libcommon_la_LIBTOOLFLAGS = $(COMPILE_ONCE)
src_libcore_la_LIBTOOLFLAGS = $(COMPILE_ONCE)
src_libfiles_la_LIBTOOLFLAGS = $(COMPILE_ONCE)

# What both libraries need inside them: reading a stack in this process, or in another.
src_libcommon_la_SOURCES = \
	src/arch/aarch64/linux_addresses.h \
	src/arch/aarch64/native.h \
	src/arch/aarch64/table.c \
	src/arch/arch.h \
	src/arch/convention.c \
	src/arch/convention.h \
	src/arch/linux.c \
	src/arch/linux.h \
	src/arch/native.h \
	src/arch/plain_addresses.h \
	src/arch/portable_kernel.h \
	src/arch/registers.h \
	src/arch/relays.h \
	src/arch/riscv64/native.h \
	src/arch/riscv64/table.c \
	src/arch/win64/native.h \
	src/arch/win64/table.c \
	src/arch/x86_64/code.c \
	src/arch/x86_64/code.h \
	src/arch/x86_64/kernels.h \
	src/arch/x86_64/native.h \
	src/arch/x86_64/table.c \
	src/base/address.h \
	src/base/common.h \
	src/base/error.c \
	src/base/error.h \
	src/base/hash.h \
	src/base/hex.h \
	src/base/list.h \
	src/base/memory.h \
	src/base/options.c \
	src/base/options.h \
	src/base/output.h \
	src/base/reader.h \
	src/base/text.c \
	src/base/text.h \
	src/base/scan_memory.h \
	src/base/vector.c \
	src/base/vector.h \
	src/compile/call_rule.c \
	src/compile/call_rule.h \
	src/compile/classify.c \
	src/compile/classify.h \
	src/compile/compile.c \
	src/compile/compile.h \
	src/compile/copies.c \
	src/compile/copies.h \
	src/compile/drafts.c \
	src/compile/drafts.h \
	src/compile/frame_checks.c \
	src/compile/frame_checks.h \
	src/compile/functions.c \
	src/compile/functions.h \
	src/compile/roots.c \
	src/compile/roots.h \
	src/compile/source.h \
	src/format/descriptor.h \
	src/format/layout.h \
	src/format/outline.h \
	src/format/pass_output.h \
	src/index/globals.h \
	src/index/index.c \
	src/index/index.h \
	src/index/lookup.h \
	src/index/scan_table.c \
	src/index/scan_table.h \
	src/object/elf.h \
	src/object/identify.c \
	src/object/identify.h \
	src/object/room.h \
	src/os/loader.h \
	src/os/lock.c \
	src/os/lock.h \
	src/os/memory.h \
	src/os/output_kind.c \
	src/os/replace_file.h \
	src/os/reservation.c \
	src/profile/profile_file.c \
	src/profile/profile_file.h \
	src/registry/epoch.c \
	src/registry/epoch.h \
	src/registry/function_names.c \
	src/registry/function_names.h \
	src/registry/module.c \
	src/registry/module.h \
	src/registry/range_map.c \
	src/registry/range_map.h \
	src/registry/registry.c \
	src/registry/registry.h \
	src/table/build.c \
	src/table/build.h \
	src/table/check.c \
	src/table/encoder.c \
	src/table/encoder.h \
	src/table/entry.h \
	src/table/key_set.c \
	src/table/key_set.h \
	src/table/layout.c \
	src/table/layout.h \
	src/table/pool.c \
	src/table/pool.h \
	src/table/prebuilt.c \
	src/table/prebuilt.h \
	src/table/rules.c \
	src/table/rules.h \
	src/table/safepoints.c \
	src/table/safepoints.h \
	src/table/site_draft.c \
	src/table/site_draft.h \
	src/table/sites.c \
	src/table/sites.h \
	src/table/table.c \
	src/table/table.h \
	src/unwind/call_sites.c \
	src/unwind/cfi.c \
	src/unwind/cfi.h \
	src/unwind/compact.c \
	src/unwind/compact.h \
	src/unwind/eh_frame.c \
	src/unwind/eh_frame.h \
	src/unwind/eh_frame_format.c \
	src/unwind/expression.c \
	src/unwind/expression.h \
	src/unwind/fde_table.c \
	src/unwind/fde_table.h \
	src/unwind/first_frames.c \
	src/unwind/first_frames.h \
	src/unwind/foreign_frame.c \
	src/unwind/format.h \
	src/unwind/pdata.c \
	src/unwind/pdata.h \
	src/unwind/rule.c \
	src/unwind/rule.h \
	src/unwind/rule_cache.c \
	src/unwind/rule_cache.h \
	src/unwind/rule_reader.c \
	src/unwind/signal_frame.c \
	src/unwind/startup_code.c \
	src/unwind/startup_code.h \
	src/unwind/unwind.c \
	src/unwind/unwind.h \
	src/walk/chain.c \
	src/walk/chain.h \
	src/walk/foreign.c \
	src/walk/foreign.h \
	src/walk/places.c \
	src/walk/places.h \
	src/walk/walker.c \
	src/walk/walker.h

src_libcore_la_SOURCES = \
	src/arch/return_address.c \
	src/base/version.c \
	src/format/blob.c \
	src/format/pack.c \
	src/format/parser.c \
	src/format/statepoint.c \
	src/index/added.c \
	src/index/added_source.c \
	src/index/added_source.h \
	src/index/create.c \
	src/index/descriptor.c \
	src/index/descriptor.h \
	src/index/globals.c \
	src/index/loaded_module.h \
	src/index/loaded_names.c \
	src/index/loaded_names.h \
	src/index/lookup.c \
	src/index/prebuilt_module.c \
	src/index/prebuilt_module.h \
	src/index/site_ids.c \
	src/index/site_ids.h \
	src/index/sync.c \
	src/index/window.c \
	src/index/window.h \
	src/marks/ledger.c \
	src/marks/ledger.h \
	src/marks/marker.c \
	src/marks/marker.h \
	src/marks/relay_pool.c \
	src/marks/relay_pool.h \
	src/marks/unmark.c \
	src/marks/unmark.h \
	src/os/thread.h \
	src/os/unwinders.h \
	src/profile/counters.c \
	src/profile/counters.h \
	src/profile/recorder.c \
	src/profile/recorder.h \
	src/unwind/verify.h \
	src/walk/audit.c \
	src/walk/audit.h \
	src/walk/batch.c \
	src/walk/batch.h \
	src/walk/counting.c \
	src/walk/counting.h \
	src/walk/cursor.c \
	src/walk/cursor.h \
	src/walk/cursor_function.c \
	src/walk/cursor_values.c \
	src/walk/kernel.h \
	src/walk/kernel_loop.h \
	src/walk/kernel_packed.h \
	src/walk/kernel_portable.c \
	src/walk/kernel_state.c \
	src/walk/kernel_state.h \
	src/walk/left_stack.c \
	src/walk/left_stack.h \
	src/walk/park.c \
	src/walk/scan.c \
	src/walk/scan.h \
	src/walk/scan_globals.c \
	src/walk/scanner.c \
	src/walk/scanner.h \
	src/walk/scope.c \
	src/walk/step.h \
	src/walk/stubs.S \
	src/walk/stubs.h \
	src/walk/trace.c \
	src/walk/trace.h \
	src/walk/whole_stack.c \
	src/world/account.c \
	src/world/block.c \
	src/world/fibers.c \
	src/world/park.c \
	src/world/scan.c \
	src/world/stacks.c \
	src/world/stop.c \
	src/world/world.c \
	src/world/world.h

# Each port's own files.
EXTRA_DIST += src/arch/assembly.inc src/arch/capture.inc src/arch/elf.inc src/arch/mach_o.inc \
	src/arch/aarch64/capture.inc src/arch/riscv64/capture.inc src/arch/win64/capture.inc \
	src/arch/x86_64/capture.inc
if X86_64
src_libcore_la_SOURCES += src/walk/kernel_avx2.c
endif
if WINDOWS
src_libcommon_la_SOURCES += \
	src/os/windows/images.c \
	src/os/windows/images.h \
	src/os/windows/include/sys/mman.h \
	src/os/windows/loader.c \
	src/os/windows/memory.c \
	src/os/windows/ntdll.c \
	src/os/windows/posix.c \
	src/os/windows/posix.h \
	src/os/windows/replace_file.c
src_libcore_la_SOURCES += \
	src/arch/win64/stubs.S \
	src/os/windows/thread.c \
	src/os/windows/unwinders.c \
	src/unwind/verify_windows.c
AM_CPPFLAGS += -I$(srcdir)/src/os/windows/include -include os/windows/posix.h
else
src_libcommon_la_SOURCES += src/os/posix/replace_file.c
if X86_64
src_libcore_la_SOURCES += src/arch/x86_64/stubs.S
endif
if AARCH64
src_libcore_la_SOURCES += src/arch/aarch64/stubs.S
endif
if RISCV64
src_libcore_la_SOURCES += src/arch/riscv64/stubs.S
endif
if LIBUNWIND
src_libcore_la_SOURCES += src/unwind/verify.c
AM_CPPFLAGS += $(LIBUNWIND_CFLAGS)
else
src_libcore_la_SOURCES += src/unwind/verify_absent.c
endif
endif

if MACOS
src_libcommon_la_SOURCES += \
	src/os/macos/image.c \
	src/os/macos/image.h \
	src/os/macos/loader.c \
	src/os/macos/memory.c \
	src/os/macos/system_frames.c
src_libcore_la_SOURCES += \
	src/os/macos/thread.c \
	src/os/macos/unwinders.c
endif

if LINUX
src_libcommon_la_SOURCES += \
	src/object/elf.c \
	src/object/room.c \
	src/os/linux/image.c \
	src/os/linux/image.h \
	src/os/linux/image_file.c \
	src/os/linux/image_file.h \
	src/os/linux/libc.h \
	src/os/linux/loader.c \
	src/os/linux/mapped_paths.c \
	src/os/linux/mapped_paths.h \
	src/os/linux/memory.c
src_libcore_la_SOURCES += \
	src/object/prepare.c \
	src/object/prepare.h \
	src/os/linux/thread.c \
	src/os/linux/unwinders.c
if MUSL
src_libcommon_la_SOURCES += src/os/linux/musl.c
else
src_libcommon_la_SOURCES += src/os/linux/glibc.c
if GLIBC_FINDER
src_libcommon_la_SOURCES += src/os/linux/glibc_finder.c
else
src_libcommon_la_SOURCES += src/os/linux/glibc_before_2_35.c
endif
endif
else
src_libcommon_la_SOURCES += src/os/listed_images.c src/os/listed_images.h
src_libcore_la_SOURCES += src/object/prepare_absent.c
endif
src_libcore_la_LIBADD = src/libcommon.la

# What smprep and libstackmap-inspect both need: ELF and COFF files, and the checks of them.
src_libfiles_la_SOURCES = \
	src/inspect/file.c \
	src/inspect/file_module.c \
	src/inspect/file_module.h \
	src/object/coff.c \
	src/object/coff.h \
	src/object/coff_symbols.c \
	src/object/mapped_file.c \
	src/object/mapped_file.h \
	src/object/maps.c \
	src/object/object.h \
	src/object/sections.c
if LINUX
src_libfiles_la_SOURCES += \
	src/inspect/findings.c \
	src/inspect/findings.h \
	src/inspect/stored_index.c \
	src/inspect/unrecorded_calls.c \
	src/inspect/unrecorded_calls.h \
	src/object/elf_object.c \
	src/object/elf_relocations.c \
	src/object/elf_relocations.h \
	src/object/elf_symbols.c
endif

# A release that changes a public struct or call raises this.
SONAME_NUMBER = 1

LIBRARY_LDFLAGS = -version-info $(SONAME_NUMBER) -no-undefined
if LINUX
# With lazy binding, a first scan would run the dynamic linker.
LIBRARY_LDFLAGS += -Wl,-z,now
endif

lib_LTLIBRARIES = libstackmap.la
libstackmap_la_SOURCES =
libstackmap_la_LIBADD = src/libcore.la
libstackmap_la_LDFLAGS = $(LIBRARY_LDFLAGS)
if !MACOS
libstackmap_la_LDFLAGS += -Wl,--version-script=$(srcdir)/src/stackmap.map
endif
if LINUX
# A mark leads into the library, and may outlive whatever loaded that.
libstackmap_la_LDFLAGS += -Wl,-z,nodelete
endif
EXTRA_libstackmap_la_DEPENDENCIES = src/stackmap.map

bin_PROGRAMS =
man_MANS =
# A Mach-O object needs no preparing.
if MACOS
PREPARE = :
else
noinst_LTLIBRARIES += src/libfiles.la
bin_PROGRAMS += smprep
man_MANS += docs/smprep.1
SMPREP = smprep$(EXEEXT)
PREPARE = $(EMULATOR) ./$(SMPREP)
endif
TOOL_SOURCES = src/tools/cli.c src/tools/cli.h src/tools/response_files.c \
	src/tools/response_files.h src/tools/terminal.c src/tools/terminal.h
smprep_SOURCES = $(TOOL_SOURCES) \
	src/smprep/archive.c \
	src/smprep/coff.c \
	src/smprep/job.h \
	src/smprep/main.c \
	src/smprep/save.c \
	src/smprep/save.h
if LINUX
smprep_SOURCES += \
	src/smprep/builder.c \
	src/smprep/builder.h \
	src/smprep/compact.c \
	src/smprep/elf_editor.c \
	src/smprep/elf_editor.h \
	src/smprep/index.c \
	src/smprep/liveness.c \
	src/smprep/liveness.h \
	src/smprep/localise.c \
	src/smprep/localise.h \
	src/smprep/reporter.c \
	src/smprep/reporter.h \
	src/smprep/share.c \
	src/smprep/share.h
else
smprep_SOURCES += src/smprep/elf_absent.c
endif
smprep_LDADD = src/libfiles.la src/libcore.la
if WINDOWS
# So that it runs with no DLL of mingw's beside it.
smprep_LDFLAGS = -all-static
endif
if MUSL
smprep_LDFLAGS = -Wl,--undefined=_dl_find_object
endif

if INSPECT
lib_LTLIBRARIES += libstackmap-inspect.la
stackmapinclude_HEADERS += include/stackmap/inspect.h include/stackmap/names.h \
	include/stackmap/coverage.h include/stackmap/snapshot.h include/stackmap/target.h \
	include/stackmap/triage.h
pkgconfig_DATA += stackmap-inspect.pc
noinst_LTLIBRARIES += src/libinspect.la
src_libinspect_la_LIBTOOLFLAGS = $(COMPILE_ONCE)
src_libinspect_la_SOURCES = \
	src/base/intervals.c \
	src/base/intervals.h \
	src/format/unpack.c \
	src/inspect/check.c \
	src/inspect/discarded.c \
	src/inspect/object.c \
	src/inspect/profile.c \
	src/inspect/profile_reader.c \
	src/inspect/profile_reader.h \
	src/inspect/register_names.c \
	src/inspect/unpack_index.c \
	src/inspect/unpack_index.h \
	src/names/callees.c \
	src/names/callees.h \
	src/names/debug_file.c \
	src/names/debug_file.h \
	src/names/default_files.c \
	src/names/dwarf_entry.c \
	src/names/dwarf_entry.h \
	src/names/dwarf_session.c \
	src/names/dwarf_session.h \
	src/names/names.c \
	src/names/names.h \
	src/names/split_unit.c \
	src/names/split_unit.h \
	src/names/units.c \
	src/names/units.h \
	src/names/variables.c \
	src/object/any_format.c \
	src/object/contents.c \
	src/object/mach_o.c \
	src/object/mach_o_symbols.c \
	src/target/added_code.c \
	src/target/core.c \
	src/target/descriptor.c \
	src/target/fault.h \
	src/target/files.c \
	src/target/folding.c \
	src/target/folding.h \
	src/target/globals.c \
	src/target/guess.c \
	src/target/link_map.c \
	src/target/page_cache.h \
	src/target/process.c \
	src/target/snapshot.c \
	src/target/snapshot.h \
	src/target/stubs.c \
	src/target/target.c \
	src/target/target.h \
	src/target/triage.c \
	src/target/values.c \
	src/target/walk.c
libstackmap_inspect_la_SOURCES =
libstackmap_inspect_la_LIBADD = src/libinspect.la src/libfiles.la src/libcommon.la libstackmap.la \
	$(INSPECT_LIBS)
libstackmap_inspect_la_LDFLAGS = $(LIBRARY_LDFLAGS) \
	-Wl,--version-script=$(srcdir)/src/stackmap-inspect.map
EXTRA_libstackmap_inspect_la_DEPENDENCIES = src/stackmap-inspect.map

bin_PROGRAMS += smdump
man_MANS += docs/smdump.1
smdump_SOURCES = $(TOOL_SOURCES) \
	src/tools/check_view.c \
	src/tools/coverage.h \
	src/tools/coverage_lcov.c \
	src/tools/coverage_report.c \
	src/tools/coverage_view.c \
	src/tools/json.c \
	src/tools/json.h \
	src/tools/kept_text.c \
	src/tools/kept_text.h \
	src/tools/locations.c \
	src/tools/locations.h \
	src/tools/map_view.c \
	src/tools/readobj_text.c \
	src/tools/readobj_text.h \
	src/tools/request.c \
	src/tools/request.h \
	src/tools/roots_view.c \
	src/tools/safepoints_view.c \
	src/tools/smdump.c \
	src/tools/source_text.c \
	src/tools/source_text.h \
	src/tools/stats_view.c \
	src/tools/subject.c \
	src/tools/subject.h \
	src/tools/triage_text.c \
	src/tools/triage_text.h \
	src/tools/views.h
smdump_LDADD = libstackmap-inspect.la libstackmap.la -liberty

pkgdata_DATA = gc_roots.py
CLEANFILES += gc_roots.py
gc_roots.py: $(srcdir)/src/tools/gc_roots.py Makefile
	$(AM_V_GEN)sed 's|[@]libdir@|$(libdir)|; s|[@]SONAME_NUMBER@|$(SONAME_NUMBER)|' $< > $@

# gdb loads a script that is named after a library's own file.
autoloaddir = $(datadir)/gdb/auto-load$(libdir)
autoload_DATA = libstackmap.so.$(SONAME_NUMBER).0.0-gdb.py
CLEANFILES += $(autoload_DATA)
$(autoload_DATA): gc_roots.py
	$(AM_V_GEN)cp $< $@
endif

EXTRA_DIST += src/stackmap.map src/stackmap-inspect.map src/tools/gc_roots.py
