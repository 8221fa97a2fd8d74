/* smprep --index: fills a linked file's room with its prebuilt index. */
#include "inspect/unrecorded_calls.h"
#include "smprep/builder.h"
#include "smprep/reporter.h"
#include "smprep/share.h"

#define RELINK "; link it again without -s or -S, and strip nothing until smprep --index has run"

/* The linker may have dropped every managed function. */
static sm_status add_empty_table(builder *built, sm_error *err)
{
    sm_safepoints *made = &built->compilation.safepoints;
    sm_table *table;
    if (!(made->parts = malloc(sizeof *made->parts)))
        return SM_OUT_OF_MEMORY(err);
    SM_TRY(sm_table_build(&(sm_table_draft){0}, SIZE_MAX, &table, err));
    return sm_safepoints_add_part(made, table, built->file.source.origin - 1, err);
}

static sm_status fill_room(job *work, const sm_object *object, const builder *built, sm_error *err)
{
    sm_bytes room = sm_object_room(object);
    const sm_part *part = built->compilation.safepoints.parts;
    size_t table_size = sm_table_sections_of(part->table).end;
    size_t size = sizeof(sm_prebuilt) + table_size + built->stack_sizes.count;
    if (size > room.size)
        return SM_FAIL(err, SM_ERR_LIMIT, 0,
                       "the index needs %zu bytes more than its objects reserved; give smprep "
                       "--compact the options that this has, or give it --extra-room=%zu for one "
                       "object",
                       size - room.size, (size_t)sm_align_up(size - room.size, SM_CACHE_LINE));
    if (object->room.address % SM_CACHE_LINE)
        return SM_FAIL(err, SM_ERR_MALFORMED, 0,
                       "the section " SM_ROOM_SECTION " must be aligned to %d bytes",
                       SM_CACHE_LINE);
    sm_prebuilt *index = sm_allocate_for_scans(room.size);
    if (!index)
        return SM_OUT_OF_MEMORY(err);

    const sm_section *unwind = sm_object_find_section(object, ".eh_frame");
    const sm_section *globals = sm_object_find_section(object, SM_GLOBALS_SECTION);
    memset(index, 0, room.size);
    *index =
        (sm_prebuilt){.version = SM_PREBUILT_VERSION,
                      .address = object->room.address,
                      .base = part->view.base,
                      .unwind_address = unwind ? unwind->address : 0,
                      .unwind_size = unwind ? unwind->size : 0,
                      .options_hash = hash_of_reading(work->options),
                      .stack_sizes_size = (uint32_t)built->stack_sizes.count,
                      .machine = (uint16_t)object->machine,
                      .flags = built->flags,
                      .managed = sm_object_managed_code(object, 0),
                      .globals = {globals ? globals->address : 0, globals ? globals->size : 0}};
    memcpy(index->magic, SM_PREBUILT_MAGIC, sizeof index->magic);
    memcpy(index + 1, part->table, table_size);
    if (built->stack_sizes.count)
        memcpy((uint8_t *)(index + 1) + table_size, built->stack_sizes.items,
               built->stack_sizes.count);
    sm_prebuilt_tie_to_code(index, sm_object_outline(object));
    sm_prebuilt_seal(index);

    work->new_index = sm_room_is_empty(room) ? room : (sm_bytes){0};
    work->is_changed = memcmp(room.data, index, room.size) != 0;
    memcpy(work->data + (room.data - object->file.data), index, room.size);
    sm_free_for_scans(index);
    work->new_note = sm_pin_room(work->data + (object->room.note - object->file.data),
                                 object->room.address, room.size);
    return SM_OK;
}

/* An object that was stripped before the link has left its share, and no map. */
static sm_status check_all_maps_came(const sm_object *object, const builder *built, sm_error *err)
{
    sm_bytes room = sm_object_room(object);
    uint64_t expected = blobs_in_shares(room), found = built->compilation.listed.blobs.count;
    /* An earlier run has made this check, and has written over the shares. */
    bool is_checked =
        !sm_room_is_empty(room) || !memcmp(room.data, SM_ROOM_BEGUN, SM_ROOM_BEGUN_SIZE);
    if (is_checked || found == expected)
        return SM_OK;
    if (found > expected)
        return SM_FAIL(err, SM_ERR_MALFORMED, 0,
                       "the linker dropped some objects' room; run smprep --compact again after "
                       "ld -r");
    return SM_FAIL(err, SM_ERR_NO_MAP, 0,
                   "%" PRIu64 " of its objects' %" PRIu64 " maps are missing, as when an object or "
                   "archive is stripped of debug data" RELINK,
                   expected - found, expected);
}

