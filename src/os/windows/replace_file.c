#include "os/replace_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>
#include <windows.h>

bool sm_is_absolute_path(const char *path)
{
    return path[0] == '/' || path[0] == '\\' || (path[0] && path[1] == ':');
}

static sm_status check(const char *path, const sm_output_kind *kind, sm_bytes content,
                       sm_error *err)
{
    char folder[PATH_MAX];
    struct stat facts;
    if (snprintf(folder, sizeof folder, "%s", path) >= (int)sizeof folder)
        return sm_cannot_write(path, strerror(ENAMETOOLONG), err);
    if (access(dirname(folder), F_OK) != 0)
        return sm_cannot_write(path, strerror(errno), err);
    if (stat(path, &facts) != 0)
        return SM_OK;
    if (!S_ISREG(facts.st_mode))
        return sm_cannot_write(path, "it is not a regular file", err);
    return facts.st_size ? sm_check_output_kind(path, kind, content, err) : SM_OK;
}

sm_status sm_can_replace_file(const char *path, const sm_output_kind *kind, sm_error *err)
{
    return check(path, kind, (sm_bytes){0}, err);
}

sm_status sm_replace_file(const char *path, const sm_output_kind *kind, sm_bytes content,
                          sm_error *err)
{
    SM_TRY(check(path, kind, content, err));
    char name[PATH_MAX + 64];
    snprintf(name, sizeof name, "%s.stackmap-%lu", path, GetCurrentThreadId());
    int fd = open(name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0)
        return sm_cannot_write(path, strerror(errno), err);
    bool is_whole = sm_write_all(fd, content) && (kind->is_rebuildable || _commit(fd) == 0);
    int cause = is_whole ? 0 : errno;
    if (close(fd) != 0 && !cause)
        cause = errno;
    if (!cause && !MoveFileExA(name, path, MOVEFILE_REPLACE_EXISTING))
        cause = EACCES;
    if (!cause)
        return SM_OK;
    unlink(name);
    return sm_cannot_write(path, strerror(cause), err);
}
