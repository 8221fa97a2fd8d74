// world_model SEED STEPS: threads and fibers take random steps through each state of the world. The
// model counts every stack's roots, and each collection must find just those.
#include "support/collector.h"

#include <atomic>
#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <mutex>
#include <pthread.h>
#include <random>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>
#include <utility>

#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#define FOR_TSAN(call) call
#else
#define FOR_TSAN(call) nullptr
#endif

#ifdef __x86_64__
#define CALL_PUSHES true
#else
#define CALL_PUSHES false
#endif

#define CHECK(condition) \
    ((condition) ? (void)0 : (std::fputs("failed: " #condition "\n", stderr), std::abort()))

extern "C" uint64_t hold(uint64_t number, void (*callee)(void *), void *data);

namespace
{

const size_t THREADS = 3, FIBERS = 12, STACK_BYTES = 1 << 17, DEEPEST = 24;

enum Step {
    HOLD,
    COLLECT,
    POLL,
    BLOCK,
    UNBLOCK,
    PARK,
    YIELD,
    RESUME,
    MIGRATE,
    COPY,
    CATCH,
    THROW,
    SETJMP,
    LONGJMP,
    EXIT,
    FORK,
    STEP_KINDS
};
const char *const NAMES[] = {"hold",   "collect", "poll",    "block", "unblock", "park",
                             "yield",  "resume",  "migrate", "copy",  "catch",   "throw",
                             "setjmp", "longjmp", "exit",    "fork"};
std::atomic<uint64_t> taken[STEP_KINDS];
std::atomic<int64_t> steps_left;

struct Stack {
    std::minstd_rand random;
    uint64_t roots = 0;
    sm_fiber *listed = nullptr;
    ucontext_t registers;
    void *for_tsan = nullptr;

    // For a fiber. Those that have a copy share their memory.
    char *memory = nullptr, *copy = nullptr;
    Stack *resumer = nullptr;
    bool is_done = true;
};

// What the current stack is inside.
struct Place {
    Stack *stack;
    size_t depth;
    bool is_blocked, may_throw;
    std::jmp_buf *landing;
};

sm_world *world;
Stack stacks[THREADS + FIBERS];
std::mutex queue_lock;
std::deque<Stack *> queue;
bool is_shared_memory_taken;

void act(Place place);

void act_on(void *place)
{
    act(*static_cast<Place *>(place));
}

uint64_t all_roots()
{
    uint64_t total = 0;
    for (const Stack &stack : stacks)
        total += stack.roots;
    return total;
}

void count_roots(void **const *slots, size_t count, void *total)
{
    gc_visit(slots, count, nullptr);
    *static_cast<uint64_t *>(total) += count;
}

void collect_stopped(void *is_major)
{
    sm_error err;
    sm_scan_options options{sizeof options};
    options.flags = SM_SCAN_LEAVE_MARKS | (is_major ? 0 : SM_SCAN_STOP_AT_MARK);
    options.stays_young = gc_stays_young;
    (is_major ? gc_begin_collection : gc_begin_minor_collection)();
    gc_require(sm_world_scan_with(world, gc_index, nullptr, &options, gc_visit, nullptr, &err),
               &err);
    gc_begin_check();
    uint64_t found = 0;
    gc_require(sm_world_scan(world, gc_index, count_roots, &found, &err), &err);
    CHECK(found == all_roots());
    gc_end_collection();
}

// The child has this stack and the parked ones, but not those that other threads are on.
void fork_stopped(void *stack)
{
    int status;
    if (pid_t child = fork()) {
        CHECK(waitpid(child, &status, 0) == child && status == 0);
        return;
    }
    uint64_t found = 0;
    auto count = [](void **const *, size_t count, void *total) {
        *static_cast<uint64_t *>(total) += count;
    };
    bool is_scanned = sm_world_scan(world, gc_index, count, &found, nullptr) == SM_OK;
    _exit(!is_scanned || found < static_cast<Stack *>(stack)->roots || found > all_roots());
}

__attribute__((noinline)) void switch_stacks(Stack *from, Stack *to)
{
    from->for_tsan = FOR_TSAN(__tsan_get_current_fiber());
    (void)FOR_TSAN(__tsan_switch_to_fiber(to->for_tsan, 0));
    swapcontext(&from->registers, &to->registers);
}

void suspend(sm_context *, void *stack)
{
    auto *fiber = static_cast<Stack *>(stack);
    switch_stacks(fiber, fiber->resumer);
}

// Its scheduler may be blocked, and that block may end long before this does.
void start_fiber(int number)
{
    Place place = {&stacks[number], 0, false, false, nullptr};
    sm_world_unblock(world, act_on, &place);
    place.stack->is_done = true;
    suspend(nullptr, place.stack);
}

Stack *take_fiber()
{
    std::lock_guard<std::mutex> hold(queue_lock);
    Stack *fiber = queue.front();
    queue.pop_front();
    if (fiber->copy && std::exchange(is_shared_memory_taken, true)) {
        queue.push_back(fiber);
        return nullptr;
    }
    return fiber;
}

void put_back(Stack *fiber)
{
    std::lock_guard<std::mutex> hold(queue_lock);
    is_shared_memory_taken &= !fiber->copy;
    queue.push_back(fiber);
}

void make_ready(Stack *fiber, Stack *scheduler)
{
    taken[MIGRATE] += !fiber->is_done && fiber->resumer != scheduler;
    fiber->resumer = scheduler;
    if (fiber->is_done) {
        if (fiber->for_tsan)
            (void)FOR_TSAN(__tsan_destroy_fiber(fiber->for_tsan));
        fiber->for_tsan = FOR_TSAN(__tsan_create_fiber(0));
        getcontext(&fiber->registers);
        fiber->registers.uc_stack.ss_sp = fiber->memory;
        fiber->registers.uc_stack.ss_size = STACK_BYTES;
        makecontext(&fiber->registers, reinterpret_cast<void (*)()>(start_fiber), 1,
                    static_cast<int>(fiber - stacks));
        fiber->is_done = false;
    } else if (fiber->copy) {
        std::memcpy(fiber->memory, fiber->copy, STACK_BYTES);
        sm_fiber_move(fiber->listed, 0);
    }
}

void switch_in(void *fiber)
{
    switch_stacks(static_cast<Stack *>(fiber)->resumer, static_cast<Stack *>(fiber));
}

// A scheduler with managed frames must be listed or blocked. One with none need be neither, unless
// frames that have returned can pass for live ones, as they can where a call pushes nothing.
void resume_a_fiber(const Place &place)
{
    Stack *own = place.stack, *fiber = take_fiber();
    if (!fiber)
        return;
    make_ready(fiber, own);
    if (!place.depth && CALL_PUSHES)
        switch_in(fiber);
    else if (own->random() % 2)
        sm_world_block(world, switch_in, fiber);
    else
        sm_fiber_park(
            own->listed, [](sm_context *, void *next) { switch_in(next); }, fiber);
    if (fiber->copy && !fiber->is_done) {
        taken[COPY]++;
        std::memcpy(fiber->copy, fiber->memory, STACK_BYTES);
        sm_fiber_move(fiber->listed, fiber->copy - fiber->memory);
    }
    put_back(fiber);
}

// Only a running thread changes the count, so it holds still in a stop.
void in_managed_frame(void *data)
{
    Place &place = *static_cast<Place *>(data);
    struct Counted {
        Stack *stack;
        ~Counted()
        {
            stack->roots--;
        }
    };
    place.stack->roots++;
    Counted counted{place.stack};
    act(place);
}

__attribute__((noinline)) void with_setjmp(Place place)
{
    std::jmp_buf landing;
    place.landing = &landing;
    Stack *volatile stack = place.stack;
    volatile uint64_t roots = stack->roots;
    if (setjmp(landing) == 0)
        act(place);
    stack->roots = roots;
}

bool take_step(Step step, Place &place)
{
    Stack *stack = place.stack;
    bool is_fiber = stack->memory, runs = !place.is_blocked, may_nest = place.depth < DEEPEST;
    Place inner = place;
    inner.depth++;
    if (step == HOLD && runs && may_nest) {
        uint64_t number = stack->random();
        CHECK(hold(number, in_managed_frame, &inner) == number);
    } else if (step == COLLECT) {
        sm_world_stop(world, collect_stopped, stack->random() % 8 ? nullptr : stack);
    } else if (step == POLL) {
        sm_world_poll(world);
    } else if (step == BLOCK && may_nest) {
        inner.is_blocked = true;
#ifdef __APPLE__
        inner.landing = nullptr; // There, longjmp may not leave a block.
#endif
        sm_world_block(world, act_on, &inner);
    } else if (step == UNBLOCK && !runs) {
        inner.is_blocked = false;
        sm_world_unblock(world, act_on, &inner);
    } else if (step == PARK && runs && may_nest) {
        inner.landing = nullptr; // longjmp may not leave sm_park().
        sm_park([](sm_context *, void *at) { act_on(at); }, &inner);
    } else if (step == YIELD && is_fiber) {
        sm_fiber_park(stack->listed, suspend, stack);
    } else if (step == RESUME && !is_fiber && runs) {
        resume_a_fiber(place);
    } else if (step == CATCH && may_nest) {
        inner.may_throw = true;
        try {
            act(inner);
        } catch (int) {
        }
    } else if (step == THROW && place.may_throw) {
        taken[step]++;
        throw 1;
    } else if (step == SETJMP && runs && may_nest) {
        with_setjmp(inner);
    } else if (step == LONGJMP && place.landing) {
        taken[step]++;
        std::longjmp(*place.landing, 1);
    } else if (step == EXIT && !is_fiber) {
        taken[step]++;
        pthread_exit(nullptr);
    } else if (step == FORK) {
        sm_world_stop(world, fork_stopped, stack);
    } else {
        return false;
    }
    return true;
}

Step choose(Stack *stack)
{
    static const unsigned weights[STEP_KINDS] = {500, 40, 100, 200, 500, 60, 250, 500,
                                                 0,   0,  80,  40,  80,  40, 6,   1};
    unsigned left = stack->random() % 2397, step = 0;
    for (; left >= weights[step]; step++)
        left -= weights[step];
    return static_cast<Step>(step);
}

void act(Place place)
{
    while (steps_left > 0 && (!place.depth || place.stack->random() % 4)) {
        Step step = choose(place.stack);
        if (take_step(step, place)) {
            taken[step]++;
            steps_left--;
        }
    }
}

void *run_thread(void *stack)
{
    sm_error err;
    gc_require(sm_world_attach(world, nullptr, &err), &err);
    // On macOS an exit runs no destructor, so nothing else counts its roots out.
    pthread_cleanup_push([](void *ended) { static_cast<Stack *>(ended)->roots = 0; }, stack);
    act({static_cast<Stack *>(stack), 0, false, false, nullptr});
    pthread_cleanup_pop(0);
    return nullptr;
}

void *keep_a_thread_going(void *stack)
{
    for (pthread_t thread; steps_left > 0; pthread_join(thread, nullptr))
        CHECK(pthread_create(&thread, nullptr, run_thread, stack) == 0);
    return nullptr;
}

} // namespace

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    sm_error err;
    steps_left = std::atol(argv[2]);
    gc_start(sm_index_options{}, false);
    gc_set_promotion_age(2);
    gc_require(sm_world_create(nullptr, &world, &err), &err);
    static char memory[FIBERS + 1][STACK_BYTES];
    for (size_t i = 0; i < THREADS + FIBERS; i++) {
        Stack &stack = stacks[i];
        stack.random.seed(std::strtoul(argv[1], nullptr, 10) * 1000 + i + 1);
        gc_require(sm_fiber_add(world, &stack, &stack.listed, &err), &err);
        if (i < THREADS)
            continue;
        stack.memory = memory[i % 3 ? i - THREADS : FIBERS];
        stack.copy = i % 3 ? nullptr : memory[i - THREADS];
        queue.push_back(&stack);
    }
    pthread_t keepers[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        pthread_create(&keepers[i], nullptr, keep_a_thread_going, &stacks[i]);
    for (pthread_t keeper : keepers)
        pthread_join(keeper, nullptr);
    for (size_t i = 0; i < STEP_KINDS; i++)
        std::printf("%s %lu\n", NAMES[i], static_cast<unsigned long>(taken[i]));
    std::printf("skipped %lu\n", static_cast<unsigned long>(gc_stop().skipped));
    return 0;
}
