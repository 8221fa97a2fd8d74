/*
 * The few things of POSIX and GNU that portable files use, and mingw lacks. The build puts this
 * before every file. The functions have names of the library's, so as to clash with no user's.
 */
#ifndef SM_OS_WINDOWS_POSIX_H
#define SM_OS_WINDOWS_POSIX_H

#ifndef __ASSEMBLER__

/* libtool defines it, and <pthread.h> would then keep the objects from a static link. */
#undef DLL_EXPORT

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* In `format` attributes, this would mean Microsoft's, which has no %zu. */
#define SM_PRINTF_STYLE __MINGW_PRINTF_FORMAT

/* Every file that the library opens is binary. */
#define O_CLOEXEC (O_NOINHERIT | O_BINARY)
#define O_NONBLOCK 0

#undef pthread_atfork
#define pthread_atfork(before, in_parent, in_child) \
    ((void)(before), (void)(in_parent), (void)(in_child))

#define flockfile _lock_file
#define funlockfile _unlock_file
#define putc_unlocked putc
#define program_invocation_short_name "smprep"

#define memmem sm_posix_memmem
#define memrchr sm_posix_memrchr
#define stpcpy(to, from) (strcpy(to, from) + strlen(from))
#define strndup sm_posix_strndup

void *memmem(const void *bytes, size_t size, const void *wanted, size_t wanted_size);
void *memrchr(const void *bytes, int wanted, size_t size);
char *strndup(const char *text, size_t most);

#endif

#endif