static sm_status sum_up(const reporter *told, sm_error *err)
{
    if (!told->errors)
        return SM_OK;
    return SM_FAIL(err, SM_ERR_MALFORMED, 0, "not indexed, for %zu error%s%s", told->errors,
                   told->errors == 1 ? "" : "s",
                   told->needs_class ? "; for an index, say what records are with "
                                       "--statepoints-by-shape, --statepoint-ids or --other-ids"
                                     : "");
}

static sm_status build_and_fill(job *work, const sm_object *object, sm_error *err)
{
    reporter told = {.work = work, .object = object};
    sm_checker checker = sm_checker_for(object, report_finding, &told);
    /* The options settle the first, and a sync refuses the others if it has no handler. */
    checker.has_custom_id = checker.has_narrow = checker.has_object = true;
    builder built;
    sm_status status = build_index(&built, object, work->options, &checker.observer,
                                   object->room.size - sizeof(sm_prebuilt), err);
    if (status == SM_OK)
        status = sm_check_unrecorded_calls(&checker, &built.file, &built.compilation.listed, err);
    if (status == SM_OK)
        status = sum_up(&told, err);
    if (status == SM_OK)
        status = check_all_maps_came(object, &built, err);
    if (status == SM_OK && !built.compilation.safepoints.part_count)
        status = add_empty_table(&built, err);
    if (status == SM_OK)
        status = fill_room(work, object, &built, err);
    builder_fini(&built);
    free(told.symbols.items);
    return status;
}

/* Without its map, a file can only be left as it is. */
static sm_status check_stripped(const job *work, sm_object *object, sm_error *err)
{
    SM_TRY(sm_object_read_index(object, err));
    const sm_prebuilt *index = sm_object_prebuilt(object);
    if (!index)
        return SM_FAIL(err, SM_ERR_NO_MAP, 0, "its map was stripped before it was indexed" RELINK);
    if (index->options_hash != hash_of_reading(work->options))
        return SM_FAIL(err, SM_ERR_NO_MAP, 0,
                       "it was indexed with other options, and its map is stripped" RELINK);
    return SM_OK;
}

static sm_status index_object(job *work, sm_object *object, sm_error *err)
{
    SM_TRY(sm_object_require_code(object, err));
    if (object->info.is_relocatable)
        return SM_FAIL(err, SM_ERR_UNSUPPORTED, 0,
                       "this is an object; give objects to --compact, and the linked file to "
                       "--index");
    if (object->has_plain_map)
        return SM_FAIL(err, SM_ERR_UNSUPPORTED, 0, "%s",
                       object->room.is_present
                           ? SM_MIXED_LINK
                           : "it has no room for an index; run smprep --compact on its objects, "
                             "and link it again");
    if (!object->room.is_present && !object->is_compacted)
        return SM_FAIL(err, SM_ERR_NO_MAP, 0, "there is no stack map; " SM_NO_MAP_CAUSES);
    /* It moves code and leaves the map, which is no longer in memory, as it was. */
    if (sm_object_find_section(object, ".note.bolt_info") ||
        sm_object_find_section(object, ".bolt.org.eh_frame"))
        return SM_FAIL(err, SM_ERR_CONFLICT, 0, "BOLT has moved its code; " SM_MOVED_CODE_REMEDY);
    /* patchelf may have moved the note. */
    const sm_section *room = sm_object_find_section(object, SM_ROOM_SECTION);
    if (room && object->room.note && room->size == object->room.size)
        object->room.address = room->address;
    if (!sm_object_arch(object) || sm_object_room(object).size < COMMON_SHARE_SIZE)
        return SM_FAIL(err, SM_ERR_MALFORMED, 0,
                       "a sync would not find its index; keep " SM_ROOM_NOTE_SECTION
                       " in a PT_NOTE segment and " SM_ROOM_SECTION " in a loaded one, and run "
                       "smprep --compact again after ld -r");
    if (!object->maps.count)
        return check_stripped(work, object, err);
    if (!sm_object_arch(object)->call_pushes && work->options->flags & SM_INDEX_TRUST_STACK_SIZES)
        return SM_FAIL(err, SM_ERR_UNSUPPORTED, 0,
                       "--trust-stack-sizes is only for x86-64; give the functions uwtable");
    return build_and_fill(work, object, err);
}

sm_status index_file(job *work, sm_error *err)
{
    sm_bytes bytes = {work->data, work->size};
    if (sm_identify(bytes) != SM_FILE_ELF)
        return SM_FAIL(
            err, SM_ERR_UNSUPPORTED, 0, "%s",
            sm_identify(bytes) == SM_FILE_PE
                ? "a PE file can have no prebuilt index; a sync reads its map"
                : "not a linked ELF program or shared object; give archives and objects to "
                  "--compact");
    sm_object *object;
    SM_TRY(sm_object_create(sm_read_elf, bytes, &object, err));
    sm_status status = index_object(work, object, err);
    sm_object_destroy(object);
    return status;
}
