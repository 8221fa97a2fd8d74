/* Generational collections that stop at marks, each checked by a scan of the whole stack. */
#ifndef TESTS_GENERATIONS_H
#define TESTS_GENERATIONS_H

#include <stdint.h>

/* After gc_start(). Each `copy_period`th collection scans a copy of the stack; 0 for none. */
uint64_t run_with_generations(uint64_t (*mutator)(void), unsigned promotion_age,
                              unsigned copy_period);

#endif
