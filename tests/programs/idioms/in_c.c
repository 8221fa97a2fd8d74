/* A part of the runtime that the pass never sees, though an LTO link's optimiser does. */
#define GC
#include "idioms/heap.h"

#include <stackmap.h>

void *new_in_c(word header)
{
    word *object = (word *)buffer.next;
    if (buffer.next + BYTES(header) > buffer.limit)
        return new_plain(header);
    buffer.next += BYTES(header);
    *object = header;
    return object;
}

static void *hold(void **roots, void *data)
{
    const word *arguments = data;
    roots[1] = (void *)arguments[0];
    collect();
    if (arguments[1])
        throw_number(arguments[1] + ((Box *)roots[1])->number);
    return roots[1];
}

word hold_in_c(word address, word thrown)
{
    return (word)sm_with_roots(2, hold, (word[]){address, thrown});
}
