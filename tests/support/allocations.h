/* The unit tests are linked with --wrap, so that the library's allocations pass through here. */
#ifndef TESTS_ALLOCATIONS_H
#define TESTS_ALLOCATIONS_H

#include <stddef.h>

/* Of this thread. */
typedef struct allocations {
    size_t attempts;
    long live;
    size_t fail_at; /* The attempt that fails, counting from 1; 0 for none. */
} allocations;

extern _Thread_local allocations allocated;

#endif
