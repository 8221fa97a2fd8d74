/* The parts of replacing a file that are the same on every system. */
#include "os/replace_file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define LARGEST_WRITE (1 << 30)

sm_status sm_cannot_write(const char *path, const char *cause, sm_error *err)
{
    sm_error_set(err, SM_ERR_IO, 0, "%s", cause);
    sm_error_prefix(err, "cannot write %s: ", path);
    return SM_ERR_IO;
}

sm_status sm_check_output_kind(const char *path, const sm_output_kind *kind, sm_bytes content,
                               sm_error *err)
{
    uint8_t start[64];
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ssize_t size = fd < 0 ? -1 : SM_RETRY(read(fd, start, sizeof start));
    int cause = errno;
    if (fd >= 0)
        close(fd);
    if (size < 0)
        return sm_cannot_write(path, strerror(cause), err);
    if (kind->recognises((sm_bytes){start, (size_t)size}, content))
        return SM_OK;
    return SM_FAIL(err, SM_ERR_IO, 0, "%s is there already, and is not %s; remove it to replace it",
                   path, kind->name);
}

bool sm_write_all(int fd, sm_bytes content)
{
    for (size_t done = 0; done < content.size;) {
        ssize_t wrote = SM_RETRY(
            write(fd, content.data + done, (unsigned)sm_min(content.size - done, LARGEST_WRITE)));
        if (wrote < 0)
            return false;
        done += (size_t)wrote;
    }
    return true;
}
