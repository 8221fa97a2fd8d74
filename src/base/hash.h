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

/*
 * For large parts of stored formats. Four lanes take the words in turn, so that it runs as fast as
 * memory. A change to any one word changes the result.
 */
static inline uint64_t sm_lane_checksum(const uint8_t *bytes, size_t size)
{
    uint64_t lanes[4] = {1, 2, 3, 4};
    size_t at = 0;
    for (; size - at >= sizeof lanes; at += sizeof lanes) {
#pragma GCC unroll 4
        for (size_t i = 0; i < SM_COUNT(lanes); i++) {
            uint64_t mixed =
                (lanes[i] ^ sm_load(bytes + at + 8 * i, 8, false)) * UINT64_C(0x9e3779b97f4a7c15);
            lanes[i] = mixed << 32 | mixed >> 32;
        }
    }
    uint64_t sum = lanes[0] + 3 * lanes[1] + 5 * lanes[2] + 7 * lanes[3];
    return sm_fnv_1a(sum, bytes + at, size - at);
}

#endif
