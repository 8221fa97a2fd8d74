/* Reads a target's descriptors (format/descriptor.h), its marks and its fibers. Any may be damaged.
 */
#include "arch/relays.h"
#include "target/target.h"

#define MOST_FIBERS (1 << 26)
#define MOST_RELAY_BYTES (1 << 24)

sm_status sm_target_read_descriptor(sm_target *target, const sm_target_file *file, sm_error *err)
{
    const sm_section *section = file->problem.status || file->code_start == file->code_end
                                    ? NULL
                                    : sm_object_find_section(file->object, SM_DESCRIPTOR_SECTION);
    sm_descriptor found = {0};
    uint64_t address = section ? file->bias + section->address : 0;
    /* A core lacks the page if the process never wrote to it. */
    if (!section || !sm_memory_read(&target->memory, address, &found, SM_DESCRIPTOR_1_SIZE) ||
        memcmp(found.magic, SM_DESCRIPTOR_MAGIC, sizeof found.magic) != 0)
        return SM_OK;
    sm_error problem = {0};
    if (found.version < 1 || found.version > SM_DESCRIPTOR_VERSION)
        sm_error_set(&problem, SM_ERR_UNSUPPORTED, 0,
                     "%s: its list of added code has version %u, which needs a newer "
                     "libstackmap-inspect",
                     file->path, found.version);
    else if (found.version > 1 &&
             !sm_memory_read(&target->memory, address, &found,
                             found.version == 2 ? SM_DESCRIPTOR_2_SIZE : sizeof found))
        sm_error_set(&problem, SM_ERR_IO, address, "%s: its descriptor is cut off", file->path);
    if (problem.status)
        return sm_target_note_problem(target, &problem, err);
    /* Other code would be taken for relays. */
    if ((uint64_t)found.relay_count * found.relay_size > MOST_RELAY_BYTES) {
        found.relay_count = 0;
        sm_error_set(&problem, SM_ERR_MALFORMED, address, "%s: its table of marks is damaged",
                     file->path);
        SM_TRY(sm_target_note_problem(target, &problem, err));
    }
    if (found.flags & SM_DESCRIPTOR_TRUSTS_STACK_SIZES)
        target->flags |= SM_INDEX_TRUST_STACK_SIZES;
    return SM_APPEND(&target->descriptors, found) ? SM_OK : SM_OUT_OF_MEMORY(err);
}

void sm_target_see_through_mark(sm_target *target, uint64_t *address)
{
    for (size_t i = 0; i < target->descriptors.count; i++) {
        const sm_descriptor *from = &target->descriptors.items[i];
        uint64_t offset = *address - from->relay_code, found;
        if (offset < (uint64_t)from->relay_count * from->relay_size &&
            sm_memory_read(&target->memory,
                           from->relay_targets + offset / from->relay_size * SM_RELAY_STATE_SIZE,
                           &found, sizeof found))
            *address = found;
    }
}

/* Brent's method: a loop returns to a landmark that moves at every power of two. */
bool sm_target_read_item(sm_target *target, sm_described_list *list, void *item, size_t size)
{
    if (list->next == list->landmark || !sm_memory_read(&target->memory, list->next, item, size))
        return false;
    list->count++;
    list->landmark = list->count & (list->count - 1) ? list->landmark : list->next;
    memcpy(&list->next, item, sizeof list->next);
    return true;
}

static sm_status list_world(sm_target *target, uint64_t first_fiber, size_t *seen, sm_error *err)
{
    for (sm_described_list fibers = {.next = first_fiber}; fibers.next;) {
        uint64_t address = fibers.next;
        sm_described_fiber fiber;
        if (++*seen > MOST_FIBERS)
            return SM_FAIL(err, SM_ERR_LIMIT, 0, "it has over %d fibers", MOST_FIBERS);
        if (!sm_target_read_item(target, &fibers, &fiber, sizeof fiber))
            return SM_DAMAGED_LIST(err, "fibers", address, "a fiber");
        sm_target_fiber parked = {address - SM_WORD, fiber.data, fiber.context};
        if (fiber.context && !SM_APPEND(&target->fibers, parked))
            return SM_OUT_OF_MEMORY(err);
    }
    return SM_OK;
}

static sm_status list_worlds(sm_target *target, uint64_t first_world, sm_error *err)
{
    size_t seen = 0;
    for (sm_described_list worlds = {.next = first_world}; worlds.next;) {
        sm_described_world world;
        if (!sm_target_read_item(target, &worlds, &world, sizeof world))
            return SM_DAMAGED_LIST(err, "fibers", worlds.next, "a world");
        uint32_t flag;
        target->is_stopping |=
            sm_memory_read(&target->memory, world.stop_flag, &flag, sizeof flag) && flag;
        SM_TRY(list_world(target, world.first_fiber, &seen, err));
    }
    return SM_OK;
}

sm_status sm_target_list_fibers(sm_target *target, const sm_descriptor *descriptor, sm_error *err)
{
    sm_error problem;
    return list_worlds(target, descriptor->first_world, &problem) == SM_OK
               ? SM_OK
               : sm_target_note_problem(target, &problem, err);
}

/* The process lists the newest first. */
const sm_target_fiber *sm_target_get_fiber(const sm_target *target, size_t index)
{
    size_t count = target->fibers.count;
    return index < count ? &target->fibers.items[count - 1 - index] : NULL;
}
