// Exceptions, pthread_exit and pthread_cancel still run destructors, also in verify mode.
#include "support/collector.h"

#include <cstdio>
#include <pthread.h>
#include <unistd.h>

namespace
{

struct Noisy {
    const char *name;
    ~Noisy()
    {
        gc_collect();
        std::printf("%s\n", name);
    }
};

void *leave(void *how)
{
    Noisy noisy{how ? "exit" : "cancel"};
    sm_park(
        [](sm_context *, void *exits) {
            if (exits)
                pthread_exit(nullptr);
            pthread_cancel(pthread_self());
            pause();
        },
        how);
    return nullptr;
}

} // namespace

int main()
{
    gc_start(sm_index_options{0, SM_INDEX_MAP_COMES_LATER}, true);
    try {
        Noisy noisy{"throw"};
        sm_enter([](void *) { sm_park([](sm_context *, void *) { throw 1; }, nullptr); }, nullptr);
    } catch (int) {
    }
    pthread_t thread;
    pthread_create(&thread, nullptr, leave, &thread);
    pthread_join(thread, nullptr);
    pthread_create(&thread, nullptr, leave, nullptr);
    pthread_join(thread, nullptr);
}
