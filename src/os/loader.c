/* The loader's list of objects, on Linux with glibc. */
#include "os/loader.h"

#include "base/hash.h"
#include "os/image_file.h"
#include "os/memory.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/auxv.h>

static const struct r_debug *loader_state;
static bool was_forked_inside_loader;

static bool loader_is_busy(void)
{
    return loader_state && loader_state->r_state != RT_CONSISTENT;
}

static void start_child(void)
{
    was_forked_inside_loader = loader_is_busy();
}

/* Naming _r_debug would make the library depend on the loader, or get a stale copy of it. */
static int find_loader_state(struct dl_phdr_info *program, size_t size, void *unused)
{
    (void)size, (void)unused;
    sm_image image;
    sm_image_init(&image, program, true);
    loader_state = sm_pointer(sm_image_tag(&image, DT_DEBUG));
    return 1;
}

static __attribute__((constructor(101))) void watch_forks(void)
{
    dl_iterate_phdr(find_loader_state, NULL);
    pthread_atfork(NULL, NULL, start_child);
}

/* False for an object that the loader had only half mapped or unmapped. */
static bool find_segments(const struct link_map *object, struct dl_phdr_info *info)
{
    struct dl_find_object found;
    if (!object->l_prev) {
        info->dlpi_phdr = sm_pointer(getauxval(AT_PHDR));
        info->dlpi_phnum = (Elf64_Half)getauxval(AT_PHNUM);
        return true;
    }
    if (_dl_find_object(object->l_ld, &found) != 0 ||
        !sm_is_mapped((uintptr_t)found.dlfo_map_start, (uintptr_t)found.dlfo_map_start + 1))
        return false;
    const Elf64_Ehdr *header = found.dlfo_map_start;
    info->dlpi_phdr = (const Elf64_Phdr *)((const char *)header + header->e_phoff);
    info->dlpi_phnum = header->e_phnum;
    return true;
}

/*
 * If a thread was inside the loader at a fork, the child's dl_iterate_phdr() may wait for ever for
 * that thread's lock. The list needs no lock there, since nothing can change it any more.
 */
static void iterate(int (*visit)(struct dl_phdr_info *, size_t, void *), void *data)
{
    if (!was_forked_inside_loader || !loader_is_busy()) {
        if (was_forked_inside_loader)
            was_forked_inside_loader = false;
        dl_iterate_phdr(visit, data);
        return;
    }
    for (const struct link_map *object = loader_state->r_map; object; object = object->l_next) {
        /* No real count of loads or unloads is this, so the visitor sees that both may differ. */
        struct dl_phdr_info info = {object->l_addr, object->l_name, .dlpi_adds = UINT64_MAX,
                                    .dlpi_subs = UINT64_MAX};
        if (find_segments(object, &info) && visit(&info, sizeof info, data))
            return;
    }
}

bool sm_find_mapping(uint64_t address, sm_mapping_extent *found)
{
    struct dl_find_object object;
    if (_dl_find_object(sm_pointer(address), &object) != 0)
        return false;
    /* If the program's segments have gaps between them, glibc gives just the one. */
    const struct link_map *map = object.dlfo_link_map;
    uint64_t start = map->l_name[0] ? (uintptr_t)object.dlfo_map_start : map->l_addr;
    *found = (sm_mapping_extent){start,
                                 {(uintptr_t)object.dlfo_map_end, (uintptr_t)object.dlfo_eh_frame}};
    return true;
}

bool sm_is_still_loaded(sm_mapping_mark mark, uint64_t address)
{
    sm_mapping_extent now;
    return !mark.end || (sm_find_mapping(address, &now) && now.mark.end == mark.end &&
                         now.mark.unwind_index == mark.unwind_index);
}

typedef struct pass {
    sm_object_visitor *visitor;
    size_t visited;
    uint64_t loader_bias;
    sm_mapped_paths paths;
} pass;

static bool is_vdso(const sm_image *image)
{
    return image->header && (uintptr_t)image->header == getauxval(AT_SYSINFO_EHDR);
}

