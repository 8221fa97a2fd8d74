/*
 * glibc from 2.35, whose _dl_find_object takes no lock. A fingerprint is an object's extent and
 * its unwind index.
 */
#include "base/hash.h"
#include "os/linux/libc.h"

#include <dlfcn.h>

bool sm_find_mapping(uint64_t address, sm_span *found)
{
    struct dl_find_object object;
    if (_dl_find_object(sm_pointer(address), &object) != 0)
        return false;
    /* If the program's segments have gaps between them, glibc gives just the one. */
    const struct link_map *map = object.dlfo_link_map;
    uint64_t start = map->l_name[0] ? (uintptr_t)object.dlfo_map_start : map->l_addr;
    *found = (sm_span){start, (uintptr_t)object.dlfo_map_end - start};
    return true;
}

/* A zeroed one if no object is there. */
static sm_fingerprint fingerprint_at(uint64_t address)
{
    struct dl_find_object object;
    if (_dl_find_object(sm_pointer(address), &object) != 0)
        return (sm_fingerprint){0};
    return (sm_fingerprint){
        (uintptr_t)object.dlfo_map_end,
        sm_hash_word((uintptr_t)object.dlfo_map_start << 16, (uintptr_t)object.dlfo_eh_frame),
        {0}};
}

bool sm_is_still_loaded(sm_fingerprint fingerprint, uint64_t address)
{
    sm_fingerprint now = fingerprint.place ? fingerprint_at(address) : fingerprint;
    return now.place == fingerprint.place && now.value == fingerprint.value &&
           sm_witness_holds(fingerprint.witness);
}

/* dl_iterate_phdr shows an object before it is relocated, and _dl_find_object only after. */
void sm_libc_describe(const sm_image *image, sm_loaded_object *object)
{
    object->fingerprint = fingerprint_at(image->code_start);
    object->is_ready = object->fingerprint.place;
}

bool sm_libc_notices_closing(void)
{
    return true;
}

bool sm_libc_is_relocating(const sm_image *image, sm_bytes map)
{
    (void)image, (void)map;
    return false;
}

uint64_t sm_libc_header_of(const struct link_map *object)
{
    struct dl_find_object found;
    return _dl_find_object(object->l_ld, &found) == 0 ? (uintptr_t)found.dlfo_map_start : 0;
}
