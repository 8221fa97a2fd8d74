/* Finds the recursions in a stack, as its frames go by. */
#ifndef SM_TARGET_FOLDING_H
#define SM_TARGET_FOLDING_H

#include "base/common.h"

#define SM_LONGEST_CYCLE 16

/* A zeroed one is at a stack's start. */
typedef struct sm_fold_finder {
    size_t frames;
    uint64_t recent[SM_LONGEST_CYCLE];
    size_t matches[SM_LONGEST_CYCLE + 1]; /* By period: how many frames in a row have had it. */
    size_t period;                        /* Of the current fold, or 0. */
} sm_fold_finder;

/* The `fold_period` of the next frame. */
size_t sm_fold_period(sm_fold_finder *finder, uint64_t pc);

#endif
