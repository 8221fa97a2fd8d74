# `make bench` needs x86-64, clang, lld, LLVM with its headers, g++, Python, GNU time, libunwind,
# Boehm's collector and smdump.
EXTRA_DIST += bench/chart.py bench/compiler.trace.gz bench/dump.py bench/generate_frames.py \
	bench/generate_trace.py bench/generate_varied.py bench/llvm_table.cc \
	bench/llvm_pass.py bench/prebuilt.py bench/programs bench/report.py bench/roots.py \
	bench/shadow_stack.cc bench/tagged.ll bench/whole_program.py

BENCHMARKS = bench/minor bench/modules bench/registration bench/replay bench/scan bench/startup \
	bench/waiting
BENCH_CODE = bench/plain-1.so bench/plain-100.so bench/plain-1000.so bench/derived-1.so \
	bench/dynamic-1.so bench/fp-1.so bench/large-1.so bench/registers-1.so bench/wide-1.so \
	bench/trace-plain.so bench/trace-derived.so bench/trace-prebuilt.so bench/varied-plain-1.so \
	bench/trace-lasting.so bench/varied-deopt-1.so
EXTRA_PROGRAMS += $(BENCHMARKS)
CLEANFILES += $(BENCH_CODE) bench/*.frames.ll bench/*.o bench/scan.profile bench/scan.svg \
	bench/shadow_stack.so

BENCH_BASE = bench/code.c bench/code.h bench/timing.c bench/timing.h
BENCH_WALKERS = $(BENCH_BASE) bench/contest.c bench/contest.h bench/fibers.c bench/fibers.h \
	bench/frame_table.c bench/walkers.c bench/walkers.h
BENCH_COMMON = $(BENCH_WALKERS) bench/frames.c bench/frames.h
BENCH_LIBS = libstackmap-inspect.la libstackmap.la
# Otherwise libunwind's _Unwind_Backtrace would stand in for libgcc's.
BOTH_UNWINDERS = -Wl,--push-state,--no-as-needed,-lgcc_s,-lunwind,--pop-state

bench_scan_SOURCES = bench/scan.c $(BENCH_COMMON)
bench_scan_LDADD = $(BENCH_LIBS)
bench_scan_LDFLAGS = $(BOTH_UNWINDERS)

bench_replay_SOURCES = bench/replay.c bench/trace.c bench/trace.h $(BENCH_WALKERS)
bench_replay_LDADD = $(BENCH_LIBS)
bench_replay_LDFLAGS = $(BOTH_UNWINDERS)

bench_minor_SOURCES = bench/minor.c bench/trace.c bench/walkers.c $(BENCH_BASE)
bench_minor_LDADD = $(BENCH_LIBS)

bench_modules_SOURCES = bench/modules.c bench/copies.c bench/copies.h $(BENCH_COMMON)
bench_modules_LDADD = $(BENCH_LIBS)
bench_modules_LDFLAGS = $(BOTH_UNWINDERS)

bench_waiting_SOURCES = bench/waiting.c $(BENCH_COMMON)
bench_waiting_LDADD = $(BENCH_LIBS)
bench_waiting_LDFLAGS = $(BOTH_UNWINDERS)

bench_startup_SOURCES = bench/startup.c bench/timing.c
bench_startup_LDADD = libstackmap.la

bench_registration_SOURCES = bench/registration.c bench/llvm_table.h $(BENCH_BASE)
bench_registration_DEPENDENCIES = bench/llvm_table.o $(BENCH_LIBS)
bench_registration_LDADD = $(bench_registration_DEPENDENCIES) $(LLVM_LIBS) -lstdc++

# A rule of its own, so that building the library needs no C++ compiler.
bench/llvm_table.o: $(srcdir)/bench/llvm_table.cc $(srcdir)/bench/llvm_table.h
	$(AM_V_GEN)$(MKDIR_P) bench && \
		g++ -std=c++17 -O2 -DNDEBUG -fPIC $(LLVM_CPPFLAGS) -I$(srcdir)/include -c $< -o $@

bench/shadow_stack.so: $(srcdir)/bench/shadow_stack.cc
	$(AM_V_GEN)$(MKDIR_P) bench && g++ -std=c++17 -O1 -DNDEBUG -fPIC -shared $(LLVM_CPPFLAGS) \
		-I$(srcdir)/src $< -o $@

bench/trace-%.so: $(srcdir)/bench/generate_trace.py $(srcdir)/bench/compiler.trace.gz
	$(AM_V_GEN)$(MKDIR_P) bench && $(PYTHON) $^ $* > $@.s && $(CC) -shared $@.s -o $@ && rm $@.s

bench/trace-prebuilt.so: $(srcdir)/bench/generate_trace.py $(srcdir)/bench/compiler.trace.gz smprep
	$(AM_V_GEN)$(MKDIR_P) bench && $(PYTHON) $(wordlist 1,2,$^) plain | $(CC) -c -xassembler - -o $@.o \
		&& ./smprep --compact $@.o && $(CC) -shared $@.o -o $@.tmp && ./smprep --index $@.tmp \
		&& strip $@.tmp && mv $@.tmp $@

bench/varied-%.frames.ll: $(srcdir)/bench/generate_varied.py
	$(AM_V_GEN)$(MKDIR_P) bench && $(PYTHON) -B $< $* > $@.tmp && mv $@.tmp $@

bench/%.frames.ll: $(srcdir)/bench/generate_frames.py
	$(AM_V_GEN)$(MKDIR_P) bench && $(PYTHON) $< $* > $@.tmp && mv $@.tmp $@

# Sites with equal roots would be merged, and derived pointers recomputed.
bench/%.frames.o: LLCFLAGS = -enable-tail-merge=false
bench/%.frames.o: OPTFLAGS = -spp-rematerialization-threshold=0
bench/registers.frames.o: LLCFLAGS = -enable-tail-merge=false -max-registers-for-gc-values=16 \
	-fixup-allow-gcptr-in-csr
bench/%.frames.o: bench/%.frames.ll | smprep
	$(compile_managed)

link_copies = $(AM_V_GEN)$(CC) -shared -o $@ `yes $< | head -n $(1)`
bench/%-1.so: bench/%.frames.o
	$(call link_copies,1)
bench/plain-100.so: bench/plain.frames.o
	$(call link_copies,100)
bench/plain-1000.so: bench/plain.frames.o
	$(call link_copies,1000) -Wl,-S

.PHONY: bench bench-programs
bench-programs: $(BENCHMARKS) $(BENCH_CODE) bench/plain.frames.o smdump $(PASS_PLUGIN) \
	bench/shadow_stack.so bench/varied-plain.frames.ll
bench: bench-programs
	@$(PYTHON) -B $(srcdir)/bench/whole_program.py $(LLVM_BINDIR) $(PASS_PLUGIN)
	@$(PYTHON) -B $(srcdir)/bench/report.py
	@$(PYTHON) -B $(srcdir)/bench/prebuilt.py $(LLVM_BINDIR) $(srcdir)/bench/compiler.trace.gz \
		$(bench_startup_OBJECTS) .libs/libstackmap.a
	@bench/modules bench/plain-1.so
	@$(PYTHON) -B $(srcdir)/bench/dump.py $(LLVM_BINDIR) bench/plain.frames.o
	@$(PYTHON) -B $(srcdir)/bench/roots.py
	@$(PYTHON) -B $(srcdir)/bench/llvm_pass.py $(LLVM_BINDIR) $(PASS_PLUGIN) \
		bench/varied-plain.frames.ll
