#include "table/prebuilt.h"

#include "arch/linux.h"
#include "base/hash.h"
#include "object/room.h"
#include "unwind/unwind.h"

#define DAMAGED(err, what)                                                                       \
    SM_FAIL(err, SM_ERR_MALFORMED, 0,                                                            \
            "the prebuilt index is damaged: %s; link the file again, and run smprep --index on " \
            "it",                                                                                \
            what)

sm_bytes sm_prebuilt_stack_sizes(const sm_prebuilt *index)
{
    const sm_table *table = sm_prebuilt_table(index);
    return (sm_bytes){(const uint8_t *)table + sm_table_sections_of(table).end,
                      index->stack_sizes_size};
}

size_t sm_prebuilt_size(const sm_prebuilt *index)
{
    return sizeof *index + sm_table_sections_of(sm_prebuilt_table(index)).end +
           index->stack_sizes_size;
}

static uint64_t head_checksum(const sm_prebuilt *index)
{
    size_t start = offsetof(sm_prebuilt, body_checksum);
    size_t end = sizeof *index + sm_table_sections_of(sm_prebuilt_table(index)).buckets;
    return sm_fnv_1a(SM_FNV_START, (const uint8_t *)index + start, end - start);
}

static uint64_t body_checksum(const sm_prebuilt *index)
{
    const uint8_t *body = (const uint8_t *)(index + 1);
    size_t size = sm_prebuilt_size(index) - sizeof *index;
    return index->version == 1 ? sm_fnv_1a(SM_FNV_START, body, size) : sm_lane_checksum(body, size);
}

void sm_prebuilt_seal(sm_prebuilt *index)
{
    index->body_checksum = body_checksum(index);
    index->head_checksum = head_checksum(index);
}

bool sm_room_is_empty(sm_bytes room)
{
    uint64_t first = room.size >= SM_WORD ? sm_load(room.data, SM_WORD, false) : 1;
    return first == 0 || (uint32_t)first == SM_SHARE_MAGIC;
}

sm_status sm_prebuilt_open(sm_bytes room, uint64_t address, const sm_arch *arch,
                           const sm_prebuilt **index, sm_error *err)
{
    if (sm_room_is_empty(room))
        return SM_FAIL(err, SM_ERR_NO_MAP, 0, SM_NOT_INDEXED);
    if (room.size < sizeof **index + sizeof(sm_table) || (uintptr_t)room.data % SM_CACHE_LINE)
        return DAMAGED(err, "its note gives a wrong place for it");
    const sm_prebuilt *found = (const sm_prebuilt *)room.data;
    if (memcmp(found->magic, SM_PREBUILT_MAGIC, sizeof found->magic) != 0 || !found->version)
        return DAMAGED(err, "it does not start as one does");
    if (found->version > SM_PREBUILT_VERSION)
        return SM_FAIL(err, SM_ERR_UNSUPPORTED, 0,
                       "the prebuilt index is of version %u, and this library reads up to %d; use "
                       "a later libstackmap, or index the file with this one's smprep",
                       found->version, SM_PREBUILT_VERSION);
    if (found->unused || sm_prebuilt_size(found) > room.size ||
        found->head_checksum != head_checksum(found))
        return DAMAGED(err, "its header fails its checksum");
    if (sm_arch_for_machine(found->machine) != arch || found->address != address)
        return DAMAGED(err, "it was made for another file, or a tool has moved it");
    if (found->body_checksum != body_checksum(found))
        return DAMAGED(err, "it fails its checksum");
    *index = found;
    return SM_OK;
}

void sm_prebuilt_tie_to_code(sm_prebuilt *index, sm_code_outline outline)
{
    sm_bytes bytes = outline.unwind_index;
    index->code_end = outline.code_end;
    index->unwind_index_checksum = bytes.size ? sm_lane_checksum(bytes.data, bytes.size) : 0;
}

/* Version 1 knows only where the unwind data was. */
sm_status sm_prebuilt_check_code(const sm_prebuilt *index, sm_code_outline outline, sm_error *err)
{
    sm_prebuilt now = *index;
    if (index->version > 1)
        sm_prebuilt_tie_to_code(&now, outline);
    uint64_t unwind_address = sm_unwind_index_target((sm_unwind_bytes){
        outline.unwind_index.data, outline.unwind_index.size, outline.unwind_index_address});
    if (now.code_end == index->code_end &&
        now.unwind_index_checksum == index->unwind_index_checksum &&
        (!unwind_address || unwind_address == index->unwind_address))
        return SM_OK;
    return SM_FAIL(err, SM_ERR_CONFLICT, 0,
                   "a tool such as BOLT has moved the code since its prebuilt index was "
                   "made; " SM_MOVED_CODE_REMEDY);
}

sm_status sm_prebuilt_check(const sm_prebuilt *index, const sm_arch *arch, sm_error *err)
{
    const sm_table *table = sm_prebuilt_table(index);
    return sm_table_check(table, sm_table_sections_of(table).end, arch, err);
}

sm_status sm_prebuilt_place(const sm_prebuilt *index, uint64_t bias, sm_safepoints *safepoints,
                            sm_error *err)
{
    safepoints->is_prebuilt = true;
    if (!(safepoints->parts = malloc(sizeof *safepoints->parts)))
        return SM_OUT_OF_MEMORY(err);
    return sm_safepoints_add_part(safepoints, sm_prebuilt_table(index), bias + index->base, err);
}
