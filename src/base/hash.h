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
    sm_reader in = sm_reader_at(data, size, 0, false);
    while (sm_reader_left(&in) >= 8)
        hash = sm_hash_word(hash, sm_read(&in, 8));
    while (sm_reader_left(&in))
        hash = sm_hash_word(hash, sm_read(&in, 1));
    return sm_hash_word(hash, size);
}

#endif
