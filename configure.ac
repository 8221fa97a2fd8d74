AC_PREREQ([2.69])
AC_INIT([libstackmap], [0.3.0])
AC_CONFIG_SRCDIR([include/stackmap.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_HEADERS([config.h])
AC_CANONICAL_HOST
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AS
AM_PROG_AR
LT_INIT([pic-only win32-dll])
PKG_PROG_PKG_CONFIG

AS_CASE([$host], [x86_64-*linux* | aarch64-*linux* | riscv64-*linux*], [system=linux],
    [x86_64-*darwin* | aarch64-*darwin* | arm64-*darwin*], [system=macos],
    [x86_64-*mingw32], [system=windows],
    [AC_MSG_ERROR([libstackmap walks stacks on x86-64, AArch64 and RISC-V 64 Linux, on macOS and on \
Windows x64, but not on $host])])
AM_CONDITIONAL([LINUX], [test $system = linux])
AC_DEFINE_UNQUOTED([BUILT_FOR], ["$host"], [For bug reports.])
dnl With CC=musl-gcc the host's name still says gnu.
AS_IF([test $system = linux], [
    AC_CHECK_DECL([__GLIBC__], [system=glibc], [system=musl], [[#include <limits.h>]])
    AC_SEARCH_LIBS([dlsym], [dl])])
AS_IF([test $system = glibc], [AC_CHECK_FUNC([_dl_find_object])])
AC_SEARCH_LIBS([pthread_key_create], [pthread])
AM_CONDITIONAL([WINDOWS], [test $system = windows])
AM_CONDITIONAL([MACOS], [test $system = macos])
AM_CONDITIONAL([MUSL], [test $system = musl])
AM_CONDITIONAL([GLIBC_FINDER], [test "$ac_cv_func__dl_find_object" = yes])
AM_CONDITIONAL([X86_64], [test "$host_cpu" = x86_64])
AM_CONDITIONAL([AARCH64], [test "$host_cpu" = aarch64 || test "$host_cpu" = arm64])
AM_CONDITIONAL([RISCV64], [test "$host_cpu" = riscv64])
dnl gcc before 13 writes no unwind data there.
AM_COND_IF([RISCV64], [AC_SUBST([USER_CFLAGS], [-fasynchronous-unwind-tables])])
dnl Nor does Apple's clang for arm64, under -fno-exceptions.
AM_COND_IF([MACOS], [USER_CFLAGS=-funwind-tables])

AC_ARG_ENABLE([inspect],
    [AS_HELP_STRING([--disable-inspect], [build neither libstackmap-inspect nor smdump])],
    [], [AS_IF([test $system = glibc], [enable_inspect=yes], [enable_inspect=no])])
AM_CONDITIONAL([INSPECT], [test "$enable_inspect" != no])
AS_IF([test "$enable_inspect" != no && test $system != glibc],
    [AC_MSG_ERROR([smdump needs glibc; use --disable-inspect])])

dnl libdwarf 20210528 has no pkg-config file, and the one in Debian 13 names the wrong folder.
AC_ARG_WITH([libdwarf],
    [AS_HELP_STRING([--with-libdwarf=PREFIX], [find libdwarf's headers under PREFIX/include])],
    [], [with_libdwarf=/usr])
AM_COND_IF([INSPECT], [
    m4_define([SM_NEEDS], [AC_MSG_ERROR([$1 is missing; install it, or use --disable-inspect])])
    for folder in libdwarf-2 libdwarf-1 libdwarf-0 libdwarf/libdwarf-0 libdwarf; do
        AS_IF([test -z "$LIBDWARF_CFLAGS" && test -f "$with_libdwarf/include/$folder/libdwarf.h"],
            [LIBDWARF_CFLAGS="-isystem $with_libdwarf/include/$folder"])
    done
    AS_IF([test -z "$LIBDWARF_CFLAGS"], [SM_NEEDS([libdwarf.h])])
    AC_CHECK_LIB([dwarf], [dwarf_get_ranges_b], [:], [SM_NEEDS([libdwarf 20210528 or later])])
    PKG_CHECK_MODULES([COMPRESSION], [zlib libzstd], [], [SM_NEEDS([zlib or libzstd])])
    AC_CHECK_LIB([iberty], [cplus_demangle], [:], [SM_NEEDS([libiberty])])
    AC_SUBST([INSPECT_LIBS], ["-ldwarf $COMPRESSION_LIBS"])])
AC_SUBST([LIBDWARF_CFLAGS])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make compiler warnings errors])])
WARNINGS="-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wformat=2"
AS_IF([test "$enable_werror" = yes], [WARNINGS="$WARNINGS -Werror"])
AC_SUBST([WARNINGS])

dnl Only its header is needed here. LLVM's libunwind has one of the same name, without this call.
AC_ARG_WITH([libunwind],
    [AS_HELP_STRING([--without-libunwind], [leave out verify mode (default: use it if found)])],
    [], [with_libunwind=check])
have_libunwind=no
AS_IF([test "$with_libunwind" != no && test $system != windows && test $system != macos &&
       test "$host_cpu" != riscv64], [
    PKG_CHECK_MODULES([LIBUNWIND], [libunwind], [
        saved_CPPFLAGS=$CPPFLAGS
        CPPFLAGS="$CPPFLAGS $LIBUNWIND_CFLAGS"
        AC_CHECK_DECL([unw_get_save_loc], [have_libunwind=yes], [], [[#include <libunwind.h>]])
        CPPFLAGS=$saved_CPPFLAGS], [:])
    AS_IF([test "$with_libunwind$have_libunwind" = yesno], [AC_MSG_ERROR([libunwind is missing])])])
AM_CONDITIONAL([LIBUNWIND], [test "$have_libunwind" = yes])
AM_COND_IF([LIBUNWIND], [AC_DEFINE([HAVE_LIBUNWIND], [1], [Verify mode is built.])])

dnl Each release of LLVM needs a build of the pass, against its own headers and shared library.
AC_ARG_VAR([LLVM_CONFIG], [llvm-config of the LLVM (16 or later) for tests and examples])
candidates=
for release in 19 22 21 20 18 17 16 23 24 25; do
    candidates="$candidates llvm-config-$release"
    for brewery in /opt/homebrew /usr/local; do
        candidates="$candidates $brewery/opt/llvm@$release/bin/llvm-config"
    done
done
candidates="$candidates llvm-config /opt/homebrew/opt/llvm/bin/llvm-config"
candidates="$candidates /usr/local/opt/llvm/bin/llvm-config"
for candidate in $candidates no; do
    AS_IF([test -z "$LLVM_CONFIG" && { test $candidate = no || command -v $candidate >/dev/null; }],
        [LLVM_CONFIG=$candidate])
done
AC_ARG_WITH([pass],
    [AS_HELP_STRING([--with-pass=RELEASES],
        [build the LLVM pass for these, such as 16,19 (default: for each one found)])],
    [], [with_pass=check])
AC_ARG_VAR([CXX], [C++ compiler, for the LLVM pass])
AC_ARG_VAR([CXXFLAGS], [its flags])
AC_CHECK_TOOLS([CXX], [g++ clang++ c++], [no])
: "${CXXFLAGS=-O1}"
AS_IF([test "$LLVM_CONFIG" != no && test "$CXX" != no && test "$enable_shared" = yes &&
       { test "$cross_compiling" = no || test "$with_pass" != check; } &&
       { test $system = glibc || test $system = macos; }], [
    for candidate in "$LLVM_CONFIG" $candidates; do
        release=`$candidate --version 2>/dev/null | cut -d. -f1`
        AS_IF([test "${release:-0}" -lt 16], [continue])
        AS_CASE([,$with_pass,], [,check, | ,yes, | *,$release,*], [], [continue])
        AS_CASE([" $PASS_RELEASES "], [*" $release "*], [continue])
        AS_IF([test -f "`$candidate --includedir`/llvm/Passes/PassBuilder.h" &&
               $candidate --link-shared --libs >/dev/null 2>&1], [
            PASS_RELEASES="$PASS_RELEASES $release"
            PASS_CONFIGS="$PASS_CONFIGS $release:$candidate"])
    done])
AS_CASE([$with_pass], [check | no], [], [
    AS_IF([test -z "$PASS_RELEASES"],
        [AC_MSG_ERROR([the pass needs a C++ compiler, and LLVM's headers and shared library])])])
AC_SUBST([PASS_RELEASES])
AC_SUBST([PASS_CONFIGS])
AM_CONDITIONAL([PASS], [test -n "$PASS_RELEASES"])

dnl The rest is for tests, examples and benchmarks only.
PKG_CHECK_MODULES([CHECK], [check], [have_check=yes], [have_check=no])
AS_IF([test $system != glibc], [have_check=no])
AM_CONDITIONAL([CHECK], [test "$have_check" = yes])

have_llvm=no
AS_IF([test "$LLVM_CONFIG" != no], [
    llvm_version=`$LLVM_CONFIG --version`
    AC_SUBST([LLVM_RELEASE], [${llvm_version%%.*}])
    AS_IF([test "$LLVM_RELEASE" -ge 16], [have_llvm=yes])
    AC_SUBST([LLVM_BINDIR], [`$LLVM_CONFIG --bindir`])])
AM_CONDITIONAL([LLVM], [test "$have_llvm" = yes])

dnl The JIT examples need the pass for that same release.
have_llvm_jit=no
AS_CASE([" $PASS_RELEASES "], [*" ${LLVM_RELEASE:-none} "*], [
    have_llvm_jit=yes
    AC_SUBST([LLVM_CPPFLAGS], ["-isystem `$LLVM_CONFIG --includedir`"])
    AC_SUBST([LLVM_LIBDIR], [`$LLVM_CONFIG --libdir`])
    AC_SUBST([LLVM_LIBS], ["-L$LLVM_LIBDIR `$LLVM_CONFIG --link-shared --libs`"])])
AM_CONDITIONAL([LLVM_JIT], [test "$have_llvm_jit" = yes])

AM_PATH_PYTHON([3.9], [], [:])

AC_CONFIG_FILES([Makefile stackmap.pc:src/stackmap.pc.in
                 stackmap-inspect.pc:src/stackmap-inspect.pc.in])
AC_OUTPUT

AC_MSG_NOTICE([inspect: $enable_inspect; verify mode: $have_libunwind; \
the pass for LLVM:${PASS_RELEASES:- none}; for tests, Check: $have_check, LLVM: $have_llvm])
