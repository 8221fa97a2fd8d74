/*
 * Follows the dynamic loader. All reading of an object happens inside dl_iterate_phdr's callback,
 * where it cannot be unmapped. Nothing here may take the loader's main lock (dlopen, dladdr): a
 * constructor that holds it may be waiting for ours.
 */
#include "base/hash.h"
#include "os/loader.h"
#include "registry/image_file.h"
#include "registry/registry.h"

#include <dlfcn.h>
#include <sys/auxv.h>

typedef struct sync_pass {
    sm_registry *registry;
    uint64_t serial;
    size_t visited;
    uint64_t loader_bias;
    bool unchanged;
    bool any_unloaded;
    bool settled;
    unsigned long long adds, subs;
    sm_status status;
    sm_error *err;
} sync_pass;

typedef struct loading {
    const sm_image *image;
    sm_module *module;
    size_t relocation_hint;
} loading;

static sm_status find_fde(void *data, uint64_t pc, sm_fde *fde, sm_error *err)
{
    return sm_fde_table_find(&((loading *)data)->module->unwind, pc, fde, err);
}

/* A shared object's map follows symbol lookup, so it may name another object's function or PLT. */
static sm_status resolve(void *data, const uint8_t *field, uint64_t *address, sm_error *err)
{
    loading *load = data;
    const sm_image *image = load->image;
    if (*address >= image->code_start && *address < image->code_end)
        return SM_OK;
    /* A discarded function, with or without a relative relocation. */
    if (*address == 0 || *address == image->info->dlpi_addr) {
        *address = 0;
        return SM_OK;
    }

    uint64_t own = sm_image_own_definition(image, (uintptr_t)field, &load->relocation_hint);
    if (own < image->code_start || own >= image->code_end)
        return SM_FAIL(err, SM_ERR_MALFORMED, *address,
                       "the function address 0x%" PRIx64 " is not in this module's code, as when "
                       "it is left unrelocated, or another object defines it; run smprep on the "
                       "objects before linking",
                       *address);
    *address = own;
    return SM_OK;
}

/* A reloaded object can have the same name and address, so it is known by what it holds. */
static uint64_t identify(const sm_image *image, const sm_module *module)
{
    if (image->is_program)
        return 0;
    const struct dl_phdr_info *info = image->info;
    uint64_t hash = sm_hash_bytes(0, info->dlpi_phdr, info->dlpi_phnum * sizeof *info->dlpi_phdr);
    if (image->build_id.size)
        return sm_hash_bytes(hash, image->build_id.data, image->build_id.size);

    sm_unwind_bytes eh_frame = sm_image_eh_frame(image);
    hash = sm_hash_bytes(hash, eh_frame.data, eh_frame.size);
    for (size_t i = 0; i < module->map_sections.count; i++) {
        sm_bytes map = module->map_sections.items[i];
        hash = sm_hash_bytes(hash, map.data,
                             sm_min(map.size, sm_image_bytes_at(image, (uintptr_t)map.data)));
    }
    return hash;
}

static sm_status read_object(const sm_registry *registry, loading *load, sm_error *err)
{
    const sm_image *image = load->image;
    sm_module *module = load->module;
    sm_unwind_bytes eh_frame = sm_image_eh_frame(image);
    bool has_table = eh_frame.size != 0;
    bool is_vdso = image->header && (uintptr_t)image->header == getauxval(AT_SYSINFO_EHDR);
    if (!is_vdso && !(registry->options.flags & SM_INDEX_NO_FILES))
        SM_TRY(sm_image_read_sections(image, module, &eh_frame, err));

    if (!has_table)
        return sm_fde_table_build(&module->unwind, eh_frame, err);
    sm_fde_table_from_header(&module->unwind, image->eh_frame_hdr, eh_frame);
    return SM_OK;
}

/* An object that is refused or unchecked is published all the same, so that its frames fail. */
static sm_status install(sm_registry *registry, loading *load, sm_error *err)
{
    sm_module *module = load->module;
    SM_TRY(sm_module_add_range(module, load->image->code_start, load->image->code_end, NULL, err));

    sm_bytes id = load->image->build_id;
    if (registry->recorder && id.size) {
        void *copy = malloc(id.size);
        if (!copy)
            return SM_OUT_OF_MEMORY(err);
        module->build_id = (sm_bytes){memcpy(copy, id.data, id.size), id.size};
    }

    sm_error problem;
    sm_status status = read_object(registry, load, &problem);
    module->identity = identify(load->image, module);
    sm_source source = {.find_fde = find_fde, .resolve = resolve, .data = load};
    if (status == SM_OK) {
        source.sections = module->map_sections.items;
        source.section_count = module->map_sections.count;
        source.check_calls = sm_image_bytes_at(load->image, load->image->code_start) != 0;
        status = sm_registry_install(registry, module, &source, &problem);
    } else if (status != SM_ERR_UNCHECKED) {
        sm_error_prefix(&problem, "%s: ", module->name);
    }
    if (status == SM_OK)
        return SM_OK;

    if (status == SM_ERR_MEMORY || !(module->problem = malloc(sizeof problem)))
        return SM_OUT_OF_MEMORY(err);
    *module->problem = problem;
    source.section_count = 0;
    return sm_registry_install(registry, module, &source, err);
}

static const char *name_of(const sm_image *image)
{
    const char *name = image->is_program ? sm_pointer(getauxval(AT_EXECFN)) : NULL;
    return name ? name : image->info->dlpi_name;
}

