/* A part of the runtime that the pass never sees, though an LTO link's optimiser does. */
#define GC
#include "idioms/heap.h"

void *new_in_c(word header)
{
    word *object = (word *)buffer.next;
    if (buffer.next + BYTES(header) > buffer.limit)
        return new_plain(header);
    buffer.next += BYTES(header);
    *object = header;
    return object;
}
