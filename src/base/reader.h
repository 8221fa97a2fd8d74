/*
 * The one bounded reader through which input bytes are decoded.
 *
 * A read past the end gives 0 and sets `overrun`, which stays set. A decoder can so read a group
 * of fields and check once.
 */
#ifndef SM_BASE_READER_H
#define SM_BASE_READER_H

#include "base/common.h"

#include <string.h>

#define SM_HOST_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

typedef struct sm_reader {
    const uint8_t *data;
    size_t size;
    size_t offset;
    bool big_endian;
    bool overrun;
} sm_reader;

/* Decodes a field of 1, 2, 4 or 8 bytes that is already known to be in bounds. */
SM_INLINE uint64_t sm_load(const uint8_t *at, size_t width, bool big_endian)
{
    bool swap = big_endian != SM_HOST_BIG_ENDIAN;
    if (width == 2) {
        uint16_t value;
        memcpy(&value, at, sizeof value);
        return swap ? __builtin_bswap16(value) : value;
    }
    if (width == 4) {
        uint32_t value;
        memcpy(&value, at, sizeof value);
        return swap ? __builtin_bswap32(value) : value;
    }
    if (width == 8) {
        uint64_t value;
        memcpy(&value, at, sizeof value);
        return swap ? __builtin_bswap64(value) : value;
    }
    return *at;
}

static inline void sm_store(uint8_t *at, size_t width, bool big_endian, uint64_t value)
{
    for (size_t i = 0; i < width; i++)
        at[big_endian ? width - 1 - i : i] = (uint8_t)(value >> (8 * i));
}

static inline int64_t sm_sign_extend(uint64_t value, size_t width)
{
    unsigned unused = 64 - 8 * (unsigned)width;
    return (int64_t)(value << unused) >> unused;
}

static inline sm_reader sm_reader_at(const void *data, size_t size, uint64_t offset,
                                     bool big_endian)
{
    return (sm_reader){data, size, (size_t)sm_min(offset, size), big_endian, offset > size};
}

static inline size_t sm_reader_left(const sm_reader *in)
{
    return in->size - in->offset;
}

/* Consumes `length` bytes. Returns them, or NULL if there are not so many. */
SM_INLINE const uint8_t *sm_read_bytes(sm_reader *in, uint64_t length)
{
    if (SM_UNLIKELY(length > sm_reader_left(in))) {
        in->offset = in->size;
        in->overrun = true;
        return NULL;
    }
    const uint8_t *bytes = in->data + in->offset;
    in->offset += (size_t)length;
    return bytes;
}

SM_INLINE uint64_t sm_read(sm_reader *in, size_t width)
{
    const uint8_t *bytes = sm_read_bytes(in, width);
    return bytes ? sm_load(bytes, width, in->big_endian) : 0;
}

SM_INLINE int64_t sm_read_signed(sm_reader *in, size_t width)
{
    return sm_sign_extend(sm_read(in, width), width);
}

/* LEB128. A number too long for 64 bits counts as an overrun. */
static inline uint64_t sm_read_leb(sm_reader *in, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64;) {
        uint64_t byte = sm_read(in, 1);
        value |= (byte & 0x7f) << shift;
        shift += 7;
        if (!(byte & 0x80))
            return is_signed && (byte & 0x40) && shift < 64 ? value | UINT64_MAX << shift : value;
    }
    in->overrun = true;
    return 0;
}

SM_INLINE uint64_t sm_read_uleb(sm_reader *in)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): only an empty reader has no data. */
    if (SM_LIKELY(in->offset < in->size && in->data[in->offset] < 0x80))
        return in->data[in->offset++];
    return sm_read_leb(in, false);
}

static inline int64_t sm_read_sleb(sm_reader *in)
{
    return (int64_t)sm_read_leb(in, true);
}

/* Returns how many bytes it takes. `out` may be NULL. */
static inline size_t sm_write_uleb(uint64_t value, uint8_t *out)
{
    size_t size = 0;
    do {
        if (out)
            out[size] = (uint8_t)((value & 0x7f) | (value > 0x7f ? 0x80 : 0));
        size++;
        value >>= 7;
    } while (value);
    return size;
}

/* A NUL-terminated string, or "" after an overrun. */
static inline const char *sm_read_string(sm_reader *in)
{
    size_t left = sm_reader_left(in);
    size_t length = left ? strnlen((const char *)in->data + in->offset, left) : 0;
    const uint8_t *bytes = sm_read_bytes(in, (uint64_t)length + 1);
    return bytes ? (const char *)bytes : "";
}

#endif
