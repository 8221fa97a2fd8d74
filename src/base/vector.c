#include "base/vector.h"

#include <string.h>

bool sm_vector_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
    size_t grown = (size_t)sm_max(needed, sm_max(*capacity * 2, 8));
    size_t bytes;
    if (__builtin_mul_overflow(grown, item_size, &bytes))
        return false;

    void *array;
    memcpy(&array, items, sizeof array);
    array = realloc(array, bytes);
    if (!array)
        return false;
    memcpy(items, &array, sizeof array);
    *capacity = grown;
    return true;
}
