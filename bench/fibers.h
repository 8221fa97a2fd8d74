/* Small stacks that are parked and never resumed. */
#ifndef BENCH_FIBERS_H
#define BENCH_FIBERS_H

#include "walkers.h"

void forget_fibers(void);

/* Runs `body` under sm_enter() on a new stack, until its youngest managed frame calls park_fiber.
 */
void start_fiber(void (*body)(void *data), void *data);
void start_of_fiber_frames(const void *sp_of_body);
void park_fiber(const void *unused);

const stack_set *parked_fibers(void);

#endif
