// An exception that leaves a block, an unblock, a stop or a parked fiber ends it. Exits with 0 if
// so.
#include <stackmap.h>

#include <atomic>
#include <cstdlib>
#include <pthread.h>
#include <unistd.h>

namespace
{

sm_world *world;
uint32_t stop_wanted;

void expect(bool condition, int number)
{
    if (!condition)
        std::_Exit(number);
}

void throw_up(void *)
{
    throw 1;
}

template <typename Call> void catching(Call call)
{
    try {
        call();
    } catch (int) {
        return;
    }
    expect(false, 1);
}

// A stop waits for a running thread until that polls.
bool is_running()
{
    std::atomic<int> has_stopped{false};
    pthread_t stopper;
    auto stop = [](void *flag) {
        sm_world_stop(
            world, [](void *same) { *static_cast<std::atomic<int> *>(same) = true; }, flag);
        return flag;
    };
    pthread_create(&stopper, nullptr, stop, &has_stopped);
    while (!has_stopped && !__atomic_load_n(&stop_wanted, __ATOMIC_SEQ_CST))
        sched_yield();
    usleep(200000);
    bool held_it_up = !has_stopped;
    sm_world_poll(world);
    pthread_join(stopper, nullptr);
    return held_it_up;
}

void throw_from_unblock(void *)
{
    catching([] { sm_world_unblock(world, throw_up, nullptr); });
    expect(!is_running(), 3);
    catching([] { sm_park([](sm_context *, void *) { throw 1; }, nullptr); });
    expect(!is_running(), 4);
}

void expect_no_parked_fiber(void *)
{
    sm_world_each_fiber(
        world, [](sm_context *, void *, void *) { expect(false, 5); }, nullptr, nullptr);
}

} // namespace

int main()
{
    sm_fiber *fiber;
    expect(!sm_world_create(&stop_wanted, &world, nullptr) &&
               !sm_world_attach(world, nullptr, nullptr) &&
               !sm_fiber_add(world, nullptr, &fiber, nullptr),
           1);
    catching([] { sm_world_block(world, throw_up, nullptr); });
    expect(is_running(), 2);
    sm_world_block(world, throw_from_unblock, nullptr);
    catching([&] {
        sm_fiber_park(
            fiber, [](sm_context *, void *) { throw 1; }, nullptr);
    });
    sm_world_stop(world, expect_no_parked_fiber, nullptr);
    catching([] { sm_world_stop(world, throw_up, nullptr); });
    expect(!stop_wanted && is_running(), 6);
}
