/* Rewrites the objects of an ar archive. Members that grow move the rest, and so its symbols. */
#include "object/identify.h"
#include "smprep/job.h"

#include <stackmap/inspect.h>
#include <stdio.h>

enum {
    MAGIC_SIZE = 8,
    HEADER_SIZE = 60,
    SIZE_AT = 48,
    SIZE_DIGITS = 10,
};

/* From the old offset `from` on, everything lies `by` bytes later. */
typedef struct shift {
    uint64_t from, by;
} shift;

typedef struct rewriter {
    job *archive;
    size_t copied; /* How much of the old archive is dealt with. */
    SM_VECTOR(shift) shifts;
} rewriter;

static sm_status put_member(rewriter *self, const job *member, sm_error *err)
{
    job *archive = self->archive;
    sm_output *out = &archive->grown;
    size_t start = (size_t)(member->data - archive->data);
    /* Only BSD's kind has a name between the header and the member. */
    if (memcmp(member->data - 2, "`\n", 2) != 0 ||
        memcmp(archive->data + MAGIC_SIZE, "#1/", 3) == 0 ||
        memcmp(archive->data + MAGIC_SIZE, "__.SYMDEF", 9) == 0)
        return SM_FAIL(err, SM_ERR_UNSUPPORTED, 0,
                       "this archive is of BSD's kind; compact the objects before they are "
                       "archived, or make it with --format=gnu");
    char size[32];
    if (sprintf(size, "%-*zu", SIZE_DIGITS, member->grown.count) > SIZE_DIGITS)
        return SM_FAIL(err, SM_ERR_LIMIT, 0, "it would be too large for an archive");

    sm_put_bytes(out, archive->data + self->copied, start - self->copied);
    SM_TRY(sm_output_status(out, err));
    memcpy(out->items + out->count - HEADER_SIZE + SIZE_AT, size, SIZE_DIGITS);
    sm_put_bytes(out, member->grown.items, member->grown.count);
    sm_put_bytes(out, "\n", member->grown.count % 2);
    self->copied = sm_min(start + sm_align_up(member->size, 2), archive->size);
    shift later = {self->copied, out->count - self->copied};
    return SM_APPEND(&self->shifts, later) ? SM_OK : SM_OUT_OF_MEMORY(err);
}

static int at_or_after(const void *offset, const void *later)
{
    return *(const uint64_t *)offset >= ((const shift *)later)->from ? 1 : -1;
}

/* A table of symbols starts with a count, and then that many offsets of members. */
static sm_status move_offsets(const rewriter *self, size_t *start, bool big_endian, sm_error *err)
{
    sm_output *out = &self->archive->grown;
    const uint8_t *header = out->items + *start;
    size_t width = !memcmp(header, "/ ", 2) ? 4 : !memcmp(header, "/SYM64/ ", 8) ? 8 : 0;
    if (!width)
        return SM_OK;
    size_t end = *start + HEADER_SIZE + strtoull((const char *)header + SIZE_AT, NULL, 10);
    sm_reader in = sm_reader_at(out->items, end, *start + HEADER_SIZE, big_endian);
    for (uint64_t left = sm_read(&in, width); left; left--) {
        uint64_t offset = sm_read(&in, width);
        if (in.overrun)
            return SM_BAD_FILE(err, *start, "the archive's symbol table is cut short");
        size_t passed = sm_lower_bound(&offset, self->shifts.items, self->shifts.count,
                                       sizeof(shift), at_or_after);
        offset += passed ? self->shifts.items[passed - 1].by : 0;
        if (width == 4 && offset > UINT32_MAX)
            return SM_FAIL(err, SM_ERR_LIMIT, 0,
                           "the archive would pass 4 GiB; compact the objects before they are "
                           "archived");
        sm_store(out->items + in.offset - width, width, big_endian, offset);
    }
    *start = sm_align_up(end, 2);
    return SM_OK;
}

/* The table is the first member. Microsoft's archives have a second, which is little-endian. */
static sm_status move_symbols(const rewriter *self, sm_error *err)
{
    size_t start = MAGIC_SIZE;
    SM_TRY(move_offsets(self, &start, true, err));
    return move_offsets(self, &start, false, err);
}

static sm_status rewrite_members(rewriter *self, const sm_file *file, job_fn *each, sm_error *err)
{
    job *archive = self->archive;
    size_t count;
    const sm_member *members = sm_file_get_members(file, &count);
    for (size_t i = 0; i < count; i++) {
        job member = {archive->options, members[i].name, (uint8_t *)members[i].data,
                      .size = members[i].size};
        sm_status status = each(&member, err);
        if (status == SM_OK && member.grown.count)
            status = put_member(self, &member, err);
        free(member.grown.items);
        if (status != SM_OK) {
            sm_error_prefix(err, "%s: ", member.name);
            return status;
        }
        archive->is_changed |= member.is_changed;
    }
    if (!self->shifts.count)
        return SM_OK;
    sm_put_bytes(&archive->grown, archive->data + self->copied, archive->size - self->copied);
    SM_TRY(sm_output_status(&archive->grown, err));
    return move_symbols(self, err);
}

sm_status rewrite_objects(job *work, job_fn *each, sm_error *err)
{
    sm_file_type type = sm_identify((sm_bytes){work->data, work->size});
    if (type != SM_FILE_ARCHIVE && type != SM_FILE_THIN_ARCHIVE)
        return each(work, err);
    sm_file *file;
    SM_TRY(sm_file_open(work->data, work->size, &file, err));
    rewriter self = {.archive = work};
    sm_status status = rewrite_members(&self, file, each, err);
    free(self.shifts.items);
    sm_file_close(file);
    return status;
}
