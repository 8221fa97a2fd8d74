/* Growable arrays. A zeroed one is empty; free(items) releases it. */
#ifndef SM_BASE_VECTOR_H
#define SM_BASE_VECTOR_H

#include "base/common.h"

#include <stdlib.h>

#define SM_VECTOR(type)  \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

/* `items` is the address of the array's pointer, which is left alone on failure. */
bool sm_vector_grow(void *items, size_t *capacity, size_t needed, size_t item_size);

/* Makes room for `extra` more items. False when out of memory. */
#define SM_RESERVE(vector, extra)                                                     \
    ((extra) <= (vector)->capacity - (vector)->count ||                               \
     sm_vector_grow(&(vector)->items, &(vector)->capacity, (vector)->count + (extra), \
                    sizeof(__typeof__(*(vector)->items))))

#define SM_APPEND(vector, item) \
    (SM_RESERVE(vector, 1) && ((vector)->items[(vector)->count++] = (item), true))

/* qsort, skipped for input that is in order already, as a compiler's mostly is. */
static inline void sm_sort(void *items, size_t count, size_t size,
                           int (*compare)(const void *, const void *))
{
    const char *bytes = items;
    for (size_t i = 1; i < count; i++) {
        if (compare(bytes + (i - 1) * size, bytes + i * size) > 0) {
            qsort(items, count, size, compare);
            return;
        }
    }
}

#define SM_SORT(vector, compare) \
    sm_sort((vector)->items, (vector)->count, sizeof(__typeof__(*(vector)->items)), compare)

/* The index of the first item for which `compare(key, item)` is not positive. */
static inline size_t sm_lower_bound(const void *key, const void *items, size_t count, size_t size,
                                    int (*compare)(const void *, const void *))
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (compare(key, (const char *)items + middle * size) > 0)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

#endif
