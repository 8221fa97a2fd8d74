/*
 * debuggee PLUGIN ENTRY MAP MAP_SIZE EH_FRAME EH_FRAME_SIZE SCENE...
 *
 * A thread for each scene builds a stack, prints what a scan of it finds, and waits. The plugin is
 * copied to fresh memory, as a JIT would have put it there; the numbers are places in it.
 * With -DPLAIN it has no libstackmap, and so no JIT and no scan.
 */
#include "bridges.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stackmap.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <ucontext.h>
#include <unistd.h>

#define FIRST_LEVEL 2
#define LEVELS 8
#define STACK_BYTES (1 << 18)

typedef struct plan {
    managed_fn *next;
    char *objects[LEVELS]; /* The first is the dead one. */
    const char *scene;
    char heap[LEVELS][16];
} plan;

managed_fn in_program, in_library, bare_frame;
managed_fn spin __asm__("in_program.spin");

static managed_fn *in_jit = in_program;
static sem_t arrived;
static volatile int spinning;

/* For bridges.c. */
void gc_collect(void);
void gc_collect(void)
{
}

static _Noreturn void wait_forever(const plan *mine)
{
    /* NOLINTNEXTLINE(bugprone-signal-handler): the one crash is outside any call of stdio. */
    printf("scene %d %s %p\n", gettid(), mine->scene, (void *)mine->objects[0]);
    sem_post(&arrived);
    for (;;)
        pause();
}

#ifdef PLAIN

static void load_jit(char **words)
{
    (void)words;
}

static void arrive(plan *mine)
{
    wait_forever(mine);
}

#else

static sm_index *the_index;

static void require(sm_status status, const sm_error *err)
{
    if (status != SM_OK) {
        puts(err->message);
        exit(EXIT_FAILURE);
    }
}

static void print_object(void *object, void *is_wanted)
{
    if (is_wanted)
        printf("object %d %p %p\n", gettid(), object, object);
}

static void ignore_roots(void **const *slots, size_t count, void *data)
{
    (void)slots, (void)count, (void)data;
}

