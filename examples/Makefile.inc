# Built on request, and by `make check`, since they need LLVM.
EXTRA_DIST += examples/binary_trees.ll

if LLVM
EXAMPLES = examples/binary_trees
check_PROGRAMS += $(EXAMPLES)

SEMISPACE = examples/semispace.c examples/semispace.h

examples_binary_trees_SOURCES = examples/binary_trees_main.c $(SEMISPACE)
examples_binary_trees_LDADD = examples/binary_trees.managed.o libstackmap.la

examples/%.managed.o: $(srcdir)/examples/%.ll | smprep
	$(compile_managed)
CLEANFILES += examples/*.managed.o
endif