static sm_status add_object(sync_pass *pass, const sm_image *image, uint64_t mapped_end)
{
    sm_registry *registry = pass->registry;
    sm_module *module = sm_module_create(name_of(image), ++registry->serial);
    if (!module)
        return SM_OUT_OF_MEMORY(pass->err);
    module->is_loaded = true;
    module->bias = image->info->dlpi_addr;
    module->mapped_end = mapped_end;
    module->seen_in_sync = pass->serial;
    if (pass->loader_bias && module->bias == pass->loader_bias && image->header)
        module->loader_entry = module->bias + image->header->e_entry;

    loading load = {.image = image, .module = module};
    sm_status status = install(registry, &load, pass->err);
    if (status != SM_OK)
        sm_module_destroy(module, &registry->pool);
    else if (module->problem && module->worth_retrying)
        pass->settled = false;
    return status;
}

static bool still_describes(const sync_pass *pass, const sm_range *range, const sm_image *image)
{
    const sm_module *module = range->module;
    if (range->start != image->code_start || range->end != image->code_end ||
        (module->problem && module->worth_retrying))
        return false;
    if (!pass->any_unloaded)
        return true;
    /* The file of an unchecked one may be back, if it was reloaded. */
    return !module->problem && module->identity == identify(image, module);
}

static sm_status follow_object(sync_pass *pass, const sm_image *image)
{
    sm_registry *registry = pass->registry;
    if (image->code_start == image->code_end)
        return SM_OK;
    /* dl_iterate_phdr shows an object before it is relocated, and this call only after. */
    struct dl_find_object found = {0};
    if (!image->is_program && image->header != sm_pointer(getauxval(AT_SYSINFO_EHDR)) &&
        _dl_find_object(sm_pointer(image->code_start), &found) != 0) {
        pass->settled = false;
        return SM_OK;
    }

    sm_range *range;
    while ((range = sm_range_map_overlap(&registry->loaded, image->code_start, image->code_end))) {
        if (still_describes(pass, range, image)) {
            range->module->seen_in_sync = pass->serial;
            return SM_OK;
        }
        sm_registry_retire(registry, range->module);
    }
    return add_object(pass, image, (uintptr_t)found.dlfo_map_end);
}

/* AT_BASE is 0 when the loader itself was run as the program. */
static uint64_t find_loader(const sm_image *program)
{
    const struct r_debug *debug = sm_pointer(sm_image_tag(program, DT_DEBUG));
    return debug ? debug->r_ldbase : getauxval(AT_BASE);
}

static int visit_object(struct dl_phdr_info *info, size_t size, void *data)
{
    (void)size;
    sync_pass *pass = data;
    bool is_first = pass->visited++ == 0;
    if (is_first) {
        pass->adds = info->dlpi_adds;
        pass->subs = info->dlpi_subs;
        pass->any_unloaded = pass->subs != pass->registry->synced.subs;
        pass->unchanged = pass->registry->synced.settled && !pass->any_unloaded &&
                          pass->adds == pass->registry->synced.adds;
        if (pass->unchanged)
            return 1;
    }

    sm_image image;
    sm_image_init(&image, info, is_first && info->dlpi_name[0] == '\0');
    if (is_first)
        pass->loader_bias = find_loader(&image);
    /* One failure does not stop the pass, which must still find out what is gone. */
    sm_status status = follow_object(pass, &image);
    if (status != SM_OK)
        pass->status = status;
    return 0;
}

static void finish_pass(const sync_pass *pass)
{
    sm_registry *registry = pass->registry;
    registry->synced.refused = NULL;
    for (sm_module *module = TAILQ_FIRST(&registry->loaded_modules), *next; module; module = next) {
        next = TAILQ_NEXT(module, link);
        if (module->seen_in_sync != pass->serial)
            sm_registry_retire(registry, module);
        else if (module->problem && module->problem->status != SM_ERR_UNCHECKED)
            registry->synced.refused = module;
    }
    registry->synced.settled = pass->settled && pass->status == SM_OK;
    registry->synced.adds = pass->adds;
    registry->synced.subs = pass->subs;
}

static sm_status explain_empty_index(const sm_registry *registry, sm_error *err)
{
    if (registry->options.flags & SM_INDEX_NO_FILES)
        return SM_FAIL(err, SM_ERR_NO_MAP, 0,
                       "no statepoint has been added, and with SM_INDEX_NO_FILES a sync finds "
                       "none; add the maps first");
    const sm_module *module;
    TAILQ_FOREACH (module, &registry->loaded_modules, link) {
        if (module->problem)
            return SM_FAIL(err, SM_ERR_NO_MAP, 0,
                           "no statepoint was found, and %s is unchecked: %s", module->name,
                           module->problem->message);
        if (module->sites.by_address.count)
            return SM_FAIL(err, SM_ERR_NO_MAP, 0,
                           "no loaded object has a statepoint: the map of %s holds only stackmaps "
                           "and patchpoints, which give no roots; " SM_REWRITE_REMEDY,
                           module->name);
    }
    return SM_FAIL(err, SM_ERR_NO_MAP, 0, "no loaded object has a stack map; " SM_NO_MAP_CAUSES);
}

sm_status sm_registry_sync(sm_registry *registry, sm_error *err)
{
    SM_HOLD(&registry->lock);
    sync_pass pass = {
        .registry = registry, .serial = ++registry->serial, .settled = true, .err = err};
    sm_for_each_loaded_object(visit_object, &pass);
    if (!pass.unchanged)
        finish_pass(&pass);
    sm_registry_trim(registry);
    sm_registry_reclaim(registry);

    SM_TRY(pass.status);
    if (registry->synced.refused)
        return sm_error_copy(err, registry->synced.refused->problem);
    if (registry->options.flags & SM_INDEX_REQUIRE_MAP && !atomic_load(&registry->table)->count)
        return explain_empty_index(registry, err);
    return SM_OK;
}
