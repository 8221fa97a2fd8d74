#ifndef SM_BASE_HASH_H
#define SM_BASE_HASH_H

#include "base/reader.h"

static inline uint64_t sm_hash_word(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

/* Tells apart contents that differ by accident. It does not resist an adversary. */
static inline uint64_t sm_hash_bytes(uint64_t hash, const void *data, size_t size)
{
    const uint8_t *bytes = data;
    size_t at = 0;
    for (; size - at >= 8; at += 8)
        hash = sm_hash_word(hash, sm_load(bytes + at, 8, false));
    uint64_t tail = 0;
    for (; at < size; at++)
        tail = tail << 8 | bytes[at];
    hash = sm_hash_word(hash, tail);
    return sm_hash_word(hash, size);
}

#define SM_FNV_START UINT64_C(0xcbf29ce484222325)

/* For stored formats. The hashes above may change. */
static inline uint64_t sm_fnv_1a(uint64_t hash, const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ bytes[i]) * UINT64_C(0x100000001b3);
    return hash;
}

#endif
