/* Reads a function's table of call sites, which LLVM writes alike for every personality routine. */
#include "unwind/format.h"

static uint64_t read_pointer(const sm_fde *fde, size_t offset, unsigned encoding)
{
    sm_reader in = sm_reader_at(fde->section.data, fde->section.size, offset, false);
    uint64_t value =
        sm_read_encoded(&in, encoding & ~(unsigned)SM_PE_INDIRECT, fde->section.address);
    if (!offset || in.overrun)
        return 0;
    return value && encoding & SM_PE_INDIRECT ? sm_load(sm_pointer(value), SM_WORD, false) : value;
}

bool sm_fde_may_catch(const sm_unwind_entry *entry, sm_code_address call,
                      bool (*is_usual)(uint64_t personality))
{
    const sm_fde *fde = &entry->fde;
    if (!fde->personality)
        return false;
    uint64_t table = read_pointer(fde, fde->call_sites, fde->call_sites_encoding);
    if (!table)
        return true;

    sm_reader in = sm_reader_at(sm_pointer(table), PTRDIFF_MAX, 0, false);
    unsigned encoding = (unsigned)sm_read(&in, 1);
    if (encoding != SM_PE_OMITTED) /* What landing pads count from. */
        sm_read_encoded(&in, encoding, table);
    if (sm_read(&in, 1) != SM_PE_OMITTED) /* Where the types are. */
        sm_read_uleb(&in);
    encoding = (unsigned)sm_read(&in, 1);
    uint64_t size = sm_read_uleb(&in);
    for (uint64_t end = in.offset + size; in.offset < end && !in.overrun;) {
        uint64_t start = fde->start + sm_read_encoded(&in, encoding, table);
        uint64_t length = sm_read_encoded(&in, encoding, table);
        bool has_landing_pad = sm_read_encoded(&in, encoding, table);
        bool has_action = sm_read_uleb(&in);
        if (!in.overrun && call.value - start < length)
            return has_landing_pad &&
                   (has_action ||
                    !is_usual(read_pointer(fde, fde->personality, fde->personality_encoding)));
    }
    return true;
}