static void load_jit(char **words)
{
    size_t places[5];
    for (int i = 0; i < 5; i++)
        places[i] = strtoul(words[i + 1], NULL, 0);
    void *plugin = dlopen(words[0], RTLD_NOW);
    struct dl_find_object found;
    if (!plugin || _dl_find_object(dlsym(plugin, "in_jit"), &found) != 0)
        abort();
    char *original = found.dlfo_map_start;
    char *copy = mmap(NULL, (size_t)((char *)found.dlfo_map_end - original),
                      PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(copy + places[0], original + places[0], places[3] + places[4] - places[0]);
    uint64_t *map = memcpy(malloc(places[2]), original + places[1], places[2]);
    for (uint64_t i = 0; i < map[0] >> 32; i++)
        map[2 + 3 * i] += (uint64_t)(copy - original);
    in_jit = (managed_fn *)(copy + ((char *)dlsym(plugin, "in_jit") - original));
    dlclose(plugin);

    sm_error err;
    sm_module *first;
    sm_code code = {sizeof code, "removed", map, places[2], copy + places[3], places[4], NULL, 0};
    sm_index_options options = {.size = sizeof options, .visit_object = print_object};
    require(sm_index_create(&options, &the_index, &err), &err);
    require(sm_index_sync(the_index, &err), &err);
    require(sm_index_add(the_index, &code, &first, &err), &err);
    require(sm_index_add(the_index, &(sm_code){.size = sizeof code}, NULL, &err), &err);
    sm_index_remove(the_index, first);
    code.name = "trace 17";
    require(sm_index_add(the_index, &code, NULL, &err), &err);
    require(sm_index_add(the_index, &(sm_code){.size = sizeof code}, NULL, &err), &err);
    free(memset(map, 0, places[2]));
}

static void print_roots(void **const *slots, size_t count, void *data)
{
    (void)data;
    for (size_t i = 0; i < count; i++)
        printf("base %d %p %p\n", gettid(), (void *)slots[i], *slots[i]);
}

/* Gives the oldest managed frame a caller that is no code. */
static void smash(sm_context *context)
{
    sm_cursor cursor;
    sm_frame frame;
    uintptr_t *oldest = NULL;
    sm_cursor_init(&cursor, the_index, context);
    while (sm_cursor_next(&cursor, &frame, NULL) == SM_OK && frame.kind != SM_FRAME_END) {
        if (frame.kind == SM_FRAME_MANAGED)
            oldest = (uintptr_t *)(frame.cfa + (uintptr_t)frame.safepoint.return_address_offset);
    }
    if (oldest)
        *oldest = 0x4141414140;
}

static void scan_and_wait(sm_context *context, void *data)
{
    const plan *mine = data;
    sm_derived derived[LEVELS];
    sm_derived_buffer buffer = {derived, LEVELS, 0, 0};
    sm_scan_options options = {.size = sizeof options, .deferred = &buffer};
    sm_error err;
    if (strcmp(mine->scene, "bare") != 0) {
        require(sm_scan_context(the_index, context, print_roots, data, &err), &err);
        require(sm_scan_with(the_index, context, &options, ignore_roots, NULL, &err), &err);
    }
    for (size_t i = 0; i < buffer.count; i++)
        printf("derived %d %p %p\n", gettid(), derived[i].slot, *(void **)derived[i].slot);
    if (strcmp(mine->scene, "smashed") == 0)
        smash(context);
    wait_forever(mine);
}

static void arrive(plan *mine)
{
    sm_park(scan_and_wait, mine);
}

#endif

static const plan *volatile crashing;

static void wait_after_crash(int number)
{
    (void)number;
    wait_forever(crashing);
}

static uint64_t descend(void *data, uint64_t level)
{
    plan *mine = data;
    bool is_first = level == FIRST_LEVEL + 1;
    if (level == 0)
        return (uintptr_t)&spinning;
    if (is_first && strcmp(mine->scene, "spinning") == 0) {
        printf("scene %d spinning %p\n", gettid(), (void *)mine->objects[0]);
        sem_post(&arrived);
        return opaque(spin(mine, level));
    }
    if (is_first && strcmp(mine->scene, "null") == 0) {
        crashing = mine;
        signal(SIGSEGV, wait_after_crash);
        return opaque(((managed_fn *)opaque(0))(mine, level));
    }
    if (is_first && strcmp(mine->scene, "bare") == 0)
        return opaque(bare_frame(mine, level));
    if (is_first)
        return through_saving_c(in_library, mine, level);
    if (level == FIRST_LEVEL + 2)
        return through_qsort(in_jit, mine, level);
    if (level == FIRST_LEVEL + 3)
        return (strcmp(mine->scene, "signal") ? through_realigned_c : through_raise)(in_library,
                                                                                     mine, level);
    if (level == FIRST_LEVEL + 4)
        return through_c(in_program, mine, level);
    arrive(mine);
    return 0;
}

static plan *starting;

static void run_plan(void)
{
    opaque(in_program(starting, FIRST_LEVEL));
}

static void *run_scene(void *scene)
{
    starting = calloc(1, sizeof *starting);
    starting->next = descend;
    starting->scene = scene;
    for (int i = 0; i < LEVELS; i++)
        starting->objects[i] = starting->heap[i];
    if (strcmp(scene, "fiber") != 0)
        run_plan();

    static ucontext_t fiber;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = malloc(STACK_BYTES), .ss_size = STACK_BYTES};
    makecontext(&fiber, run_plan, 0);
    setcontext(&fiber);
    return NULL;
}

static void count_signal(int number)
{
    (void)number;
    if (write(STDOUT_FILENO, ".", 1) != 1)
        abort();
}

int main(int argc, char **argv)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    signal(SIGRTMIN + 2, count_signal);
    sem_init(&arrived, 0, 0);
    load_jit(argv + 1);
    pthread_attr_t small_stack;
    pthread_attr_init(&small_stack);
    pthread_attr_setstacksize(&small_stack, STACK_BYTES);
    for (int i = 7; i < argc; i++) {
        pthread_t thread;
        pthread_create(&thread, &small_stack, run_scene, argv[i]);
        sem_wait(&arrived);
        while (strcmp(argv[i], "spinning") == 0 && !spinning)
            usleep(100);
    }
    puts("ready");
    fflush(stdout);
    if (getchar() == 'x')
        pthread_exit(NULL);
    return EXIT_SUCCESS;
}
