#include "os/replace_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_LINKS 40
#define LONGEST_TEMPORARY (PATH_MAX + 64)

typedef struct destination {
    char path[PATH_MAX];   /* With no symbolic link at its end. */
    char folder[PATH_MAX]; /* The new file must be made here. */
    struct stat facts;     /* Zero if there is no file yet. */
} destination;

/* realpath() fails on a link to a file that is not yet there. Sets errno if it returns false. */
static bool follow_links(const char *path, destination *to)
{
    char link[PATH_MAX];
    int length = snprintf(to->path, PATH_MAX, "%s", path);
    for (int followed = 0; length < PATH_MAX && followed < MOST_LINKS; followed++) {
        const char *parent = dirname(memcpy(to->folder, to->path, PATH_MAX));
        memmove(to->folder, parent, strlen(parent) + 1);
        ssize_t size = readlink(to->path, link, sizeof link);
        if (size < 0)
            return true;
        bool is_absolute = link[0] == '/';
        length = snprintf(to->path, PATH_MAX, "%s%s%.*s", is_absolute ? "" : to->folder,
                          is_absolute ? "" : "/", (int)size, link);
    }
    errno = length < PATH_MAX ? ELOOP : ENAMETOOLONG;
    return false;
}

static sm_status resolve(const char *path, const sm_output_kind *kind, sm_bytes content,
                         destination *to, sm_error *err)
{
    if (stat(path, &to->facts) != 0)
        to->facts = (struct stat){0};
    else if (!S_ISREG(to->facts.st_mode))
        return sm_cannot_write(path, "it is not a regular file", err);
    if (!*path || path[strlen(path) - 1] == '/' || !follow_links(path, to) ||
        faccessat(AT_FDCWD, to->folder, W_OK | X_OK, AT_EACCESS) != 0)
        return sm_cannot_write(path, strerror(errno), err);
    return to->facts.st_size ? sm_check_output_kind(path, kind, content, err) : SM_OK;
}

sm_status sm_can_replace_file(const char *path, const sm_output_kind *kind, sm_error *err)
{
    destination to;
    return resolve(path, kind, (sm_bytes){0}, &to, err);
}

/* An empty file is as a rule mktemp's, whose mode would not let a program run. */
static bool fill(int fd, const sm_output_kind *kind, sm_bytes content, const struct stat *old)
{
    mode_t mode = old->st_mode & 07777;
    if (!old->st_size)
        mode |= kind->mode & S_IXUSR;
    /* Only root may give a file away. Anyone else can still keep its group. */
    if (old->st_mode && fchown(fd, old->st_uid, old->st_gid) != 0)
        mode &= fchown(fd, (uid_t)-1, old->st_gid) == 0 ? 0777 : S_IRWXU | S_IRWXO;
    return sm_write_all(fd, content) && (!old->st_mode || fchmod(fd, mode) == 0) &&
           (kind->is_rebuildable || fsync(fd) == 0);
}

/* Names the open file `fd`, or if that is -1 makes a new one. Returns the file, or -1. */
static int name_temporary(const destination *to, int fd, mode_t mode, char *name)
{
    char unnamed[32];
    snprintf(unnamed, sizeof unnamed, "/proc/self/fd/%d", fd);
    for (int attempt = 0;; attempt++) {
        snprintf(name, LONGEST_TEMPORARY, "%s/.stackmap-%d-%d", to->folder, getpid(), attempt);
        int made = fd < 0 ? open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode)
                   : linkat(AT_FDCWD, unnamed, AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0 ? fd
                                                                                       : -1;
        if (made >= 0 || errno != EEXIST)
            return made;
    }
}

/* The new file has no name until it is whole, so a run that is killed leaves nothing behind. */
sm_status sm_replace_file(const char *path, const sm_output_kind *kind, sm_bytes content,
                          sm_error *err)
{
    destination to;
    char name[LONGEST_TEMPORARY];
    SM_TRY(resolve(path, kind, content, &to, err));
    mode_t mode = to.facts.st_mode ? S_IRUSR | S_IWUSR : kind->mode;
    int fd = -1;
#ifdef O_TMPFILE
    if (access("/proc/self/fd", X_OK) == 0)
        fd = open(to.folder, O_WRONLY | O_TMPFILE | O_CLOEXEC, mode);
#endif
    /* Some systems and file systems have no such files. */
    bool is_named = fd < 0 && (fd = name_temporary(&to, -1, mode, name)) >= 0;
    bool is_whole = fd >= 0 && fill(fd, kind, content, &to.facts) &&
                    (is_named || (is_named = name_temporary(&to, fd, mode, name) >= 0));
    int cause = is_whole ? 0 : errno;
    if (fd >= 0 && close(fd) != 0 && !cause)
        cause = errno;
    if (!cause && rename(name, to.path) != 0)
        cause = errno;
    if (cause && is_named)
        unlink(name);
    return cause ? sm_cannot_write(path, strerror(cause), err) : SM_OK;
}

bool sm_is_absolute_path(const char *path)
{
    return *path == '/';
}
