#include "target/folding.h"

/* So that short recursions stay whole, this many repeats and two cycles come before a fold. */
#define SHOWN_REPEATS 16

size_t sm_fold_period(sm_fold_finder *finder, uint64_t pc)
{
    size_t number = finder->frames++, shortest = 0;
    for (size_t period = SM_LONGEST_CYCLE; period; period--) {
        bool repeats =
            number >= period && finder->recent[(number - period) % SM_LONGEST_CYCLE] == pc;
        finder->matches[period] = repeats ? finder->matches[period] + 1 : 0;
        if (finder->matches[period] > sm_max(SHOWN_REPEATS, period))
            shortest = period;
    }
    finder->recent[number % SM_LONGEST_CYCLE] = pc;
    if (!finder->period)
        finder->period = shortest;
    else if (!finder->matches[finder->period])
        finder->period = 0;
    return finder->period;
}
