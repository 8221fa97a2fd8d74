/*
 * Little-endian bytes that are being written. Running out of memory sets a flag that stays set, so
 * an encoder can write all its fields and check once. A zeroed one is empty; free(items) ends it.
 */
#ifndef SM_BASE_OUTPUT_H
#define SM_BASE_OUTPUT_H

#include "base/error.h"
#include "base/memory.h"
#include "base/reader.h"
#include "base/vector.h"

#define SM_LONGEST_LEB 10

typedef struct sm_output {
    uint8_t *items;
    size_t count, capacity;
    bool is_out_of_memory;
} sm_output;

SM_INLINE bool sm_output_reserve(sm_output *out, size_t size)
{
    out->is_out_of_memory = out->is_out_of_memory || !SM_RESERVE(out, size);
    return !out->is_out_of_memory;
}

static inline sm_status sm_output_status(const sm_output *out, sm_error *err)
{
    return out->is_out_of_memory ? SM_OUT_OF_MEMORY(err) : SM_OK;
}

static inline sm_bytes sm_output_bytes(const sm_output *out)
{
    return (sm_bytes){out->items, out->count};
}

/* With no `bytes`, it writes zeros. */
static inline void sm_put_bytes(sm_output *out, const void *bytes, size_t size)
{
    if (!size || !sm_output_reserve(out, size))
        return;
    if (bytes)
        memcpy(out->items + out->count, bytes, size);
    else /* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): room was just reserved. */
        memset(out->items + out->count, 0, size);
    out->count += size;
}

static inline void sm_put_padding(sm_output *out, size_t alignment)
{
    sm_put_bytes(out, NULL, sm_align_up(out->count, alignment) - out->count);
}

SM_INLINE void sm_put(sm_output *out, size_t width, uint64_t value)
{
    if (!sm_output_reserve(out, width))
        return;
    sm_store(out->items + out->count, width, false, value);
    out->count += width;
}

SM_INLINE void sm_put_uleb(sm_output *out, uint64_t value)
{
    if (sm_output_reserve(out, SM_LONGEST_LEB))
        out->count += sm_write_uleb(value, out->items + out->count);
}

static inline void sm_put_sleb(sm_output *out, int64_t value)
{
    for (; value < -0x40 || value >= 0x40; value >>= 7)
        sm_put(out, 1, (uint64_t)value | 0x80);
    sm_put(out, 1, (uint64_t)value & 0x7f);
}

#endif
