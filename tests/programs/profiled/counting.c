/*
 * counting STEP...: does each step in turn, and prints how many roots its scans found.
 *
 *   N        four threads each scan 100 times, N frames deep
 *   +PATH    load a library, and call its recurse from now on
 *   -        unload it
 *   =PATH    start a new index, with this profile
 *   write, destroy, fork, chdir, crash, tiny (no file can grow)
 */
#include "bridges.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stackmap.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define THREADS 4
#define SCANS 100

typedef void recurse_fn(const char *object, long depth);
recurse_fn recurse;
void scan_once(void);

static sm_index *the_index;
static recurse_fn *chosen = recurse;
static _Atomic size_t roots;

static void require(sm_status status, const sm_error *err)
{
    if (status != SM_OK) {
        printf("refused %d: %s\n", status, err->message);
        fflush(stdout);
        _exit(3);
    }
}

void escape(void *memory)
{
    (void)memory;
}

static void count_roots(void **const *slots, size_t count, void *data)
{
    (void)slots, (void)data;
    roots += count;
}

void scan_once(void)
{
    sm_error err;
    require(sm_scan(the_index, count_roots, NULL, &err), &err);
}

static void *scan_often(void *depth)
{
    for (int i = 0; i < SCANS; i++)
        chosen("", (long)depth);
    return NULL;
}

static void run_threads(long depth)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, scan_often, (void *)depth);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void start_index(const char *path)
{
    sm_error err;
    sm_index_destroy(the_index);
    sm_index_options options = {.size = sizeof options, .profile_path = path};
    require(sm_index_create(&options, &the_index, &err), &err);
}

static void take_step(const char *step)
{
    static void *library;
    sm_error err;
    if (*step == '+' && (library = dlopen(step + 1, RTLD_NOW)))
        chosen = (recurse_fn *)dlsym(library, "recurse");
    else if (*step == '-' && library && dlclose(library) == 0)
        chosen = recurse;
    else if (*step == '=' || strcmp(step, "destroy") == 0)
        start_index(*step == '=' ? step + 1 : "");
    else if (strcmp(step, "write") == 0)
        require(sm_index_write_profile(the_index, &err), &err);
    else if (strcmp(step, "tiny") == 0 && signal(SIGXFSZ, SIG_IGN) != SIG_ERR)
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){16, 16});
    else if (strcmp(step, "fork") == 0)
        wait(fork() ? &(int){0} : NULL);
    else if (strcmp(step, "crash") == 0 || (strcmp(step, "chdir") == 0 && chdir("/") != 0))
        _exit(0);
    else if (*step >= '0' && *step <= '9')
        run_threads(strtol(step, NULL, 10));
    require(sm_index_sync(the_index, &err), &err);
}

int main(int argc, char **argv)
{
    start_index(NULL);
    take_step("");
    for (int i = 1; i < argc; i++)
        take_step(argv[i]);
    printf("%zu\n", (size_t)roots);
    return 0;
}
