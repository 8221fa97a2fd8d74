/*
 * Such a glibc cannot say what is loaded without its lock. A fingerprint is then a hash of a few
 * bytes that tell the object from others. Only a frame in the object's range leads to reading that,
 * so it can fault only if the runtime has run new code there, with no sync since dlclose.
 */
#include "base/hash.h"
#include "os/linux/libc.h"

#define HASHED_BYTES 28

static uint64_t hash_at(uint64_t place)
{
    return sm_hash_bytes(0, sm_pointer(place), HASHED_BYTES);
}

bool sm_find_mapping(uint64_t address, sm_span *found)
{
    (void)address, (void)found;
    return false;
}

bool sm_is_still_loaded(sm_fingerprint fingerprint, uint64_t address)
{
    (void)address;
    return !fingerprint.place || hash_at(fingerprint.place) == fingerprint.value;
}

void sm_libc_describe(const sm_image *image, sm_loaded_object *object)
{
    /* The build ID is surer. Program headers are the last resort, and always longer than this. */
    uint64_t place =
        image->build_id.size >= 16 ? (uintptr_t)image->build_id.data + 16 - HASHED_BYTES
        : image->eh_frame_hdr.size >= HASHED_BYTES ? image->eh_frame_hdr.address
                                                   : (uintptr_t)image->info->dlpi_phdr + 24;
    object->fingerprint = (sm_fingerprint){place, hash_at(place), {0}};
    object->lends_maps = false;
}

/* Another thread's dlopen shows an object early. Until then its words hold 0, or their addend. */
bool sm_libc_notices_closing(void)
{
    return false;
}

bool sm_libc_is_relocating(const sm_image *image, sm_bytes map)
{
    size_t count;
    const Elf64_Rela *relocations = sm_image_relocations(image, &count);
    uint64_t bias = image->info->dlpi_addr;
    for (size_t i = 0; i < count; i++) {
        uint64_t offset = bias + relocations[i].r_offset - (uintptr_t)map.data;
        if (!sm_fits(offset, SM_WORD, map.size))
            continue;
        uint64_t word = sm_load(map.data + offset, SM_WORD, SM_HOST_BIG_ENDIAN);
        if (ELF64_R_SYM(relocations[i].r_info)
                ? !word ||
                      (word < bias && sm_image_own_definition(image, (uintptr_t)map.data + offset,
                                                              &(size_t){i}) == bias + word)
                : word != bias + (uint64_t)relocations[i].r_addend)
            return true;
    }
    return false;
}

uint64_t sm_libc_header_of(const struct link_map *object)
{
    return object->l_addr;
}
