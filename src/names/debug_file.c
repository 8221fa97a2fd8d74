#include "names/debug_file.h"

#include "base/hex.h"
#include "object/mapped_file.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <zlib.h>

typedef struct search {
    const sm_object *object;
    sm_bytes build_id;
    const char *link; /* The name in .gnu_debuglink, or "". */
    uint64_t checksum;
    sm_debug_file *found;
} search;

static bool is_same_build(const search *wanted, const sm_object *candidate)
{
    sm_bytes ours = wanted->build_id;
    const sm_object_info *theirs = &candidate->info;
    if (ours.size && theirs->build_id_size)
        return ours.size == theirs->build_id_size &&
               memcmp(ours.data, theirs->build_id, ours.size) == 0;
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

    sm_debug_file file = {0};
    if (wanted->found->object || length >= PATH_MAX ||
        sm_map_file(path, &file.bytes, NULL) != SM_OK)
        return;
    file.object = open_same_build(wanted, file.bytes);
    /* A shared file may hold only strings. */
    if (file.object &&
        (sm_object_debug_section(file.object, "info") ||
         sm_object_debug_section(file.object, "str")) &&
        (file.path = strdup(path)))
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

#define DEFAULT_ROOT "/usr/lib/debug"

/* Returns the root of separate debug files. */
static const char *try_build_id(const search *wanted, const sm_names_options *options)
{
    const char *root = options->debug_dir ? options->debug_dir : DEFAULT_ROOT;
    sm_hex id = sm_hex_of(wanted->build_id);
    if (wanted->build_id.size)
        try_path(wanted, "%s/.build-id/%.2s/%s.debug", root, id.text, id.text + 2);
    return root;
}

void sm_debug_file_find_shared(sm_debug_file *found, const sm_object *holder, const char *path,
                               const sm_names_options *options)
{
    *found = (sm_debug_file){0};
    const sm_section *section = sm_object_find_section(holder, ".gnu_debugaltlink");
    sm_bytes bytes;
    if (!section || sm_section_bytes(holder, section, &bytes, NULL) != SM_OK)
        return;
    sm_reader in = sm_reader_at(bytes.data, bytes.size, 0, false);
    const char *name = sm_read_string(&in);
    if (in.overrun)
        return;
    search wanted = {holder, {in.data + in.offset, sm_reader_left(&in)}, "", .found = found};
    const char *root = try_build_id(&wanted, options);
    char real[PATH_MAX];
    if (strncmp(name, DEFAULT_ROOT "/", sizeof DEFAULT_ROOT) == 0)
        try_path(&wanted, "%s%s", root, name + strlen(DEFAULT_ROOT));
    else if (*name == '/')
        try_path(&wanted, "%s", name);
    else if (path && realpath(path, real))
        try_path(&wanted, "%.*s/%s", (int)(strrchr(real, '/') - real), real, name);
}

void sm_debug_file_find(sm_debug_file *found, const sm_object *object,
                        const sm_names_options *options)
{
    *found = (sm_debug_file){0};
    search wanted = {
        object, {object->info.build_id, object->info.build_id_size}, "", .found = found};
    read_link(&wanted);
    const char *root = try_build_id(&wanted, options);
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
    free(file->path);
}
