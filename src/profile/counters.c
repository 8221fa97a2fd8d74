#include "profile/counters.h"

static bool is_counted(const sm_module *module, uint64_t address)
{
    const sm_site *site = sm_sites_statepoint_at(&module->sites, address);
    return !site || site->id != SM_UNPROFILED_STATEPOINT_ID;
}

/* A runtime that opens no files adds its own maps, and they still belong to their file. */
static const sm_module *file_of(sm_registry *registry, const sm_compiler *compiler)
{
    if (compiler->module->is_loaded)
        return compiler->module;
    uint64_t first = compiler->entries.items[0].address;
    const sm_range *range = sm_range_map_overlap(&registry->loaded, first - 1, first);
    return range && range->module->build_id.size ? range->module : NULL;
}

sm_status sm_counters_create(sm_registry *registry, const sm_compiler *compiler, sm_counters **out,
                             sm_error *err)
{
    *out = NULL;
    if (!compiler->entries.count)
        return SM_OK;
    sm_module *module = compiler->module;
    const sm_module *file = file_of(registry, compiler);
    module->counter_origin = file ? file->bias : compiler->functions.items[0].function.address;

    uint8_t hash[SM_MAP_HASH_SIZE];
    bool has_id = file && file->build_id.size;
    sm_bytes key = has_id ? file->build_id : (sm_bytes){hash, sizeof hash};
    if (!has_id)
        sm_hash_map(compiler, module->counter_origin, hash);
    const char *name = file ? file->name : module->name;
    size_t capacity = compiler->entries.count + compiler->entries.count / 2 + 1;
    sm_counters *counters =
        calloc(1, sizeof *counters + capacity * sizeof(sm_counter) + key.size + strlen(name) + 1);
    if (!counters)
        return SM_OUT_OF_MEMORY(err);

    char *tail = (char *)&counters->table[capacity];
    counters->capacity = capacity;
    counters->module = (sm_profile_module){
        .name = memcpy(tail + key.size, name, strlen(name) + 1),
        .key = memcpy(tail, key.data, key.size),
        .key_size = key.size,
        .key_kind = has_id ? SM_PROFILE_KEY_BUILD_ID
                    : file ? SM_PROFILE_KEY_MAP_HASH
                           : SM_PROFILE_KEY_ADDED_HASH,
    };
    for (size_t i = 0; i < compiler->entries.count; i++) {
        if (!is_counted(module, compiler->entries.items[i].address))
            continue;
        uint64_t address = compiler->entries.items[i].address - module->counter_origin;
        sm_counter_for(counters, address)->address_plus_one = address + 1;
        counters->addresses_hash = sm_hash_word(counters->addresses_hash, address);
        counters->module.safepoint_count++;
    }
    *out = counters;
    return SM_OK;
}

bool sm_counters_write(const sm_counters *counters, sm_profile_writer *writer)
{
    sm_profile_module module = counters->module;
    sm_profile_count *counts = calloc(module.safepoint_count + 1, sizeof *counts);
    writer->is_out_of_memory |= !counts;
    bool has_frames = false;
    for (size_t i = 0, used = 0; counts && i < counters->capacity; i++) {
        const sm_counter *counter = &counters->table[i];
        if (!counter->address_plus_one)
            continue;
        counts[used] =
            (sm_profile_count){counter->address_plus_one - 1, atomic_load(&counter->frames)};
        has_frames |= counts[used++].frames != 0;
    }
    if (counts) {
        qsort(counts, module.safepoint_count, sizeof *counts, sm_compare_profile_counts);
        module.safepoints = counts;
        sm_profile_writer_add(writer, &module);
    }
    free(counts);
    return has_frames;
}
