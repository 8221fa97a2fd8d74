#include "object/prepare.h"

#include "object/identify.h"
#include "object/room.h"

#include <elf.h>
#include <stackmap/prepare.h>

#define WANTED_FLAGS (SHF_WRITE | SM_SHF_GNU_RETAIN)
#define FLAGS_IN_HEADER 8

sm_status sm_open_relocatable(sm_bytes *bytes, sm_elf *elf, sm_error *err)
{
    sm_file_type type = sm_identify(*bytes);
    if (type == SM_FILE_BITCODE)
        return SM_FAIL(
            err, SM_ERR_UNSUPPORTED, 0,
            "this is LLVM bitcode, which has no stack map yet; with LTO, make an object of it "
            "with ld.lld -r, or keep the map by module-level assembly");
    if (type == SM_FILE_ARCHIVE || type == SM_FILE_THIN_ARCHIVE)
        return SM_FAIL(err, SM_ERR_UNSUPPORTED, 0,
                       "this is an archive; prepare the objects before they are archived");
    if (type == SM_FILE_COFF || type == SM_FILE_BIG_COFF)
        return SM_FAIL(
            err, SM_ERR_UNSUPPORTED, 0,
            "this is a COFF object, which can have no prebuilt index, and grows as it is "
            "prepared; run smprep on it with no option");
    SM_TRY(sm_elf_open(elf, (sm_memory){sm_bytes_read, bytes}, bytes->size, err));
    if (elf->type != ET_REL)
        return SM_FAIL(err, SM_ERR_UNSUPPORTED, 0,
                       "this file is linked already; prepare the objects before linking");
    return SM_OK;
}

/* Counts the map sections, and those that lack the flags. Sets them if `out` is given. */
static sm_status flag_sections(const sm_elf *elf, uint8_t *out, size_t *maps, size_t *unflagged,
                               sm_error *err)
{
    *maps = *unflagged = 0;
    for (uint32_t index = 0;;) {
        sm_elf_section section;
        SM_TRY(sm_elf_next_named(elf, SM_ELF_MAP_SECTION, &index, &section, err));
        if (index == 0)
            return SM_OK;
        if (sm_is_map_stand_in(elf, section.offset, section.size))
            continue;
        ++*maps;
        *unflagged += (section.flags & WANTED_FLAGS) != WANTED_FLAGS;
        if (out)
            sm_store(out + section.header_offset + FLAGS_IN_HEADER, elf->word, elf->big_endian,
                     section.flags | WANTED_FLAGS);
    }
}

sm_status sm_prepare_object(void *object, size_t size, bool *changed, sm_error *err)
{
    if (changed)
        *changed = false;
    sm_bytes bytes = {object, size};
    sm_elf elf;
    size_t maps, unflagged;
    SM_TRY(sm_open_relocatable(&bytes, &elf, err));
    SM_TRY(flag_sections(&elf, NULL, &maps, &unflagged, err));

    bool needs_abi = maps && elf.os_abi != sm_abi_that_retains(elf.os_abi);
    if (needs_abi)
        ((uint8_t *)object)[EI_OSABI] = sm_abi_that_retains(elf.os_abi);
    if (changed)
        *changed = needs_abi || unflagged;
    return unflagged ? flag_sections(&elf, object, &maps, &unflagged, err) : SM_OK;
}
