/*
 * Forks while another thread is inside dlclose, holding the lock that dl_iterate_phdr takes. The
 * child syncs an old index and a new one, and prints the result of `run` under each.
 */
#include "support/collector.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

uint64_t run(void);
void __libc_free(void *memory);

static sem_t is_inside, has_forked;
static void *library;

/* The loader frees an object's link map, which is its handle, under that lock. */
void free(void *memory)
{
    if (memory && memory == library) {
        sem_post(&is_inside);
        sem_wait(&has_forked);
    }
    __libc_free(memory);
}

static void *close_library(void *unused)
{
    dlclose(library);
    return unused;
}

int main(int argc, char **argv)
{
    library = dlopen(argv[argc - 1], RTLD_NOW);
    gc_start((sm_index_options){0}, true);
    pthread_t thread;
    pthread_create(&thread, NULL, close_library, NULL);
    sem_wait(&is_inside);
    library = NULL;
    if (fork() == 0) {
        sm_error err;
        alarm(20);
        gc_require(sm_index_sync(gc_index, &err), &err);
        printf("%" PRIu64 "\n", run());
        gc_stop();
        gc_start((sm_index_options){0}, true);
        printf("%" PRIu64 "\n", run());
        fflush(stdout);
        _exit(0);
    }
    sem_post(&has_forked);
    pthread_join(thread, NULL);
    int status;
    return wait(&status) < 0 || status;
}
