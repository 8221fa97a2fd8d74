/* The loader's list of objects, on Linux. */
#include "os/loader.h"

#include "base/hash.h"
#include "os/linux/image_file.h"
#include "os/linux/libc.h"
#include "os/memory.h"

#include <pthread.h>
#include <sys/auxv.h>

const sm_unwind_format *const sm_added_unwind_format = &sm_eh_frame_format;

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

SM_AT_START(watch_forks_in_loader)
{
    dl_iterate_phdr(find_loader_state, NULL);
    pthread_atfork(NULL, NULL, start_child);
}

/* False for an object that the loader had only half mapped or unmapped. */
static bool find_segments(const struct link_map *object, struct dl_phdr_info *info)
{
    if (!object->l_prev) {
        info->dlpi_phdr = sm_pointer(getauxval(AT_PHDR));
        info->dlpi_phnum = (Elf64_Half)getauxval(AT_PHNUM);
        return true;
    }
    uint64_t start = sm_libc_header_of(object);
    const Elf64_Ehdr *header = sm_pointer(start);
    if (!start || !sm_is_mapped(start, start + 1) || memcmp(header, ELFMAG, SELFMAG) != 0)
        return false;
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

typedef struct pass {
    sm_object_visitor *visitor;
    size_t visited;
    uint64_t loader_bias;
    bool is_before_loader; /* Such objects came with the program, and never go. */
    sm_mapped_paths paths;
} pass;

static bool is_vdso(const sm_image *image)
{
    return image->header && (uintptr_t)image->header == getauxval(AT_SYSINFO_EHDR);
}

/* No scan outlives the object that holds this library, so that one needs no fingerprint. */
static void note_how_it_closes(const pass *self, sm_image *image, sm_loaded_object *object)
{
    if (self->is_before_loader || image->is_program || is_vdso(image))
        return;
    bool is_own = sm_span_has(sm_span_between(image->code_start, image->code_end),
                              (uintptr_t)note_how_it_closes);
    sm_loaded_object own = *object;
    sm_libc_describe(image, is_own ? &own : object);
    object->may_close_this_library = is_own && (own.fingerprint.place || !own.is_ready) &&
                                     !(sm_image_tag(image, DT_FLAGS_1) & DF_1_NODELETE);
}

static void describe(pass *self, sm_image *image, sm_loaded_object *object)
{
    const char *program = image->is_program ? sm_pointer(getauxval(AT_EXECFN)) : NULL;
    *object = (sm_loaded_object){
        .name = program ? program : image->info->dlpi_name,
        .bias = image->info->dlpi_addr,
        .code_start = image->code_start,
        .code_end = image->code_end,
        .is_code_readable = sm_image_bytes_at(image, image->code_start) != 0,
        .is_ready = true,
        .lends_maps = true,
        .build_id = image->build_id,
        .unwind_index = {image->eh_frame_hdr.data, image->eh_frame_hdr.size},
        .has_room = image->room.is_present,
        .managed = image->managed,
        .has_globals = image->has_globals,
        .image = image,
    };
    if (object->has_room && image->room.size <= sm_image_bytes_at(image, image->room.address))
        object->room = (sm_bytes){sm_pointer(image->room.address), image->room.size};
    note_how_it_closes(self, image, object);
    if (object->fingerprint.place && image->build_id.size >= SM_WORD)
        object->fingerprint.witness = (sm_witness){(uintptr_t)image->build_id.data,
                                                   sm_load(image->build_id.data, SM_WORD, false)};
    if (self->loader_bias && object->bias == self->loader_bias) {
        self->is_before_loader = false;
        if (image->header)
            sm_add_loader_entry(&object->first_frames, object->bias + image->header->e_entry);
    }
    sm_libc_find_first_frames(image, &object->first_frames);
}

static const uintptr_t *find_end_of_list(void)
{
    const struct link_map *last = loader_state ? loader_state->r_map : NULL;
    while (last && last->l_next)
        last = last->l_next;
    return last && sm_libc_notices_closing() ? (const uintptr_t *)&last->l_next : NULL;
}

static int visit_image(struct dl_phdr_info *info, size_t size, void *data)
{
    (void)size;
    pass *self = data;
    bool is_first = self->visited++ == 0;
    if (is_first &&
        !self->visitor->start(
            self->visitor, (sm_loader_counts){info->dlpi_adds, info->dlpi_subs, find_end_of_list}))
        return 1;

    sm_image image;
    sm_image_init(&image, info,
                  is_first &&
                      (!*info->dlpi_name || (uintptr_t)info->dlpi_phdr == getauxval(AT_PHDR)));
    image.paths = &self->paths;
    /* AT_BASE is 0 when the loader itself was run as the program. */
    if (is_first) {
        self->loader_bias = loader_state ? loader_state->r_ldbase : getauxval(AT_BASE);
        self->is_before_loader = image.is_program && self->loader_bias;
    }
    if (image.code_start == image.code_end)
        return 0;
    sm_loaded_object object;
    describe(self, &image, &object);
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
    sections->unwind.format = &sm_eh_frame_format;
    sections->unwind.section = sm_image_eh_frame(object->image);
    if (sections->unwind.section.size)
        sections->unwind.index = object->image->eh_frame_hdr;
    if (!may_open_files || is_vdso(object->image))
        return SM_OK;
    SM_TRY(sm_image_read_sections(object->image, object->name, sections, err));
    for (size_t i = 0; !object->image->is_program && i < sections->maps.count; i++) {
        if (sm_libc_is_relocating(object->image, sections->maps.items[i])) {
            sections->is_worth_retrying = true;
            return SM_FAIL(err, SM_ERR_UNCHECKED, 0,
                           "it was still being loaded at the last sync; sync after dlopen");
        }
    }
    return SM_OK;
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
