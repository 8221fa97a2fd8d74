#include "base/replace_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static sm_status cannot_write(const char *path, const char *cause, sm_error *err)
{
    sm_error_set(err, SM_ERR_IO, 0, "%s", cause);
    sm_error_prefix(err, "cannot write %s: ", path);
    return SM_ERR_IO;
}

/* `folder` is where the new file must be made, beside `target`. */
static sm_status resolve(const char *path, char target[PATH_MAX], char folder[PATH_MAX],
                         sm_error *err)
{
    struct stat facts;
    if (stat(path, &facts) == 0 && !S_ISREG(facts.st_mode))
        return cannot_write(path, "it is not a regular file", err);
    if (!realpath(path, target) && snprintf(target, PATH_MAX, "%s", path) >= PATH_MAX)
        return cannot_write(path, strerrordesc_np(ENAMETOOLONG), err);
    const char *parent = dirname(memcpy(folder, target, PATH_MAX));
    memmove(folder, parent, strlen(parent) + 1);
    if (!*path || path[strlen(path) - 1] == '/' || eaccess(folder, W_OK | X_OK) != 0)
        return cannot_write(path, strerrordesc_np(errno), err);
    return SM_OK;
}

sm_status sm_can_replace_file(const char *path, sm_error *err)
{
    char target[PATH_MAX], folder[PATH_MAX];
    return resolve(path, target, folder, err);
}

bool sm_write_all(int fd, sm_bytes content)
{
    for (size_t done = 0; done < content.size;) {
        ssize_t wrote = TEMP_FAILURE_RETRY(write(fd, content.data + done, content.size - done));
        if (wrote < 0)
            return false;
        done += (size_t)wrote;
    }
    return true;
}

/* Returns 0 or an errno value. */
static int write_and_close(int fd, sm_bytes content, const mode_t *built_mode)
{
    int cause = sm_write_all(fd, content) ? 0 : errno;
    if (!cause && (built_mode ? fchmod(fd, *built_mode) : fsync(fd)) != 0)
        cause = errno;
    return close(fd) == 0 || cause ? cause : errno;
}

static sm_status replace(const char *path, sm_bytes content, const mode_t *built_mode,
                         sm_error *err)
{
    char target[PATH_MAX], folder[PATH_MAX], temporary[PATH_MAX + 64];
    SM_TRY(resolve(path, target, folder, err));
    /* mkstemp would ignore the umask, and the file is for others to collect. */
    int fd = -1;
    for (int attempt = 0; fd < 0 && (!attempt || errno == EEXIST); attempt++) {
        sprintf(temporary, "%s/.stackmap-%d-%d", folder, getpid(), attempt);
        fd = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, built_mode ? 0600 : 0666);
    }
    int cause = fd < 0 ? errno : write_and_close(fd, content, built_mode);
    if (!cause && rename(temporary, target) != 0)
        cause = errno;
    if (cause && fd >= 0)
        unlink(temporary);
    return cause ? cannot_write(path, strerrordesc_np(cause), err) : SM_OK;
}

sm_status sm_replace_file(const char *path, sm_bytes content, sm_error *err)
{
    return replace(path, content, NULL, err);
}

sm_status sm_replace_built_file(const char *path, sm_bytes content, mode_t mode, sm_error *err)
{
    return replace(path, content, &mode, err);
}
