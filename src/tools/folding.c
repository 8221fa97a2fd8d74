#include "tools/folding.h"

/* So that short recursions stay whole, this many repeats and two cycles come before a fold. */
#define SHOWN_REPEATS 16

bool fold_frame(folder *self, uint64_t pc, fold *ended)
{
    size_t number = self->frames++, shortest = 0;
    for (size_t period = LONGEST_CYCLE; period; period--) {
        bool repeats = number >= period && self->recent[(number - period) % LONGEST_CYCLE] == pc;
        self->matches[period] = repeats ? self->matches[period] + 1 : 0;
        if (self->matches[period] > SHOWN_REPEATS && self->matches[period] > period)
            shortest = period;
    }
    self->recent[number % LONGEST_CYCLE] = pc;

    *ended = (fold){0};
    if (self->open.count && !self->matches[self->open.period]) {
        *ended = self->open;
        self->open.count = 0;
    } else if (self->open.count) {
        self->open.count++;
    } else if (shortest) {
        self->open = (fold){number, 1, shortest};
    }
    return self->open.count;
}
