/*
 * A set of keys at little more than a byte each, with no pointer in it. Each key is the LEB128
 * distance from the one before. Checkpoints come first, and let a search skip most of them.
 */
#ifndef SM_TABLE_KEY_SET_H
#define SM_TABLE_KEY_SET_H

#include "base/reader.h"

typedef struct sm_key_set {
    const uint8_t *bytes; /* Aligned to 4. */
    size_t size;
    size_t count;
} sm_key_set;

/* Writes the set of these rising keys, unless `out` is NULL, and returns its size. */
size_t sm_key_set_write(const uint32_t *keys, size_t count, uint8_t *out);

/* Whether any key lies in (low, high], as the return addresses of a function do. */
bool sm_key_set_meets(sm_key_set set, uint64_t low, uint64_t high);

/* Goes through the keys in order. */
typedef struct sm_key_iterator {
    sm_reader in;
    uint64_t key;
} sm_key_iterator;

sm_key_iterator sm_keys_of(sm_key_set set);
bool sm_next_key(sm_key_iterator *keys);

/* Whether the bytes are what sm_key_set_write() gives for some keys. */
bool sm_key_set_is_whole(sm_key_set set);

#endif
