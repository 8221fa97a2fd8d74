#include "profile/profile_file.h"

#include "base/hash.h"
#include "format/layout.h"
#include "os/replace_file.h"

uint64_t sm_profile_checksum(sm_bytes file)
{
    return sm_fnv_1a(sm_fnv_1a(SM_FNV_START, file.data, SM_PROFILE_CHECKSUM_AT),
                     file.data + SM_PROFILE_HEADER_SIZE, file.size - SM_PROFILE_HEADER_SIZE);
}

void sm_hash_map(const sm_function_list *list, uint64_t origin, uint8_t hash[SM_MAP_HASH_SIZE])
{
    uint64_t state = SM_FNV_START;
    for (size_t i = 0; i < list->functions.count; i++) {
        const sm_map_function *listed = &list->functions.items[i];
        if (!listed->address)
            continue;
        uint8_t head[16];
        sm_store(head, 8, false, listed->address - origin);
        sm_store(head + 8, 8, false, listed->stack_size);
        state = sm_fnv_1a(state, head, sizeof head);
        sm_record_iterator records = sm_records_of(list, listed);
        const sm_record *record = &records.record;
        do {
            state = sm_fnv_1a(
                state, record->data,
                sm_record_size(record->version, record->location_count, record->live_out_count));
        } while (sm_next_record(&records));
    }
    sm_store(hash, SM_MAP_HASH_SIZE, false, state);
}

int sm_compare_profile_keys(const sm_profile_module *a, const sm_profile_module *b)
{
    if (a->key_kind != b->key_kind)
        return SM_COMPARE(a->key_kind, b->key_kind);
    return a->key_size != b->key_size ? SM_COMPARE(a->key_size, b->key_size)
                                      : memcmp(a->key, b->key, a->key_size);
}

int sm_compare_profile_counts(const void *a, const void *b)
{
    return SM_COMPARE(((const sm_profile_count *)a)->address,
                      ((const sm_profile_count *)b)->address);
}

static void put_bytes(sm_profile_writer *writer, int section, const void *bytes, size_t size)
{
    __typeof__(&writer->sections[0]) out = &writer->sections[section];
    if (!SM_RESERVE(out, size)) {
        writer->is_out_of_memory = true;
    } else if (size) {
        memcpy(out->items + out->count, bytes, size);
        out->count += size;
    }
}

static void put_number(sm_profile_writer *writer, int section, uint64_t value)
{
    uint8_t bytes[10];
    put_bytes(writer, section, bytes, sm_write_uleb(value, bytes));
}

void sm_profile_writer_add(sm_profile_writer *writer, const sm_profile_module *module)
{
    put_number(writer, SM_PROFILE_MODULES, module->key_kind);
    put_number(writer, SM_PROFILE_MODULES, module->key_size);
    put_bytes(writer, SM_PROFILE_MODULES, module->key, module->key_size);
    put_bytes(writer, SM_PROFILE_MODULES, module->name, strlen(module->name) + 1);
    put_number(writer, SM_PROFILE_MODULES, module->safepoint_count);
    for (size_t i = 0; i < module->safepoint_count; i++) {
        uint64_t previous = i ? module->safepoints[i - 1].address : 0;
        put_number(writer, SM_PROFILE_COUNTS, module->safepoints[i].address - previous);
        put_number(writer, SM_PROFILE_COUNTS, module->safepoints[i].frames);
    }
}

static bool is_profile(sm_bytes start, sm_bytes content)
{
    (void)content;
    return sm_identify(start) == SM_FILE_PROFILE;
}

static const sm_output_kind profile_kind = {"a profile", is_profile, false, 0666};

sm_status sm_can_write_profile(const char *path, sm_error *err)
{
    return sm_can_replace_file(path, &profile_kind, err);
}

static sm_status write_file(const sm_bytes *plain, const sm_bytes *stored, uint32_t flags,
                            const char *path, sm_error *err)
{
    size_t offset = SM_PROFILE_HEADER_SIZE + SM_PROFILE_SECTIONS * SM_PROFILE_ENTRY_SIZE;
    size_t size = offset;
    for (size_t i = 0; i < SM_PROFILE_SECTIONS; i++)
        size += stored[i].size;
    uint8_t *file = malloc(size);
    if (!file)
        return SM_OUT_OF_MEMORY(err);

    memcpy(file, SM_PROFILE_MAGIC, 8);
    sm_store(file + 8, 4, false, SM_PROFILE_VERSION);
    sm_store(file + 12, 4, false, SM_PROFILE_SECTIONS);
    for (size_t i = 0; i < SM_PROFILE_SECTIONS; offset += stored[i++].size) {
        uint8_t *entry = file + SM_PROFILE_HEADER_SIZE + i * SM_PROFILE_ENTRY_SIZE;
        sm_store(entry, 4, false, i + 1);
        sm_store(entry + 4, 4, false, flags);
        sm_store(entry + 8, 8, false, offset);
        sm_store(entry + 16, 8, false, stored[i].size);
        sm_store(entry + 24, 8, false, plain[i].size);
        if (stored[i].size)
            memcpy(file + offset, stored[i].data, stored[i].size);
    }
    sm_store(file + SM_PROFILE_CHECKSUM_AT, 8, false, sm_profile_checksum((sm_bytes){file, size}));
    sm_status status = sm_replace_file(path, &profile_kind, (sm_bytes){file, size}, err);
    free(file);
    return status;
}

sm_status sm_profile_writer_save(const sm_profile_writer *writer, sm_compress_fn *compress,
                                 const char *path, sm_error *err)
{
    sm_bytes plain[SM_PROFILE_SECTIONS], packed[SM_PROFILE_SECTIONS] = {0};
    sm_status status = writer->is_out_of_memory ? SM_OUT_OF_MEMORY(err) : SM_OK;
    for (size_t i = 0; i < SM_PROFILE_SECTIONS; i++) {
        plain[i] = (sm_bytes){writer->sections[i].items, writer->sections[i].count};
        if (status == SM_OK && plain[i].size > SM_LARGEST_PROFILE_SECTION)
            status = SM_FAIL(err, SM_ERR_LIMIT, 0, "a profile's section would be over 256 MiB");
        if (status == SM_OK && compress && !compress(plain[i], &packed[i]))
            status = SM_OUT_OF_MEMORY(err);
    }
    if (status == SM_OK)
        status = write_file(plain, compress ? packed : plain, compress ? SM_PROFILE_COMPRESSED : 0,
                            path, err);
    for (size_t i = 0; i < SM_PROFILE_SECTIONS; i++)
        free((void *)packed[i].data);
    return status;
}

void sm_profile_writer_fini(sm_profile_writer *writer)
{
    for (size_t i = 0; i < SM_PROFILE_SECTIONS; i++)
        free(writer->sections[i].items);
}
