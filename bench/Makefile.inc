# `make bench` needs x86-64, LLVM, Python, GNU time, libunwind and the inspect library.
EXTRA_DIST += bench/dump.py bench/generate_frames.py bench/roots.py

BENCHMARKS = bench/scan_1k bench/scan_100k bench/modules
EXTRA_PROGRAMS += $(BENCHMARKS) bench/waiting
CLEANFILES += bench/scan.profile bench/frames.ll bench/*.managed.o

BENCH_COMMON = bench/frames.c bench/frames.h bench/timing.c bench/timing.h \
	bench/walkers.c bench/walkers.h
BENCH_LIBS = libstackmap-inspect.la libstackmap.la

bench_scan_1k_SOURCES = bench/scan.c $(BENCH_COMMON)
bench_scan_1k_DEPENDENCIES = bench/frames_1.managed.o $(BENCH_LIBS)
bench_scan_1k_LDADD = $(bench_scan_1k_DEPENDENCIES) $(LIBUNWIND_LIBS)

bench_scan_100k_SOURCES = bench/scan.c $(BENCH_COMMON)
bench_scan_100k_DEPENDENCIES = bench/frames_100.managed.o $(BENCH_LIBS)
bench_scan_100k_LDADD = $(bench_scan_100k_DEPENDENCIES) $(LIBUNWIND_LIBS)

bench_modules_SOURCES = bench/modules.c bench/copies.c bench/copies.h $(BENCH_COMMON)
bench_modules_DEPENDENCIES = bench/frames_1.managed.o $(BENCH_LIBS)
bench_modules_LDADD = $(bench_modules_DEPENDENCIES) $(LIBUNWIND_LIBS)

bench_waiting_SOURCES = bench/waiting.c $(BENCH_COMMON)
bench_waiting_DEPENDENCIES = bench/frames_100.managed.o $(BENCH_LIBS)
bench_waiting_LDADD = $(bench_waiting_DEPENDENCIES) $(LIBUNWIND_LIBS)

bench/frames.ll: $(srcdir)/bench/generate_frames.py
	$(AM_V_GEN)$(MKDIR_P) bench && $(PYTHON) $< > $@.tmp && mv $@.tmp $@

# Sites with equal roots would be merged.
bench/frames.managed.o: LLCFLAGS = -enable-tail-merge=false
bench/frames.managed.o: bench/frames.ll | smprep
	$(compile_managed)

bench/frames_%.managed.o: bench/frames.managed.o
	$(AM_V_GEN)$(CC) -r -o $@ `yes $< | head -n $*`

.PHONY: bench
bench: $(BENCHMARKS) bench/waiting smdump
	@for program in $(BENCHMARKS); do ./$$program || exit; done
	@$(PYTHON) $(srcdir)/bench/dump.py $(LLVM_BINDIR) bench/frames.managed.o
	@$(PYTHON) -B $(srcdir)/bench/roots.py
