/* Files that hold objects: ar archives (GNU, BSD and Windows) and fat Mach-O. */
#include "object/mapped_file.h"
#include "object/object.h"

#include <stdio.h>

#define LONGEST_NAME 1024

enum {
    AR_MAGIC_SIZE = 8,
    AR_NAME_SIZE = 16,
    AR_SIZE_AT = 48,
    AR_END_AT = 58,
    AR_HEADER_SIZE = 60
};

struct sm_file {
    SM_VECTOR(sm_member) members;
    const char *path;           /* While it is being opened. May be NULL. */
    SM_VECTOR(sm_bytes) mapped; /* The files that a thin archive names. */
};

static sm_status add_member(sm_file *file, const sm_bytes *name, sm_bytes bytes, sm_error *err)
{
    char *copy = name ? strndup((const char *)name->data, name->size) : NULL;
    if ((name && !copy) ||
        !SM_APPEND(&file->members, ((sm_member){copy, bytes.data, bytes.size}))) {
        free(copy);
        return SM_OUT_OF_MEMORY(err);
    }
    return SM_OK;
}

/* A number padded with spaces, or UINT64_MAX. */
static uint64_t decimal(const uint8_t *field, size_t size)
{
    uint64_t value = 0;
    size_t digits = 0;
    for (; digits < size && field[digits] >= '0' && field[digits] <= '9'; digits++)
        value = value * 10 + (field[digits] - '0');
    return digits && (digits == size || field[digits] == ' ') ? value : UINT64_MAX;
}

/* False if the name lies outside its table. A BSD name is taken off the front of `body`. */
static bool member_name(const uint8_t *header, sm_bytes long_names, sm_bytes *body, sm_bytes *name)
{
    *name = (sm_bytes){header, AR_NAME_SIZE};
    if (memcmp(header, "#1/", 3) == 0) {
        uint64_t size = decimal(header + 3, AR_NAME_SIZE - 3);
        if (size > body->size)
            return false;
        *name = (sm_bytes){body->data, (size_t)size};
        *body = (sm_bytes){body->data + size, body->size - (size_t)size};
    } else if (header[0] == '/') {
        uint64_t offset = decimal(header + 1, AR_NAME_SIZE - 1);
        if (offset >= long_names.size)
            return false;
        *name = (sm_bytes){long_names.data + offset, long_names.size - (size_t)offset};
    }

    size_t length = 0;
    while (length < sm_min(name->size, LONGEST_NAME) && name->data[length] &&
           name->data[length] != '\n')
        length++;
    while (length && name->data[length - 1] == ' ')
        length--;
    name->size = length - (length && name->data[length - 1] == '/');
    return true;
}

static sm_status map_member(sm_file *file, sm_bytes name, sm_bytes *body, sm_error *err)
{
    const char *slash = strrchr(file->path, '/');
    bool is_relative = slash && (!name.size || name.data[0] != '/');
    char *path;
    if (!SM_RESERVE(&file->mapped, 1) ||
        asprintf(&path, "%.*s%.*s", is_relative ? (int)(slash + 1 - file->path) : 0, file->path,
                 (int)name.size, (const char *)name.data) < 0)
        return SM_OUT_OF_MEMORY(err);
    sm_status status = sm_map_file(path, body, err);
    if (status == SM_OK)
        file->mapped.items[file->mapped.count++] = *body;
    else
        sm_error_prefix(err, "its member %s: ", path);
    free(path);
    return status;
}

