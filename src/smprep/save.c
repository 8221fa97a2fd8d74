#include "smprep/save.h"

#include "base/reader.h"
#include "object/identify.h"
#include "object/room.h"
#include "os/replace_file.h"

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
    const uint8_t *note = work->new_note.data;
    bool is_written = write_at(fd, note, work->new_note.size, (size_t)(note - work->data)) &&
                      write_at(fd, SM_ROOM_BEGUN, word, offset) &&
                      write_at(fd, room + word, work->new_index.size - word, offset + word) &&
                      write_at(fd, room, word, offset);
    int cause = errno;
    if (close(fd) == 0 && is_written)
        return SM_OK;
    return SM_FAIL(err, SM_ERR_IO, 0, "cannot write it: %s", strerror(is_written ? errno : cause));
}

static bool is_linked(sm_bytes elf)
{
    const size_t type_at = 16; /* An object's is 1, in either byte order. */
    return elf.size >= type_at + 2 && elf.data[type_at] + elf.data[type_at + 1] != 1;
}

static bool is_alike(sm_bytes start, sm_bytes content)
{
    /* A COFF object's machine is followed by its count of sections. */
    size_t magic =
        sm_min(sm_min(start.size, content.size), sm_identify(content) == SM_FILE_COFF ? 2 : 4);
    return memcmp(start.data, content.data, magic) == 0 &&
           (sm_identify(content) != SM_FILE_ELF || is_linked(start) == is_linked(content));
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
    sm_output_kind kind = {"the same kind of file as the input", is_alike, true, mode};
    return sm_replace_file(output ? output : work->name, &kind, result, err);
}
