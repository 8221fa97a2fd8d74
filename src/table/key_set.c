#include "table/key_set.h"

#include "base/vector.h"

#define CHECKPOINT_EVERY 128

typedef struct checkpoint {
    uint32_t previous; /* The key from which the distance at `offset` counts. */
    uint32_t offset;
} checkpoint;

static size_t checkpoints_for(size_t count)
{
    return (count + CHECKPOINT_EVERY - 1) / CHECKPOINT_EVERY;
}

size_t sm_key_set_write(const uint32_t *keys, size_t count, uint8_t *out)
{
    size_t size = checkpoints_for(count) * sizeof(checkpoint);
    for (size_t i = 0; i < count; i++) {
        uint32_t previous = i ? keys[i - 1] : 0;
        if (out && i % CHECKPOINT_EVERY == 0)
            ((checkpoint *)out)[i / CHECKPOINT_EVERY] = (checkpoint){previous, (uint32_t)size};
        size += sm_write_uleb(keys[i] - previous, out ? out + size : NULL);
    }
    return size;
}

static int after_checkpoint(const void *key, const void *point)
{
    return *(const uint64_t *)key >= ((const checkpoint *)point)->previous ? 1 : -1;
}

bool sm_key_set_meets(sm_key_set set, uint64_t low, uint64_t high)
{
    const checkpoint *points = (const checkpoint *)set.bytes;
    size_t passed =
        sm_lower_bound(&low, points, checkpoints_for(set.count), sizeof *points, after_checkpoint);
    if (passed == 0)
        return false;

    sm_key_iterator keys = {sm_reader_at(set.bytes, set.size, points[passed - 1].offset, false),
                            points[passed - 1].previous};
    while (sm_next_key(&keys)) {
        if (keys.key > low)
            return keys.key <= high;
    }
    return false;
}

sm_key_iterator sm_keys_of(sm_key_set set)
{
    size_t first = checkpoints_for(set.count) * sizeof(checkpoint);
    return (sm_key_iterator){sm_reader_at(set.bytes, set.size, first, false), 0};
}

bool sm_next_key(sm_key_iterator *keys)
{
    keys->key += sm_read_uleb(&keys->in);
    return !keys->in.overrun;
}

bool sm_key_set_is_whole(sm_key_set set)
{
    sm_key_iterator keys = sm_keys_of(set);
    for (size_t i = 0; i < set.count; i++) {
        sm_key_iterator before = keys;
        if (!sm_next_key(&keys) || keys.key < before.key || keys.key > UINT32_MAX)
            return false;
        const checkpoint *point = (const checkpoint *)set.bytes + i / CHECKPOINT_EVERY;
        if (i % CHECKPOINT_EVERY == 0 &&
            (point->previous != before.key || point->offset != before.in.offset))
            return false;
    }
    return !sm_reader_left(&keys.in);
}
