#include "walk/counting.h"

static void find_counters(sm_frame_log *log, sm_registry *registry, sm_return_address address)
{
    const sm_range *range = sm_registry_range_at(registry, sm_call_before(address));
    log->last = range ? range->module->counted : (sm_placed_counters){0};
}

void sm_count_logged_frames(sm_frame_log *log, sm_registry *registry)
{
    if (!log->count)
        return;
    if (!log->last.counters)
        find_counters(log, registry, log->frames[0]);

    /* Keeps one frame of each run, and where the run ends, with no branch to mispredict. */
    sm_return_address *frames = log->frames;
    uint8_t ends[SM_LOGGED_FRAMES];
    size_t runs = 0;
    for (size_t i = 0; i < log->count; i++) {
        sm_return_address address = frames[i];
        runs += !i || address.value != frames[runs - 1].value;
        frames[runs - 1] = address;
        ends[runs - 1] = (uint8_t)(i + 1);
    }
    for (size_t i = 0; log->last.counters && i < runs; i++)
        __builtin_prefetch(
            sm_first_place_for(log->last.counters, frames[i].value - log->last.origin), 1);

    for (size_t i = 0; i < runs; i++) {
        uint64_t length = ends[i] - (i ? ends[i - 1] : 0U);
        if (sm_count_frames(&log->last, frames[i], length))
            continue;
        find_counters(log, registry, frames[i]);
        sm_count_frames(&log->last, frames[i], length);
    }
    log->count = 0;
}
