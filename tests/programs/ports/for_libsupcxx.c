/* What glibc's libsupc++ needs of glibc, so that it can throw in a program that has musl. */
#include <stdlib.h>

/* NOLINTBEGIN(bugprone-reserved-identifier) */
char __libc_single_threaded;

int __sprintf_chk(char *out, int flags, size_t size, const char *format, ...)
{
    (void)out, (void)flags, (void)size, (void)format;
    abort();
}
/* NOLINTEND(bugprone-reserved-identifier) */
