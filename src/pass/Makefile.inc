# The pass has rules of its own, so that the core needs no C++ compiler. In each, % is a release of
# LLVM. The plug-in is for clang, opt and lld, and the library is for programs that call LLVM.
PASS_STEPS = src/pass/aggregates.cc src/pass/all_steps.cc src/pass/allocas.cc \
	src/pass/attributes.cc src/pass/casts.cc src/pass/checks.cc src/pass/facts.cc \
	src/pass/landing_pads.cc src/pass/large_results.cc src/pass/llvm_bugs.cc src/pass/pipeline.cc \
	src/pass/polls.cc src/pass/sections.cc src/pass/slot_checks.cc src/pass/slots.cc
EXTRA_DIST += $(PASS_STEPS) src/pass/library.cc src/pass/orc.cc src/pass/plugin.cc \
	src/pass/run.cc src/pass/stackmap-llvm.map src/pass/stackmap-llvm.pc.in src/pass/status.h \
	src/pass/steps.h

if PASS
stackmapinclude_HEADERS += include/stackmap/llvm.h
pkgconfig_DATA += $(PASS_RELEASES:%=pass/stackmap-llvm-%.pc)
plugindir = $(libdir)/stackmap
plugin_DATA = $(PASS_RELEASES:%=pass/stackmap-llvm-%.so)
passlibdir = $(libdir)
passlib_DATA = $(PASS_RELEASES:%=pass/libstackmap-llvm-%.so.0)
CLEANFILES += pass/*

llvm_config = $(patsubst $*:%,%,$(filter $*:%,$(PASS_CONFIGS)))
llvm_libs = `$(llvm_config) --ldflags` `$(llvm_config) --link-shared --libs`
PASS_HEADERS_USED = $(srcdir)/src/pass/steps.h $(srcdir)/src/format/pass_output.h config.h

define compile_pass
$(AM_V_GEN)$(MKDIR_P) pass && $(CXX) `$(llvm_config) --cxxflags | sed 's/^-I/-isystem /'` \
	-I. -I$(srcdir)/include -I$(srcdir)/src -Wall -Wextra $(filter -Werror,$(WARNINGS)) -fPIC \
	-fvisibility=hidden -fvisibility-inlines-hidden $(CXXFLAGS) -c $< -o $@
endef

.SECONDARY: $(foreach unit,steps plugin library,$(PASS_RELEASES:%=pass/$(unit)-%.o))
pass/steps-%.o: $(srcdir)/src/pass/all_steps.cc $(PASS_STEPS:%=$(srcdir)/%) $(PASS_HEADERS_USED)
	$(compile_pass)
pass/plugin-%.o: $(srcdir)/src/pass/plugin.cc $(PASS_HEADERS_USED)
	$(compile_pass)
pass/library-%.o: $(addprefix $(srcdir)/src/pass/,library.cc orc.cc run.cc status.h) \
		$(addprefix $(srcdir)/include/stackmap/,index.h llvm.h) $(PASS_HEADERS_USED)
	$(compile_pass)

# LLVM keeps a pointer to the pass's hook, so neither of these may be unloaded.
pass/stackmap-llvm-%.so: pass/steps-%.o pass/plugin-%.o
	$(AM_V_GEN)$(CXX) -shared $(CXXFLAGS) $(LDFLAGS) -Wl,-z,nodelete $^ -o $@
pass/libstackmap-llvm-%.so.0: pass/steps-%.o pass/library-%.o | libstackmap.la
	$(AM_V_GEN)$(CXX) -shared $(CXXFLAGS) $(LDFLAGS) -Wl,-z,nodelete,-soname,$(@F) \
		-Wl,--version-script=$(srcdir)/src/pass/stackmap-llvm.map $^ -L.libs -lstackmap \
		$(llvm_libs) -o $@ && ln -sf $(@F) $(basename $@)

pass/stackmap-llvm-%.pc: $(srcdir)/src/pass/stackmap-llvm.pc.in Makefile
	$(AM_V_GEN)$(MKDIR_P) pass && sed -e 's|[@]RELEASE@|$*|' -e 's|[@]VERSION@|$(VERSION)|' \
		-e "s|[@]LLVM_INCLUDEDIR@|`$(llvm_config) --includedir`|" \
		-e "s|[@]LLVM_LIBS@|$(llvm_libs)|" $< > $@

install-data-hook:
	for name in $(notdir $(basename $(passlib_DATA))); do \
		ln -sf $$name.0 "$(DESTDIR)$(libdir)/$$name" || exit; done
uninstall-hook:
	rm -f $(PASS_RELEASES:%="$(DESTDIR)$(libdir)/libstackmap-llvm-%.so")
endif
