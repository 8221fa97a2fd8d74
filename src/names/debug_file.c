#include "names/debug_file.h"

#include "base/hex.h"
#include "object/mapped_file.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <zlib.h>

typedef struct search {
    const sm_object *object;
    const char *link; /* The name in .gnu_debuglink, or "". */
    uint64_t checksum;
    sm_debug_file *found;
} search;

static bool is_same_build(const search *wanted, const sm_object *candidate)
{
    const sm_object_info *ours = &wanted->object->info;
    const sm_object_info *theirs = &candidate->info;
    if (ours->build_id_size && theirs->build_id_size)
        return ours->build_id_size == theirs->build_id_size &&
               memcmp(ours->build_id, theirs->build_id, ours->build_id_size) == 0;
    return wanted->link[0] &&
           crc32_z(0, candidate->file.data, candidate->file.size) == wanted->checksum;
}

/* A dSYM may be fat. */
static sm_object *open_same_build(const search *wanted, sm_bytes bytes)
{
    sm_file *file;
    if (sm_file_open(bytes.data, bytes.size, &file, NULL) != SM_OK)
        return NULL;
    size_t count;
    const sm_member *members = sm_file_get_members(file, &count);
    sm_object *candidate = NULL;
    for (size_t i = 0; i < count && !candidate; i++) {
        if (sm_object_create(sm_read_object, (sm_bytes){members[i].data, members[i].size},
                             &candidate, NULL) == SM_OK &&
            !is_same_build(wanted, candidate)) {
            sm_object_close(candidate);
            candidate = NULL;
        }
    }
    sm_file_close(file);
    return candidate;
}

static __attribute__((format(printf, 2, 3))) void try_path(const search *wanted, const char *format,
                                                           ...)
{
    char path[PATH_MAX];
    va_list args;
    va_start(args, format);
    int length = vsnprintf(path, sizeof path, format, args);
    va_end(args);

    sm_debug_file file;
    if (wanted->found->object || length >= PATH_MAX ||
        sm_map_file(path, &file.bytes, NULL) != SM_OK)
        return;
    file.object = open_same_build(wanted, file.bytes);
    if (file.object && sm_object_debug_section(file.object, "info"))
        *wanted->found = file;
    else
        sm_debug_file_close(&file);
}

static void read_link(search *wanted)
{
    const sm_object *object = wanted->object;
    const sm_section *section = sm_object_find_section(object, ".gnu_debuglink");
    sm_bytes bytes;
    if (!section || sm_section_bytes(object, section, &bytes, NULL) != SM_OK)
        return;
    sm_reader in = sm_reader_at(bytes.data, bytes.size, 0, object->big_endian);
    const char *name = sm_read_string(&in);
    sm_read_bytes(&in, sm_align_up(in.offset, 4) - in.offset);
    wanted->checksum = sm_read(&in, 4);
    if (!in.overrun && !strchr(name, '/'))
        wanted->link = name;
}

void sm_debug_file_find(sm_debug_file *found, const sm_object *object,
                        const sm_names_options *options)
{
    *found = (sm_debug_file){0};
    search wanted = {.object = object, .link = "", .found = found};
    read_link(&wanted);
    const char *root = options->debug_dir ? options->debug_dir : "/usr/lib/debug";

    sm_hex id = sm_hex_of((sm_bytes){object->info.build_id, object->info.build_id_size});
    if (object->info.build_id_size)
        try_path(&wanted, "%s/.build-id/%.2s/%s.debug", root, id.text, id.text + 2);

    char folder[PATH_MAX];
    if (!options->path || !realpath(options->path, folder))
        return;
    char *name = strrchr(folder, '/');
    *name++ = '\0';
    if (object->info.kind == SM_OBJECT_MACH_O)
        try_path(&wanted, "%s/%s.dSYM/Contents/Resources/DWARF/%s", folder, name, name);
    if (wanted.link[0]) {
        try_path(&wanted, "%s/%s", folder, wanted.link);
        try_path(&wanted, "%s/.debug/%s", folder, wanted.link);
        try_path(&wanted, "%s%s/%s", root, folder, wanted.link);
    }
}

void sm_debug_file_close(sm_debug_file *file)
{
    sm_object_close(file->object);
    sm_unmap_file(file->bytes);
}
