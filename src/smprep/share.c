#include "smprep/share.h"

#include "format/layout.h"
#include "smprep/builder.h"

/* The linker puts other code between two sections, which makes a distance longer to write. */
#define BYTES_FOR_A_GAP 3
/* A rule, a function and a first entry. */
#define BYTES_FOR_A_REFUSAL 128

/* A refusal is left for --index, as the linker may drop the function, or other options accept it.
 */
typedef struct refusals {
    sm_observer observer;
    SM_VECTOR(uint64_t) functions; /* In order. */
    bool is_out_of_memory;
} refusals;

static void ignore_statepoint(sm_observer *observer, const sm_call_site *site,
                              const sm_general_layout *layout)
{
    (void)observer, (void)site, (void)layout;
}

static void note_refusal(sm_observer *observer, uint64_t function, uint64_t address,
                         const sm_error *refusal)
{
    (void)address, (void)refusal;
    refusals *noted = (refusals *)observer;
    noted->is_out_of_memory |= !SM_APPEND(&noted->functions, function);
}

static int by_value(const void *a, const void *b)
{
    return SM_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* However its records are read, they take less in an index than in the map. */
static size_t size_for_refused(const sm_function_list *listed, refusals *noted)
{
    size_t size = 0;
    SM_SORT(&noted->functions, by_value);
    for (size_t i = 0; noted->functions.count && i < listed->functions.count; i++) {
        const sm_map_function *function = &listed->functions.items[i];
        if (!bsearch(&function->address, noted->functions.items, noted->functions.count,
                     sizeof(uint64_t), by_value))
            continue;
        sm_record_iterator records = sm_records_of(listed, function);
        const sm_record *record = &records.record;
        size += BYTES_FOR_A_REFUSAL;
        do
            size += sm_record_size(3, record->location_count, record->live_out_count);
        while (sm_next_record(&records));
    }
    return size;
}

sm_status write_share(const sm_object *object, const reading *options, sm_output *out,
                      sm_error *err)
{
    reading lenient = *options;
    lenient.flags = SM_INDEX_STATEPOINTS_BY_SHAPE | (options->flags & SM_INDEX_ROOT_POSITIONS) |
                    (sm_object_arch(object)->call_pushes ? SM_INDEX_TRUST_STACK_SIZES : 0);
    refusals noted = {.observer = {ignore_statepoint, note_refusal}};
    builder built;
    sm_status status = build_index(&built, object, &lenient, &noted.observer, 0, err);
    if (status == SM_OK) {
        const sm_function_list *listed = &built.compilation.listed;
        const sm_safepoints *made = &built.compilation.safepoints;
        size_t size = (made->part_count ? sm_table_share(made->parts->table) : 0) +
                      built.stack_sizes.count + size_for_refused(listed, &noted) +
                      BYTES_FOR_A_GAP * sm_min(object->code.count, listed->functions.count) +
                      options->extra_room;
        sm_put(out, 4, SM_SHARE_MAGIC);
        sm_put(out, 4, listed->blobs.count);
        sm_put_bytes(out, NULL, sm_align_up(sm_max(size, SM_WORD), SM_WORD) - SM_WORD);
        out->is_out_of_memory |= noted.is_out_of_memory;
        status = sm_output_status(out, err);
    }
    builder_fini(&built);
    free(noted.functions.items);
    return status;
}

uint64_t blobs_in_shares(sm_bytes room)
{
    uint64_t blobs = 0;
    for (sm_reader in = sm_reader_at(room.data, room.size, 0, false); sm_reader_left(&in);) {
        uint64_t word = sm_read(&in, SM_WORD);
        blobs += (uint32_t)word == SM_SHARE_MAGIC ? word >> 32 : 0;
    }
    return blobs;
}
