// Exceptions and backtraces pass marks, under whichever unwinder is linked. It prints which that
// is.
#include "support/collector.h"

#include <cstdio>
#include <cstdlib>
#include <unwind.h>

#define CHECK(condition) ((condition) ? (void)0 : (std::puts("failed: " #condition), std::exit(1)))

extern "C" uint64_t nest(uint64_t depth, uint64_t (*bottom)());
extern "C" uint64_t catcher(uint64_t (*callee)());
extern "C" __attribute__((weak)) void unw_iterate_dwarf_unwind_cache();
extern "C" void escape(void *)
{
}

namespace
{

size_t count_frames()
{
    size_t count = 0;
    _Unwind_Backtrace([](_Unwind_Context *,
                         void *total) { return ++*static_cast<size_t *>(total), _URC_NO_REASON; },
                      &count);
    return count;
}

void mark()
{
    sm_error err;
    sm_scan_options options{sizeof options};
    options.flags = SM_SCAN_LEAVE_MARKS;
    options.stays_young = [](const void *, void *) { return false; };
    gc_require(sm_scan_with(gc_index, nullptr, &options, gc_visit, nullptr, &err), &err);
}

// As when a collection takes a blocked thread's marks out while its unwinder stands at one.
void unmark_under_the_unwinder(sm_context *context, void *)
{
    for (int frame = 0; frame < 300; frame++) {
        mark();
        struct Trace {
            sm_context *context;
            int frames_left;
        } trace = {context, frame};
        _Unwind_Backtrace(
            [](_Unwind_Context *, void *data) {
                auto *trace = static_cast<Trace *>(data);
                if (trace->frames_left-- == 0)
                    CHECK(sm_stack_unmark(gc_index, trace->context, nullptr, nullptr) == SM_OK);
                return trace->frames_left < -10 ? _URC_END_OF_STACK : _URC_NO_REASON;
            },
            &trace);
        CHECK(trace.frames_left < -10);
    }
}

uint64_t mark_and_throw()
{
    size_t before = count_frames();
    sm_park(unmark_under_the_unwinder, nullptr);
    mark();
    CHECK(count_frames() > before);
    throw 7;
}

// It runs after the handler was found, and before the unwinder has reached it.
struct MarksOnTheWayOut {
    ~MarksOnTheWayOut()
    {
        mark();
    }
};

// The catcher's frame is where a mark is due, and there are frames enough beyond it.
uint64_t catch_each_way()
{
    CHECK(catcher([]() -> uint64_t { return mark(), throw 1, 0; }) == 42);
    CHECK(catcher([]() -> uint64_t {
              MarksOnTheWayOut clean_up;
              throw 1;
          }) == 42);
    return 0;
}

} // namespace

int main()
{
    gc_start(sm_index_options{}, false);
    try {
        nest(8000, mark_and_throw);
        CHECK(false);
    } catch (int thrown) {
        CHECK(thrown == 7);
    }
    nest(2000, catch_each_way);
    std::puts(unw_iterate_dwarf_unwind_cache ? "LLVM" : "libgcc");
    return 0;
}
