/* Bytes behind an address: a stack, a core file, a test's array, or a file read by offset. */
#ifndef SM_BASE_MEMORY_H
#define SM_BASE_MEMORY_H

#include "base/common.h"

#include <string.h>

typedef struct sm_memory {
    bool (*read)(uint64_t address, void *out, size_t size, void *data);
    void *data;
} sm_memory;

/* A null `memory` is this process's own. */
SM_INLINE bool sm_memory_read(const sm_memory *memory, uint64_t address, void *out, size_t size)
{
    if (memory)
        return memory->read(address, out, size, memory->data);
    memcpy(out, sm_pointer(address), size);
    return true;
}

typedef struct sm_bytes {
    const uint8_t *data;
    size_t size;
} sm_bytes;

/* A read function whose `data` is an sm_bytes and whose addresses are offsets into it. */
static inline bool sm_bytes_read(uint64_t offset, void *out, size_t size, void *data)
{
    const sm_bytes *bytes = data;
    if (!sm_fits(offset, size, bytes->size))
        return false;
    memcpy(out, bytes->data + offset, size);
    return true;
}

#endif
