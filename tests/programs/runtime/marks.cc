// marks SCENE: all that must stay right on a stack with marks. It exits with 0 if it does.
#include "support/collector.h"

#include <algorithm>
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <execinfo.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>
#include <vector>

#define CHECK(condition) ((condition) ? (void)0 : (std::puts("failed: " #condition), std::exit(1)))

extern "C" uint64_t nest(uint64_t depth, uint64_t (*bottom)());
extern "C" uint64_t catcher(uint64_t (*callee)());
extern "C" uint64_t lender(void (*callee)(void **cell));

namespace
{

const uint64_t depth = 2000, whole = depth + 1, few = 450;
unsigned promotion_age = 1;
sm_error err;

// Returns how many roots it visited.
uint64_t collect_minor()
{
    sm_scan_options options{sizeof options};
    options.flags = SM_SCAN_LEAVE_MARKS | SM_SCAN_STOP_AT_MARK;
    options.stays_young = gc_stays_young;
    gc_set_promotion_age(promotion_age);
    gc_begin_minor_collection();
    gc_require(sm_scan_with(gc_index, nullptr, &options, gc_visit, nullptr, &err), &err);
    uint64_t visited = gc_begin_check();
    gc_require(sm_scan(gc_index, gc_visit, nullptr, &err), &err);
    gc_end_collection();
    return visited;
}

void mark()
{
    collect_minor();
    CHECK(collect_minor() < few);
}

void unmark()
{
    gc_require(sm_stack_unmark(gc_index, nullptr, nullptr, &err), &err);
}

void at_depth(uint64_t (*bottom)())
{
    CHECK(nest(depth, bottom) == depth * whole / 2);
}

std::vector<void *> return_addresses()
{
    std::vector<void *> found(2 * depth);
    found.resize(static_cast<size_t>(backtrace(found.data(), static_cast<int>(found.size()))));
    return found;
}

uint64_t ageing()
{
    promotion_age = 4;
    for (unsigned i = 0; i < promotion_age; i++)
        CHECK(collect_minor() == whole);
    CHECK(collect_minor() < few);
    unmark();
    CHECK(collect_minor() == whole);
    return 0;
}

// The second stack has the first one's return addresses, at the same places.
uint64_t growing_back()
{
    mark();
    for (int round = 0; round < 2; round++) {
        at_depth([] {
            uint64_t visited = collect_minor();
            CHECK(visited >= whole);
            CHECK(visited < whole + few);
            return uint64_t{0};
        });
    }
    return 0;
}

std::jmp_buf landing;

void jump_twice(sm_context *, void *)
{
    for (volatile int round = 0; round < 2; round = round + 1) {
        if (setjmp(landing) == 0)
            at_depth([]() -> uint64_t {
                CHECK(collect_minor() >= whole);
                std::longjmp(landing, 1);
            });
    }
}

uint64_t jumping()
{
    sm_park(jump_twice, nullptr);
    return 0;
}

struct OnTheWayOut {
    void (*action)();
    ~OnTheWayOut()
    {
        action();
    }
};

size_t frames_without_marks;

// The call that catches takes no mark, and the next place for one is twice as deep.
void mark_beyond_catcher()
{
    collect_minor();
    CHECK(collect_minor() < 2 * few);
}

// Each clean-up runs after the handler was found, and before the unwinder has reached it.
uint64_t throwing()
{
    CHECK(catcher([]() -> uint64_t {
              OnTheWayOut clean_up{[] {
                  frames_without_marks = return_addresses().size();
                  mark_beyond_catcher();
                  CHECK(return_addresses().size() > frames_without_marks);
              }};
              throw 1;
          }) == 42);
    CHECK(catcher([]() -> uint64_t {
              OnTheWayOut clean_up{unmark};
              mark_beyond_catcher();
              throw 1;
          }) == 42);
    try {
        at_depth([]() -> uint64_t {
            mark();
            throw 7;
        });
        CHECK(false);
    } catch (int thrown) {
        CHECK(thrown == 7);
    }
    return 0;
}

int clean_ups;

void *leave_thread(void *exits)
{
    OnTheWayOut clean_up{[] { clean_ups++; }};
    if (exits)
        at_depth([]() -> uint64_t { mark(), pthread_exit(nullptr); });
    at_depth([]() -> uint64_t { return mark(), pthread_cancel(pthread_self()), pause(); });
    return nullptr;
}

uint64_t leaving_threads()
{
    mark();
    for (void *exits : {static_cast<void *>(&clean_ups), static_cast<void *>(nullptr)}) {
        pthread_t thread;
        pthread_create(&thread, nullptr, leave_thread, exits);
        pthread_join(thread, nullptr);
    }
    CHECK(clean_ups == 2);
    return 0;
}

uint64_t forking()
{
    mark();
    int status = 0;
    if (fork() != 0)
        CHECK(wait(&status) > 0 && status == 0);
    CHECK(collect_minor() < few);
    return 0;
}

// A backtrace has each mark as one more frame, just before the one that it stands for.
uint64_t looking()
{
    std::vector<void *> traces[2];
    for (volatile int i = 0; i < 2; i = i + 1) {
        traces[i] = return_addresses();
        mark();
    }
    std::vector<void *> rest;
    for (size_t i = 0; i < traces[1].size(); i++) {
        if (std::count(traces[0].begin(), traces[0].end(), traces[1][i])) {
            rest.push_back(traces[1][i]);
            continue;
        }
        sm_safepoint of_mark, of_frame;
        CHECK(sm_index_lookup(gc_index, reinterpret_cast<uintptr_t>(traces[1][i]), &of_mark));
        CHECK(sm_index_lookup(gc_index, reinterpret_cast<uintptr_t>(traces[1][i + 1]), &of_frame));
        CHECK(of_mark.base_count == 1 && of_mark.bases == of_frame.bases);
    }
    CHECK(rest == traces[0] && traces[1].size() > rest.size());
    CHECK(traces[1].size() < rest.size() + 12);
    return 0;
}

void count_roots(void **const *, size_t count, void *total)
{
    *static_cast<uint64_t *>(total) += count;
}

uint64_t other_index()
{
    mark();
    sm_index *other;
    sm_index_options lenient{sizeof lenient, SM_INDEX_HANDLERS_IN_SCANS};
    gc_require(sm_index_create(&lenient, &other, &err), &err);
    gc_require(sm_index_sync(other, &err), &err);
    uint64_t visited = 0;
    sm_scan_options options{sizeof options};
    options.flags = SM_SCAN_STOP_AT_MARK;
    gc_require(sm_scan_with(other, nullptr, &options, count_roots, &visited, &err), &err);
    gc_require(sm_stack_unmark(other, nullptr, nullptr, &err), &err);
    CHECK(visited == whole);
    CHECK(collect_minor() < few);
    sm_index_destroy(other);
    return 0;
}

void **lent;

uint64_t lending()
{
    CHECK(lender([](void **cell) {
              lent = cell;
              at_depth([] {
                  collect_minor();
                  *lent = box_in_place(5);
                  CHECK(collect_minor() < whole + few);
                  return uint64_t{0};
              });
          }) == 5);
    return 0;
}

// A young object goes into a scope that marks would otherwise hide.
void *write_from_deep(void **roots, void *)
{
    lent = roots + 69;
    at_depth([] {
        collect_minor();
        *lent = box_in_place(5);
        CHECK(collect_minor() < whole + few);
        return uint64_t{0};
    });
    return *lent;
}

uint64_t count_all_roots()
{
    uint64_t total = 0;
    gc_require(sm_scan(gc_index, count_roots, &total, &err), &err);
    return total;
}

void jump_out_of_scope(sm_context *, void *)
{
    if (setjmp(landing) == 0)
        sm_with_roots(
            3, [](void **, void *) -> void * { std::longjmp(landing, 1); }, nullptr);
}

uint64_t scoping()
{
    CHECK(*static_cast<uint64_t *>(sm_with_roots(70, write_from_deep, nullptr)) == 5);
    try {
        sm_with_roots(
            3, [](void **, void *) -> void * { throw count_all_roots(); }, nullptr);
    } catch (uint64_t inside) {
        CHECK(inside == whole + 3);
    }
    sm_park(jump_out_of_scope, nullptr);
    CHECK(count_all_roots() == whole);
    return 0;
}

void *oldest_slot;

void find_oldest_slot(sm_context *context, void *)
{
    sm_cursor cursor;
    sm_frame frame;
    sm_cursor_init(&cursor, gc_index, context);
    while (gc_require(sm_cursor_next(&cursor, &frame, &err), &err), frame.kind != SM_FRAME_END) {
        if (frame.kind == SM_FRAME_MANAGED)
            gc_require(sm_cursor_address(&cursor, frame.safepoint.bases, &oldest_slot, &err), &err);
    }
    CHECK(oldest_slot);
}

// Gives the oldest frame a new object with the same number in it.
void write_to_oldest_frame()
{
    *static_cast<void **>(oldest_slot) = box_in_place(depth);
}

uint64_t writing()
{
    mark();
    sm_park(find_oldest_slot, nullptr);
    write_to_oldest_frame();
    CHECK(collect_minor() == whole);
    return 0;
}

// The address was taken before the marks were left, so the library cannot know of this.
uint64_t writing_late()
{
    sm_park(find_oldest_slot, nullptr);
    mark();
    write_to_oldest_frame();
    collect_minor();
    return 0;
}

uint64_t writing_and_unmarking()
{
    sm_park(find_oldest_slot, nullptr);
    mark();
    write_to_oldest_frame();
    unmark();
    mark();
    return 0;
}

uint64_t growing_young()
{
    mark();
    sm_scan_options options{sizeof options};
    options.flags = SM_SCAN_STOP_AT_MARK;
    options.stays_young = [](const void *, void *) { return true; };
    uint64_t visited = 0;
    gc_require(sm_scan_with(gc_index, nullptr, &options, count_roots, &visited, &err), &err);
    return 0;
}

uint64_t entering_again()
{
    sm_enter([](void *) { gc_require(sm_scan(gc_index, nullptr, nullptr, &err), &err); }, nullptr);
    return 0;
}

const void *watermark;

// It visits nothing that it would have to move.
uint64_t scan_to_watermark()
{
    sm_scan_options options{sizeof options};
    options.stop_at = watermark;
    uint64_t visited = 0;
    gc_require(sm_scan_with(gc_index, nullptr, &options, count_roots, &visited, &err), &err);
    CHECK((visited < few) == (watermark != nullptr));
    watermark = static_cast<char *>(__builtin_frame_address(0)) + 1024;
    return 0;
}

uint64_t stopping_at_old_frames()
{
    return scan_to_watermark() + scan_to_watermark();
}

uint64_t stopping_at_new_frames()
{
    for (volatile int round = 0; round < 2; round = round + 1)
        at_depth(scan_to_watermark);
    return 0;
}

// A major collection that rewrites old roots after its scan has returned, or through a cursor.
uint64_t moving_otherwise()
{
    mark();
    sm_park(
        [](sm_context *context, void *) {
            std::vector<void **> queue;
            sm_derived_buffer deferred{};
            sm_scan_options options{sizeof options};
            options.deferred = &deferred;
            auto enqueue = [](void **const *slots, size_t count, void *to) {
                auto *list = static_cast<std::vector<void **> *>(to);
                list->insert(list->end(), slots, slots + count);
            };
            gc_begin_collection();
            gc_require(sm_scan_with(gc_index, context, &options, enqueue, &queue, &err), &err);
            gc_visit(queue.data(), queue.size(), nullptr);
            gc_end_collection();
            CHECK(collect_minor() == whole);
            CHECK(collect_minor() < few);

            sm_cursor cursor;
            sm_frame frame;
            gc_begin_collection();
            sm_cursor_init(&cursor, gc_index, context);
            while (sm_cursor_skim(&cursor, &frame, &err) == SM_OK && frame.kind != SM_FRAME_END)
                gc_require(sm_cursor_visit(&cursor, gc_visit, nullptr, &err), &err);
            gc_end_collection();
            CHECK(collect_minor() == whole);
            CHECK(collect_minor() < few);
        },
        nullptr);
    return 0;
}

#if defined(__x86_64__)
int steps_in_marks;

// A mark's jump is `notrack jmp *word(%rip)`.
void after_instruction(int, siginfo_t *, void *context)
{
    greg_t *registers = static_cast<ucontext_t *>(context)->uc_mcontext.gregs;
    if (std::memcmp(reinterpret_cast<void *>(registers[REG_RIP]), "\x3e\xff\x25", 3) != 0)
        return;
    registers[REG_EFL] &= ~0x100;
    steps_in_marks++;
    CHECK(sm_scan(gc_index, nullptr, nullptr, &err) == SM_ERR_INTERRUPTED);
    CHECK(return_addresses().size() > depth - few);
}

uint64_t interrupting()
{
    struct sigaction action = {};
    action.sa_sigaction = after_instruction;
    action.sa_flags = SA_SIGINFO;
    sigaction(SIGTRAP, &action, nullptr);
    std::atexit([] { _exit(steps_in_marks != 1); });
    mark();
    __asm__ volatile("pushf; orl $0x100, (%rsp); popf"); // The trap flag.
    return 0;
}
#endif

// For a debugger.
uint64_t trapping()
{
    mark();
    return static_cast<uint64_t>(std::raise(SIGTRAP));
}

const struct {
    const char *name;
    uint64_t (*play)();
} scenes[] = {
#define SCENE(name) \
    {               \
#name, name \
    }
    SCENE(ageing),
    SCENE(growing_back),
    SCENE(jumping),
    SCENE(throwing),
    SCENE(leaving_threads),
    SCENE(forking),
    SCENE(looking),
    SCENE(other_index),
    SCENE(lending),
    SCENE(scoping),
    SCENE(writing),
    SCENE(writing_and_unmarking),
    SCENE(moving_otherwise),
    SCENE(trapping),
    SCENE(writing_late),
    SCENE(growing_young),
    SCENE(entering_again),
    SCENE(stopping_at_old_frames),
    SCENE(stopping_at_new_frames),
#if defined(__x86_64__)
    SCENE(interrupting),
#endif
};

} // namespace

int main(int argc, char **argv)
{
    gc_start(sm_index_options{}, false);
    for (const auto &scene : scenes) {
        if (argc == 2 && std::strcmp(scene.name, argv[1]) == 0)
            return at_depth(scene.play), 0;
    }
    return 2;
}