static void describe(sm_image *image, uint64_t loader_bias, sm_loaded_object *object)
{
    const char *program = image->is_program ? sm_pointer(getauxval(AT_EXECFN)) : NULL;
    *object = (sm_loaded_object){
        .name = program ? program : image->info->dlpi_name,
        .bias = image->info->dlpi_addr,
        .code_start = image->code_start,
        .code_end = image->code_end,
        .is_code_readable = sm_image_bytes_at(image, image->code_start) != 0,
        .build_id = image->build_id,
        .has_room = image->room.is_present,
        .managed = image->managed,
        .image = image,
    };
    if (object->has_room && image->room.size <= sm_image_bytes_at(image, image->room.address))
        object->room = (sm_bytes){sm_pointer(image->room.address), image->room.size};
    /* dl_iterate_phdr shows an object before it is relocated, and _dl_find_object only after. */
    sm_mapping_extent found = {0};
    object->is_ready =
        image->is_program || is_vdso(image) || sm_find_mapping(image->code_start, &found);
    object->mark = found.mark;
    if (loader_bias && object->bias == loader_bias && image->header)
        object->loader_entry = object->bias + image->header->e_entry;
}

static int visit_image(struct dl_phdr_info *info, size_t size, void *data)
{
    (void)size;
    pass *self = data;
    bool is_first = self->visited++ == 0;
    if (is_first &&
        !self->visitor->start(self->visitor, (sm_loader_counts){info->dlpi_adds, info->dlpi_subs}))
        return 1;

    sm_image image;
    sm_image_init(&image, info, is_first && info->dlpi_name[0] == '\0');
    image.paths = &self->paths;
    /* AT_BASE is 0 when the loader itself was run as the program. */
    if (is_first)
        self->loader_bias = loader_state ? loader_state->r_ldbase : getauxval(AT_BASE);
    if (image.code_start == image.code_end)
        return 0;
    sm_loaded_object object;
    describe(&image, self->loader_bias, &object);
    self->visitor->visit(self->visitor, &object);
    return 0;
}

void sm_visit_loaded_objects(sm_object_visitor *visitor)
{
    pass self = {.visitor = visitor};
    iterate(visit_image, &self);
    sm_mapped_paths_fini(&self.paths);
}

sm_status sm_find_loaded_sections(const sm_loaded_object *object, bool may_open_files,
                                  sm_loaded_sections *sections, sm_error *err)
{
    sections->unwind_data = sm_image_eh_frame(object->image);
    if (sections->unwind_data.size)
        sections->unwind_index = object->image->eh_frame_hdr;
    if (!may_open_files || is_vdso(object->image))
        return SM_OK;
    return sm_image_read_sections(object->image, object->name, sections, err);
}

sm_status sm_find_loaded_symbols(const sm_loaded_object *object, sm_loaded_symbols *symbols)
{
    return is_vdso(object->image) ? SM_OK
                                  : sm_image_read_symbols(object->image, object->name, symbols);
}

uint64_t sm_loaded_identity(const sm_loaded_object *object, const sm_bytes *maps, size_t map_count)
{
    const sm_image *image = object->image;
    if (image->is_program)
        return 0;
    const struct dl_phdr_info *info = image->info;
    uint64_t hash = sm_hash_bytes(0, info->dlpi_phdr, info->dlpi_phnum * sizeof *info->dlpi_phdr);
    /* An index is written after the build ID, and its checksums are in its first line. */
    hash = sm_hash_bytes(hash, object->room.data, sm_min(object->room.size, SM_CACHE_LINE));
    if (image->build_id.size)
        return sm_hash_bytes(hash, image->build_id.data, image->build_id.size);

    sm_unwind_bytes eh_frame = sm_image_eh_frame(image);
    hash = sm_hash_bytes(hash, eh_frame.data, eh_frame.size);
    for (const sm_bytes *map = maps; map_count--; map++)
        hash = sm_hash_bytes(hash, map->data,
                             sm_min(map->size, sm_image_bytes_at(image, (uintptr_t)map->data)));
    return hash;
}

uint64_t sm_loaded_own_definition(const sm_loaded_object *object, const uint8_t *field)
{
    return sm_image_own_definition(object->image, (uintptr_t)field,
                                   &object->image->last_relocation);
}
