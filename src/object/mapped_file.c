#include "object/mapped_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

sm_status sm_map_file(const char *path, sm_bytes *bytes, sm_error *err)
{
    *bytes = (sm_bytes){0};
    struct stat facts;
    if (stat(path, &facts) == 0 && (!S_ISREG(facts.st_mode) || facts.st_size == 0))
        return SM_FAIL(err, SM_ERR_IO, 0, "it is empty, or not a regular file");

    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    void *data = fd < 0 || fstat(fd, &facts) != 0
                     ? MAP_FAILED
                     : mmap(NULL, (size_t)facts.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    int cause = errno;
    if (fd >= 0)
        close(fd);
    if (data == MAP_FAILED)
        return SM_FAIL(err, SM_ERR_IO, 0, "%s", strerror(cause));
    *bytes = (sm_bytes){data, (size_t)facts.st_size};
    return SM_OK;
}

void sm_unmap_file(sm_bytes bytes)
{
    if (bytes.size)
        munmap((void *)bytes.data, bytes.size);
}
