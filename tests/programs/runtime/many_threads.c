/*
 * many_threads FIBERS COLLECTIONS PLUGIN: eight mutator threads and the parked fibers go through
 * moving collections, while another thread adds and removes modules.
 */
#include "runtime/fibers.h"
#include "support/collector.h"
#include "support/libraries.h"
#include "support/writer.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#define THREADS 8

uint64_t thread_step(uint64_t number);
uint64_t fiber_body(uint64_t number);

/* For mutators.ll. */
uint32_t stop_wanted;
void poll_slowly(void);
void block_briefly(void);

static sm_world *world;
static sm_error err;
static fiber *fibers;
static size_t fiber_count;
static _Atomic uint64_t collections, polls, steps, wrong, modules;
static uint64_t collections_wanted;

static void collect_stopped(void *unused)
{
    (void)unused;
    gc_begin_collection();
    gc_require(sm_world_scan(world, gc_index, gc_visit, NULL, &err), &err);
    for (size_t i = 0; i < fiber_count; i++) {
        sm_scan_options bounds = {.size = sizeof bounds,
                                  .stack_low = fibers[i].stack,
                                  .stack_high = fibers[i].stack + FIBER_STACK_BYTES};
        gc_require(sm_scan_with(gc_index, fibers[i].parked,
                                i % 3 || !fibers[i].stack ? NULL : &bounds, gc_visit, NULL, &err),
                   &err);
    }
    gc_end_collection();
    collections++;
}

static void collect_now_and_then(void)
{
    static atomic_uint allocations;
    if (++allocations % 16 == 0)
        sm_world_stop(world, collect_stopped, NULL);
}

void poll_slowly(void)
{
    polls++;
    sm_world_poll(world);
}

static void give_way(void *unused)
{
    (void)unused;
    sched_yield();
}

void block_briefly(void)
{
    sm_world_block(world, give_way, NULL);
}

static void *mutate(void *unused)
{
    sm_error own;
    gc_require(sm_world_attach(world, NULL, &own), &own);
    while (collections < collections_wanted) {
        uint64_t number = ++steps;
        wrong += thread_step(number) != 3 * number + 4;
    }
    return unused;
}

static void add_and_remove_a_module(void)
{
    writer map = {0}, eh_frame = {0};
    bool is_windows = SM_NATIVE_ARCH == &sm_arch_win64;
    /* Windows' unwind data counts from one base, so it has to lie near its code. */
    uint32_t *nearby = calloc(64, sizeof *nearby);
    uint64_t address = is_windows ? (uintptr_t)nearby + 64 : 0x7400000000 + modules % 64 * 64;
    uint32_t frame_size = 32 + (uint32_t)(modules % 100) * 16;
    test_record record = {SM_DEFAULT_STATEPOINT_ID, 4, LOCATIONS(NO_DEOPT), 0, NULL};
    test_function function = {address, frame_size - SM_NATIVE_ARCH->call_pushes, 1, &record};
    put_blob(&map, &(test_blob){3, 1, &function, 0, NULL});
    put_cie(&eh_frame);
    put_simple_fde(&eh_frame, address, 64, &(test_row){SM_NATIVE_ARCH->sp_column, frame_size, {0}});
    sm_code code = {sizeof code,          "churn",
                    map.bytes.items,      map.bytes.count,
                    eh_frame.bytes.items, eh_frame.bytes.count};
    if (is_windows) {
        /* One row, and its one operation: an allocation of so many words. */
        const uint32_t pdata[] = {64, 128, 12, 0x00020401, 0x0104 | (frame_size / 8 - 1) << 16};
        code = (sm_code){sizeof code,
                         "churn",
                         code.map,
                         code.map_size,
                         .function_table = memcpy(nearby, pdata, sizeof pdata),
                         .function_count = 1,
                         .image_base = (uintptr_t)nearby};
    }
    sm_module *module;
    sm_error own;
    gc_require(sm_index_add(gc_index, &code, &module, &own), &own);
    sm_index_remove(gc_index, module);
    free(nearby);
    writer_fini(&map);
    writer_fini(&eh_frame);
}

static void run_plugin(const char *path)
{
    sm_error own;
    void *library = open_library(path);
    gc_require(sm_index_sync(gc_index, &own), &own);
    gc_require(sm_world_attach(world, NULL, &own), &own);
    wrong += find_entry(library)() != 40;
    sm_world_detach(world);
    close_library(library);
    gc_require(sm_index_sync(gc_index, &own), &own);
}

static void *churn(void *plugin)
{
    while (collections < collections_wanted) {
        add_and_remove_a_module();
        if (++modules % 200 == 1)
            run_plugin(plugin);
    }
    return NULL;
}

static void resume_fibers(void)
{
    for (size_t i = 0; i < fiber_count; i++)
        fiber_resume(&fibers[i]);
}

static void run_threads(uint64_t until, char *plugin)
{
    pthread_t threads[THREADS + 1];
    collections_wanted = until;
    for (int i = 0; i <= THREADS; i++)
        pthread_create(&threads[i], NULL, i < THREADS ? mutate : churn, plugin);
    for (int i = 0; i <= THREADS; i++)
        pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    gc_start((sm_index_options){0}, true);
    gc_require(sm_world_create(&stop_wanted, &world, &err), &err);
    gc_instead = collect_now_and_then;
    fiber_count = strtoul(argv[1], NULL, 10);
    fibers = calloc(fiber_count, sizeof *fibers);
    for (size_t i = 0; i < fiber_count; i++)
        fiber_init(&fibers[i], fiber_body, i, i % 2);

    for (uint64_t half = 1; half <= 2; half++) {
        resume_fibers();
        run_threads(strtoul(argv[2], NULL, 10) * half / 2, argv[3]);
    }
    resume_fibers();
    for (size_t i = 0; i < fiber_count; i++)
        wrong += fibers[i].result != 2 * i + 7;
    sm_world_destroy(world);
    printf("%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", wrong, collections,
           gc_stop().roots, polls, modules);
    return 0;
}
