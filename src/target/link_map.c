/* qemu's cores list no files, and the kernel's do not when there are too many. */
#include "object/elf.h"
#include "object/mapped_file.h"
#include "target/page_cache.h"
#include "target/snapshot.h"

#include <elf.h>
#include <limits.h>

#define MOST_OBJECTS 4096

/* The public heads of glibc's struct r_debug and struct link_map. */
typedef struct loader_state {
    uint64_t version, first_object;
} loader_state;

typedef struct loaded_object {
    uint64_t bias, name, dynamic, next;
} loaded_object;

typedef struct program {
    uint64_t header, dynamic;
    char loader[PATH_MAX];
} program;

static sm_status place_program(sm_bytes file, uint64_t entry, program *found, sm_error *err)
{
    sm_elf elf;
    SM_TRY(sm_elf_open_header(&elf, (sm_memory){sm_bytes_read, &file}, file.size, err));
    uint64_t bias = entry - elf.entry;
    for (uint32_t i = 0; i < elf.segment_count; i++) {
        sm_elf_segment segment;
        SM_TRY(sm_elf_segment_at(&elf, i, &segment, err));
        if (segment.type == PT_LOAD && !found->header)
            found->header = bias + segment.address - segment.offset;
        else if (segment.type == PT_DYNAMIC)
            found->dynamic = bias + segment.address;
        else if (segment.type == PT_INTERP)
            sm_memory_read_text(&elf.file, segment.offset, found->loader, sizeof found->loader);
    }
    return SM_OK;
}

static uint64_t first_object(const sm_memory *memory, uint64_t dynamic)
{
    loader_state state;
    for (Elf64_Dyn tag; sm_memory_read(memory, dynamic, &tag, sizeof tag) && tag.d_tag != DT_NULL;
         dynamic += sizeof tag) {
        if (tag.d_tag == DT_DEBUG && sm_memory_read(memory, tag.d_un.d_ptr, &state, sizeof state))
            return state.first_object;
    }
    return 0;
}

sm_status sm_snapshot_follow_link_map(sm_snapshot *snapshot, const char *executable, uint64_t entry,
                                      sm_error *err)
{
    if (!executable)
        return SM_FAIL(err, SM_ERR_AMBIGUOUS, 0,
                       "the core lists no mapped files; name the executable too");
    sm_bytes file;
    program found = {0};
    sm_status status = sm_map_file(executable, &file, err);
    if (status == SM_OK)
        status = place_program(file, entry, &found, err);
    sm_unmap_file(file);
    if (status != SM_OK) {
        sm_error_prefix(err, "%s: ", executable);
        return status;
    }
    SM_TRY(sm_snapshot_add_mapping(
        snapshot, (sm_mapping){.start = found.header, .path = executable, .file = executable},
        err));

    loaded_object object = {.next = first_object(&snapshot->memory, found.dynamic)};
    for (int i = 0; i < MOST_OBJECTS && object.next; i++) {
        char path[PATH_MAX];
        if (!sm_memory_read(&snapshot->memory, object.next, &object, sizeof object))
            break;
        sm_memory_read_text(&snapshot->memory, object.name, path, sizeof path);
        /* The loader's name lies in the program's code, which a core leaves out. */
        sm_mapping mapping = {.start = object.bias, .path = path[0] || !i ? path : found.loader};
        if (strchr(mapping.path, '/'))
            SM_TRY(sm_snapshot_add_mapping(snapshot, mapping, err));
    }
    return SM_OK;
}
