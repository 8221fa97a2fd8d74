/* Finds the recursions in a stack, as its frames go by. */
#ifndef SM_TOOLS_FOLDING_H
#define SM_TOOLS_FOLDING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LONGEST_CYCLE 16

/* Frames that repeat the `period` frames before them, over and over. */
typedef struct fold {
    size_t first, count, period;
} fold;

/* A zeroed one is at a stack's start. */
typedef struct folder {
    size_t frames;
    uint64_t recent[LONGEST_CYCLE];
    size_t matches[LONGEST_CYCLE + 1]; /* By period: how many frames in a row have had it. */
    fold open;                         /* Its `count` is 0 outside a fold. */
} folder;

/* Whether the next frame is in a fold. `*ended` is one that it ends, or has a `count` of 0. */
bool fold_frame(folder *self, uint64_t pc, fold *ended);

#endif
