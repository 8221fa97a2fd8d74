#include "os/windows/posix.h"

#include "base/common.h"

#include <errno.h>
#include <io.h>
#include <sys/mman.h>

void *memmem(const void *bytes, size_t size, const void *wanted, size_t wanted_size)
{
    for (size_t at = 0; at + wanted_size <= size; at++) {
        if (memcmp((const char *)bytes + at, wanted, wanted_size) == 0)
            return (char *)bytes + at;
    }
    return NULL;
}

void *memrchr(const void *bytes, int wanted, size_t size)
{
    while (size && ((const unsigned char *)bytes)[size - 1] != wanted)
        size--;
    return size ? (char *)bytes + size - 1 : NULL;
}

char *strndup(const char *text, size_t most)
{
    size_t length = strnlen(text, most);
    char *copy = calloc(1, length + 1);
    return copy ? memcpy(copy, text, length) : NULL;
}

void *sm_posix_read_file(int fd, size_t size)
{
    char *data = malloc(size);
    for (size_t done = 0; data && done < size;) {
        errno = EIO;
        int got = read(fd, data + done, (unsigned)sm_min(size - done, 1 << 30));
        if (got <= 0) {
            free(data);
            return NULL;
        }
        done += (size_t)got;
    }
    return data;
}