/* `in` ends with the archive, and stands at its start. A thin one holds only its own tables. */
static sm_status list_archive(sm_file *file, sm_reader in, bool is_thin, sm_error *err)
{
    sm_bytes long_names = {0};
    sm_read_bytes(&in, AR_MAGIC_SIZE);
    while (sm_reader_left(&in)) {
        size_t start = in.offset;
        const uint8_t *header = sm_read_bytes(&in, AR_HEADER_SIZE);
        if (!header || memcmp(header + AR_END_AT, "`\n", 2) != 0)
            return SM_BAD_FILE(err, start, "an archive member's header is truncated or damaged");
        uint64_t size = decimal(header + AR_SIZE_AT, AR_END_AT - AR_SIZE_AT);
        bool is_table = header[0] == '/' && (header[1] < '0' || header[1] > '9');
        size = is_thin && !is_table ? 0 : size;
        sm_bytes body = {sm_read_bytes(&in, size), (size_t)size};
        if (!body.data)
            return SM_BAD_FILE(err, start, "truncated: an archive member runs past the end");
        sm_read_bytes(&in, size % 2);

        if (memcmp(header, "// ", 3) == 0)
            long_names = body;
        if (is_table)
            continue;
        sm_bytes name;
        if (!member_name(header, long_names, &body, &name))
            return SM_BAD_FILE(err, start, "an archive member's name is out of range");
        if (is_thin)
            SM_TRY(map_member(file, name, &body, err));
        bool is_bsd_table = name.size >= 9 && memcmp(name.data, "__.SYMDEF", 9) == 0;
        if (!is_bsd_table && sm_identify(body) != SM_FILE_UNKNOWN)
            SM_TRY(add_member(file, &name, body, err));
    }
    return SM_OK;
}

static sm_status list_slice(sm_file *file, sm_reader in, sm_error *err)
{
    sm_bytes bytes = {in.data + in.offset, sm_reader_left(&in)};
    sm_file_type type = sm_identify(bytes);
    bool is_thin = type == SM_FILE_THIN_ARCHIVE;
    if (is_thin && !file->path)
        return SM_FAIL(err, SM_ERR_LIMIT, 0,
                       "a thin archive only names its objects; give those files instead");
    return type == SM_FILE_ARCHIVE || is_thin ? list_archive(file, in, is_thin, err)
                                              : add_member(file, NULL, bytes, err);
}

static sm_status list_fat(sm_file *file, sm_bytes bytes, sm_error *err)
{
    sm_reader in = sm_reader_at(bytes.data, bytes.size, 0, true);
    size_t word = sm_read(&in, 4) & 1 ? 8 : 4;
    uint64_t count = sm_read(&in, 4);
    uint64_t total = 0;
    for (uint64_t i = 0; i < count || in.overrun; i++) {
        size_t start = in.offset;
        sm_read_bytes(&in, 8); /* The CPU, which the slice gives again. */
        uint64_t offset = sm_read(&in, word);
        uint64_t size = sm_read(&in, word);
        sm_read_bytes(&in, word);
        /* Slices that overlap would make the work quadratic. */
        if (in.overrun || !sm_fits(offset, size, bytes.size) || (total += size) > bytes.size)
            return SM_BAD_FILE(err, start, "slice %" PRIu64 " of a fat file is truncated", i);
        SM_TRY(list_slice(file, sm_reader_at(bytes.data, (size_t)(offset + size), offset, false),
                          err));
    }
    return SM_OK;
}

sm_status sm_file_open(const void *bytes, size_t size, sm_file **out, sm_error *err)
{
    return sm_file_open_with_path(bytes, size, NULL, out, err);
}

sm_status sm_file_open_with_path(const void *bytes, size_t size, const char *path, sm_file **out,
                                 sm_error *err)
{
    *out = NULL;
    if (size == 0)
        return SM_FAIL(err, SM_ERR_MALFORMED, 0, "the file is empty");
    sm_file *file = calloc(1, sizeof *file);
    if (!file)
        return SM_OUT_OF_MEMORY(err);
    file->path = path;
    sm_bytes whole = {bytes, size};
    sm_status status = sm_identify(whole) == SM_FILE_FAT
                           ? list_fat(file, whole, err)
                           : list_slice(file, sm_reader_at(bytes, size, 0, false), err);
    if (status == SM_OK)
        *out = file;
    else
        sm_file_close(file);
    return status;
}

void sm_file_close(sm_file *file)
{
    if (!file)
        return;
    for (size_t i = 0; i < file->members.count; i++)
        free((char *)file->members.items[i].name);
    for (size_t i = 0; i < file->mapped.count; i++)
        sm_unmap_file(file->mapped.items[i]);
    free(file->mapped.items);
    free(file->members.items);
    free(file);
}

const sm_member *sm_file_get_members(const sm_file *file, size_t *count)
{
    *count = file->members.count;
    return file->members.items;
}
