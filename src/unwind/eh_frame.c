#include "unwind/eh_frame.h"

uint64_t sm_read_encoded(sm_reader *in, unsigned encoding, uint64_t address)
{
    uint64_t field = address + in->offset;
    bool is_signed = encoding & 8;
    unsigned format = encoding & 7;
    unsigned relation = encoding & 0xf0;
    if (format > 4 || (relation != SM_PE_ABSOLUTE && relation != SM_PE_PC_RELATIVE)) {
        in->overrun = true;
        return 0;
    }

    size_t width = format == 0 ? 8 : (size_t)1 << (format - 1);
    uint64_t value = format == 1 ? sm_read_leb(in, is_signed)
                     : is_signed ? (uint64_t)sm_read_signed(in, width)
                                 : sm_read(in, width);
    /* Zero stays zero: it marks an entry whose function the linker discarded. */
    return value && relation == SM_PE_PC_RELATIVE ? field + value : value;
}

/* A reader over the entry at `offset`, placed after its length. */
static sm_reader open_entry(sm_unwind_bytes section, uint64_t offset)
{
    sm_reader in = sm_reader_at(section.data, section.size, offset, false);
    uint64_t length = sm_read(&in, 4);
    if (length == UINT32_MAX)
        length = sm_read(&in, 8);
    if (length > sm_reader_left(&in))
        in.overrun = true;
    else
        in.size = in.offset + (size_t)length;
    return in;
}

static bool read_augmentation(sm_reader *in, const char *letters, sm_fde *fde)
{
    fde->has_augmentation_data = *letters == 'z';
    if (!fde->has_augmentation_data)
        return *letters == '\0';

    uint64_t length = sm_read_uleb(in);
    sm_reader data = *in;
    sm_read_bytes(in, length);
    data.size = in->offset;
    for (letters++; *letters; letters++) {
        switch (*letters) {
        case 'R':
            fde->pointer_encoding = (uint8_t)sm_read(&data, 1);
            break;
        case 'P':
            fde->personality_encoding = (uint8_t)sm_read(&data, 1);
            fde->personality = data.offset;
            sm_read_encoded(&data, fde->personality_encoding & 0x0f, 0);
            break;
        case 'L':
            fde->call_sites_encoding = (uint8_t)sm_read(&data, 1);
            break;
        case 'S':
            fde->signal_frame = true;
            break;
        case 'B': /* AArch64: the signing key, and a tagged frame. */
        case 'G':
            break;
        default:
            return false;
        }
    }
    return !data.overrun;
}

static sm_status parse_cie(uint64_t offset, sm_fde *fde, sm_error *err)
{
    uint64_t address = fde->section.address + offset;
    sm_reader in = open_entry(fde->section, offset);
    if (sm_read(&in, 4) != 0 || in.overrun)
        return SM_BAD_UNWIND(err, address, "no CIE where an FDE points");
    uint64_t version = sm_read(&in, 1);
    if (version != 1 && version != 3 && version != 4)
        return SM_BAD_UNWIND(err, address, "unknown CIE version %" PRIu64, version);

    const char *letters = sm_read_string(&in);
    /* Version 4 adds the sizes of an address and of a segment selector. */
    if (version == 4 && sm_read(&in, 2) != sizeof(uint64_t))
        return SM_BAD_UNWIND(err, address, "a CIE is not for flat 64-bit addresses");
    fde->code_alignment = sm_read_uleb(&in);
    fde->data_alignment = sm_read_sleb(&in);
    fde->ra_register = version == 1 ? sm_read(&in, 1) : sm_read_uleb(&in);
    if (!read_augmentation(&in, letters, fde) || in.overrun)
        return SM_BAD_UNWIND(err, address, "a CIE is truncated or has an unknown augmentation");
    fde->initial_program = in.offset;
    fde->initial_program_end = in.size;
    return SM_OK;
}

sm_status sm_fde_parse(sm_unwind_bytes section, uint64_t offset, sm_fde *fde, sm_error *err)
{
    uint64_t address = section.address + offset;
    *fde = (sm_fde){.section = section, .offset = (size_t)offset};
    sm_reader in = open_entry(section, offset);
    uint64_t pointer_at = in.offset;
    int64_t back = sm_read_signed(&in, 4);
    if (in.overrun || back == 0)
        return SM_BAD_UNWIND(err, address, "an FDE is missing or truncated");
    SM_TRY(parse_cie(pointer_at - (uint64_t)back, fde, err));

    uint64_t start = sm_read_encoded(&in, fde->pointer_encoding, section.address);
    uint64_t length = sm_read_encoded(&in, fde->pointer_encoding & 0x0f, 0);
    uint64_t augmentation_size = fde->has_augmentation_data ? sm_read_uleb(&in) : 0;
    fde->call_sites = augmentation_size ? in.offset : 0;
    sm_read_bytes(&in, augmentation_size);
    if (in.overrun || length > UINT64_MAX - start)
        return SM_BAD_UNWIND(err, address, "an FDE is truncated or has an unknown encoding");
    fde->start = start;
    fde->end = start ? start + length : 0;
    fde->program = in.offset;
    fde->program_end = in.size;
    return SM_OK;
}

sm_status sm_fde_next(sm_unwind_bytes section, size_t *offset, sm_fde *fde, sm_error *err)
{
    while (*offset < section.size) {
        size_t at = *offset;
        sm_reader in = open_entry(section, at);
        if (in.overrun)
            return SM_BAD_UNWIND(err, section.address + at, "an entry runs past the section");
        *offset = in.size;
        /* A CIE or a terminator reads as 0. */
        if (sm_read(&in, 4) == 0)
            continue;
        SM_TRY(sm_fde_parse(section, at, fde, err));
        if (fde->start < fde->end)
            return SM_OK;
    }
    *fde = (sm_fde){0};
    return SM_OK;
}

static sm_reader open_trusted_entry(const uint8_t *entry)
{
    return open_entry((sm_unwind_bytes){entry, PTRDIFF_MAX, (uintptr_t)entry}, 0);
}

sm_status sm_fde_parse_at(const void *entry, sm_fde *fde, sm_error *err)
{
    const uint8_t *own = entry;
    sm_reader in = open_trusted_entry(own);
    const uint8_t *pointer = own + in.offset;
    const uint8_t *cie = pointer - sm_read_signed(&in, 4);
    const uint8_t *first = cie < own ? cie : own;
    size_t size = (size_t)sm_max((uint64_t)(own - first) + in.size,
                                 (uint64_t)(cie - first) + open_trusted_entry(cie).size);
    return sm_fde_parse((sm_unwind_bytes){first, size, (uintptr_t)first}, (size_t)(own - first),
                        fde, err);
}
