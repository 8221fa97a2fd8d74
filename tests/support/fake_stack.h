/* Random functions of every frame layout, and stacks of them whose roots are known. */
#ifndef TESTS_FAKE_STACK_H
#define TESTS_FAKE_STACK_H

#include "support/testing.h"

#define FAKE_FUNCTIONS 200

typedef struct fake_program {
    fake_code code;
    struct fake_layout *layouts;
} fake_program;

typedef struct fake_root {
    uint64_t *slot;
    uint64_t value;
    uint64_t base_value; /* Equal to `value` for a base. */
    size_t frame;        /* 0 is the youngest. */
} fake_root;

typedef struct fake_stack {
    uint64_t *low, *high; /* Inaccessible pages lie on both sides. */
    sm_context *context;  /* The word before it is free. */
    uint64_t **frame_sp;  /* By frame, and then the end's. */
    SM_VECTOR(fake_root) roots;
} fake_stack;

/* `oddity` is the percentage of functions that need the general path. */
void fake_program_init(fake_program *program, uint64_t seed, unsigned oddity);
void fake_program_fini(fake_program *program);

void fake_stack_init(fake_stack *stack, const fake_program *program, uint64_t seed, size_t depth);
void fake_stack_fini(fake_stack *stack);

/* Moves each base by an amount that depends on its value, and counts in the size_t at `data`. */
sm_visit_fn move_fake_roots;

/* Checks that each root of the youngest `frames` has moved exactly once, and no other at all. */
void assert_fake_roots_moved(const fake_stack *stack, size_t frames, size_t visited);

#endif
