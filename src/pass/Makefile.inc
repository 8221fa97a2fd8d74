# The pass has rules of its own, so that the core needs no C++ compiler. In each, % is a release of
# LLVM. The plug-in is for clang, opt and lld, and the library is for programs that call LLVM.
#
# LLVM's headers take far longer to compile than these files, so each list is compiled as one.
PASS_UNIT_early = $(addprefix src/pass/, \
	$(addprefix ir/,aggregates bases fences interior ir leaves lifetimes liveness placeholders \
		promotion slots tail_calls undefined) \
	$(addprefix prepare/,casts claims clang_habits deopt globals intrinsics locals macros managed \
		managed_c polls prepare swifterror written_statepoints) \
	$(addprefix check/,addresses calls check faults locals unions variadic) \
	$(addprefix protect/,comparisons protect thread_locals))
PASS_UNIT_late = $(addprefix src/pass/, \
	$(addprefix relax/,conversions loops polls) \
	$(addprefix lower/,chain distances frame_roots frames homes intrinsics jumps long_lived lower \
		new_functions polls relocation setjmp statepoints tag_tests thread_locals thunks values) \
	$(addprefix emit/,coff elf emit mach_o) job optimiser pipeline plugin strategy target verify)
PASS_UNIT_library = src/pass/orc src/pass/run
EXTRA_DIST += src/pass

if PASS
stackmapinclude_HEADERS += include/stackmap/llvm.h
pkgconfig_DATA += $(PASS_RELEASES:%=pass/stackmap-llvm-%.pc)
plugindir = $(libdir)/stackmap
plugin_DATA = $(PASS_RELEASES:%=pass/stackmap-llvm-%.so)
passlibdir = $(libdir)
passlib_DATA = $(PASS_RELEASES:%=pass/libstackmap-llvm-%.so.$(SONAME_NUMBER))
CLEANFILES += pass/*

llvm_config = $(patsubst $*:%,%,$(filter $*:%,$(PASS_CONFIGS)))
llvm_libs = `$(llvm_config) --ldflags` `$(llvm_config) --link-shared --libs`
pass_sources = $(PASS_UNIT_$(1):%=$(srcdir)/%.cc)
PASS_HEADERS_USED = $(wildcard $(srcdir)/src/pass/*.h $(srcdir)/src/pass/*/*.h) \
	$(srcdir)/src/format/pass_output.h config.h

define compile_pass
$(AM_V_GEN)$(MKDIR_P) pass && $(CXX) `$(llvm_config) --cxxflags | sed 's/^-I/-isystem /'` \
	-I. -I$(srcdir)/include -I$(srcdir)/src -Wall -Wextra $(filter -Werror,$(WARNINGS)) -fPIC \
	-fvisibility=hidden -fvisibility-inlines-hidden $(CXXFLAGS) \
	$(addprefix -include ,$(filter %.cc,$^)) -c -x c++ /dev/null -o $@
endef

.SECONDARY: $(foreach unit,early late library,$(PASS_RELEASES:%=pass/$(unit)-%.o))
pass/early-%.o: $(call pass_sources,early) $(PASS_HEADERS_USED)
	$(compile_pass)
pass/late-%.o: $(call pass_sources,late) $(PASS_HEADERS_USED)
	$(compile_pass)
pass/library-%.o: $(call pass_sources,library) $(PASS_HEADERS_USED) \
		$(addprefix $(srcdir)/include/stackmap/,index.h llvm.h)
	$(compile_pass)

if MACOS
LINK_AS_PLUGIN = -Wl,-undefined,dynamic_lookup
LINK_AS_PASS_LIBRARY = -Wl,-install_name,$(libdir)/$(@F)
else
# LLVM keeps a pointer to the pass's hook for ELF, so neither may be unloaded.
LINK_AS_PLUGIN = -Wl,-z,nodelete
LINK_AS_PASS_LIBRARY = $(LINK_AS_PLUGIN) -Wl,-soname,$(@F) \
	-Wl,--version-script=$(srcdir)/src/pass/stackmap-llvm.map
endif

pass/stackmap-llvm-%.so: pass/early-%.o pass/late-%.o
	$(AM_V_GEN)$(CXX) -shared $(CXXFLAGS) $(LDFLAGS) $(LINK_AS_PLUGIN) $^ -o $@
pass/libstackmap-llvm-%.so.$(SONAME_NUMBER): pass/early-%.o pass/late-%.o pass/library-%.o | libstackmap.la
	$(AM_V_GEN)$(CXX) -shared $(CXXFLAGS) $(LDFLAGS) $(LINK_AS_PASS_LIBRARY) $^ -L.libs -lstackmap \
		$(llvm_libs) -o $@ && ln -sf $(@F) $(basename $@)

pass/stackmap-llvm-%.pc: $(srcdir)/src/pass/stackmap-llvm.pc.in Makefile
	$(AM_V_GEN)$(MKDIR_P) pass && sed -e 's|[@]RELEASE@|$*|' -e 's|[@]VERSION@|$(VERSION)|' \
		-e "s|[@]LLVM_INCLUDEDIR@|`$(llvm_config) --includedir`|" \
		-e "s|[@]LLVM_LIBS@|$(llvm_libs)|" $< > $@

install-data-hook:
	for name in $(notdir $(basename $(passlib_DATA))); do \
		ln -sf $$name.$(SONAME_NUMBER) "$(DESTDIR)$(libdir)/$$name" || exit; done
uninstall-hook:
	rm -f $(PASS_RELEASES:%="$(DESTDIR)$(libdir)/libstackmap-llvm-%.so")
endif
