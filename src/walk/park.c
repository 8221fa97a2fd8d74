#include "walk/stubs.h"

static sm_park_fn *_Atomic park_watcher;

void sm_watch_parks(sm_park_fn *watcher)
{
    park_watcher = watcher;
}

void sm_park_captured(sm_parked_fn *fn, void *data, sm_context *context)
{
    sm_vet_thread_for_marks();
    sm_park_fn *watcher = park_watcher;
    if (watcher)
        watcher(fn, data, context);
    else
        fn(context, data);
}
