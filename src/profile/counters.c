#include "profile/counters.h"

#include "base/hash.h"

static void add_places(sm_counters *counters, const sm_safepoints *safepoints, const sm_part *part,
                       uint64_t origin)
{
    for (size_t slot = 0; slot < sm_table_slot_count(&part->view); slot++) {
        uint32_t key = sm_entry_key(sm_load_entry(&part->view.slots[slot]));
        sm_return_address at = {part->view.base + key};
        sm_site_record site;
        if (!key ||
            (sm_safepoints_site(safepoints, at, &site) && site.id == SM_UNPROFILED_STATEPOINT_ID))
            continue;
        uint64_t address = at.value - origin;
        sm_counter_for(counters, address)->address_plus_one = address + 1;
        counters->addresses_hash += sm_hash_word(sm_hash_word(0, address), 0);
        counters->module.safepoint_count++;
    }
}

sm_status sm_counters_create(const sm_counted_file *file, const sm_function_list *listed,
                             const sm_safepoints *safepoints, sm_placed_counters *made,
                             sm_error *err)
{
    uint64_t origin = file->is_file ? file->bias : listed->functions.items[0].address;
    uint8_t hash[SM_MAP_HASH_SIZE];
    bool has_id = file->build_id.size;
    sm_bytes key = has_id ? file->build_id : (sm_bytes){hash, sizeof hash};
    if (file->prebuilt)
        sm_store(hash, sizeof hash, false, file->prebuilt->body_checksum);
    else if (!has_id)
        sm_hash_map(listed, origin, hash);
    const char *name = file->name;
    /* Sparse, so that a search seldom goes past its first place. */
    size_t capacity = 3 * safepoints->count + 1;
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
        .key_kind = has_id          ? SM_PROFILE_KEY_BUILD_ID
                    : file->is_file ? SM_PROFILE_KEY_MAP_HASH
                                    : SM_PROFILE_KEY_ADDED_HASH,
    };
    for (size_t i = 0; i < safepoints->part_count; i++)
        add_places(counters, safepoints, &safepoints->parts[i], origin);
    *made = (sm_placed_counters){counters, origin};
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
