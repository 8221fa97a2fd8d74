EXTRA_DIST += packaging/amalgamate.py packaging/stackmapConfig.cmake.in \
	packaging/stackmapConfigVersion.cmake.in

cmakedir = $(libdir)/cmake/stackmap
cmake_DATA = stackmapConfig.cmake stackmapConfigVersion.cmake
CLEANFILES += $(cmake_DATA)

%.cmake: $(srcdir)/packaging/%.cmake.in Makefile
	$(AM_V_GEN)sed -e 's|[@]libdir@|$(libdir)|' -e 's|[@]includedir@|$(includedir)|' \
		-e 's|[@]bindir@|$(bindir)|' -e 's|[@]VERSION@|$(VERSION)|' $< > $@
