#include "smprep/save.h"

#include "base/replace_file.h"
#include "object/room.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static bool write_at(int fd, const void *bytes, size_t size, size_t offset)
{
    return lseek(fd, (off_t)offset, SEEK_SET) >= 0 && sm_write_all(fd, (sm_bytes){bytes, size});
}

/*
 * The map makes a file many times larger than its room, so copying it would take longer than
 * indexing. The room's first word goes last. Until then a sync refuses the file, and another run
 * finishes it.
 */
static sm_status fill_in_place(int fd, const job *work, sm_error *err)
{
    const uint8_t *room = work->new_index.data;
    size_t offset = (size_t)(room - work->data), word = SM_ROOM_BEGUN_SIZE;
    bool is_written = write_at(fd, SM_ROOM_BEGUN, word, offset) &&
                      write_at(fd, room + word, work->new_index.size - word, offset + word) &&
                      write_at(fd, room, word, offset);
    int cause = errno;
    if (close(fd) == 0 && is_written)
        return SM_OK;
    return SM_FAIL(err, SM_ERR_IO, 0, "cannot write it: %s", strerror(is_written ? errno : cause));
}

sm_status save_result(const job *work, const char *output, mode_t mode, sm_error *err)
{
    if (!output && !work->is_changed)
        return SM_OK;
    /* A file that is read-only, running, or has another name is replaced. */
    struct stat facts;
    int fd = !output && work->new_index.data && stat(work->name, &facts) == 0 && facts.st_nlink == 1
                 ? open(work->name, O_WRONLY | O_CLOEXEC)
                 : -1;
    if (fd >= 0)
        return fill_in_place(fd, work, err);
    sm_bytes result =
        work->grown.count ? sm_output_bytes(&work->grown) : (sm_bytes){work->data, work->size};
    return sm_replace_built_file(output ? output : work->name, result, mode, err);
}
