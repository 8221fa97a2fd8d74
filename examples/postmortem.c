/* A small debugger. It explains the crash in a core, and lists every stack's roots. */
#include <stackmap/triage.h>

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

static sm_error err;

static _Noreturn void die(const char *message)
{
    fprintf(stderr, "postmortem: %s\n", message);
    exit(1);
}

static void check(sm_status status)
{
    if (status != SM_OK)
        die(err.message);
}

static sm_snapshot *open_core(const char *path)
{
    struct stat about;
    int file = open(path, O_RDONLY);
    if (file < 0 || fstat(file, &about))
        die("cannot open the core");
    void *bytes = mmap(NULL, (size_t)about.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    if (bytes == MAP_FAILED)
        die("cannot map the core");
    sm_snapshot *snapshot;
    check(sm_snapshot_open_core(bytes, (size_t)about.st_size, NULL, &snapshot, &err));
    return snapshot;
}

static void explain_crash(sm_target *target, const sm_snapshot *snapshot)
{
    size_t count = 0;
    while (sm_snapshot_get_thread(snapshot, count))
        count++;
    sm_triage_thread *threads = calloc(count + 1, sizeof *threads);
    if (!threads)
        die("out of memory");
    for (size_t i = 0; i < count; i++) {
        const sm_snapshot_thread *thread = sm_snapshot_get_thread(snapshot, i);
        threads[i] = (sm_triage_thread){.id = thread->id,
                                        .get_register = thread->get_register,
                                        .thread = thread->thread,
                                        .fault = thread->fault};
    }
    const sm_triage *triage;
    check(sm_target_triage(target, threads, count, &triage, &err));
    free(threads);
    if (triage->verdict != SM_VERDICT_NONE)
        printf("%s\n", triage->explanation);
}

static bool show_roots(const sm_target_frame *frame, void *data)
{
    (void)data;
    for (size_t i = 0; i < frame->value_count; i++) {
        const sm_target_value *root = &frame->values[i];
        if (root->role == SM_VALUE_BASE)
            printf("  %#" PRIx64 " in %s\n", root->value, frame->symbol ? frame->symbol : "?");
    }
    return true;
}

int main(int argc, char **argv)
{
    if (argc < 2)
        die("usage: postmortem CORE [FOLDER OF DEBUG FILES]");
    sm_snapshot *snapshot = open_core(argv[1]);
    sm_target_options options = {.size = sizeof options, .debug_dir = argv[2]};
    sm_snapshot_describe(snapshot, &options);
    sm_target *target;
    check(sm_target_create(&options, &target, &err));
    explain_crash(target, snapshot);

    const sm_snapshot_thread *thread;
    for (size_t i = 0; (thread = sm_snapshot_get_thread(snapshot, i)); i++) {
        printf("Thread %d\n", thread->id);
        check(sm_target_walk(target, thread->get_register, thread->thread, show_roots, NULL, &err));
    }
    const sm_target_fiber *fiber;
    for (size_t i = 0; (fiber = sm_target_get_fiber(target, i)); i++) {
        printf("Fiber %zu\n", i + 1);
        check(sm_target_walk_fiber(target, fiber, show_roots, NULL, &err));
    }
    if (sm_target_get_problem(target, 0))
        die(sm_target_get_problem(target, 0)->message);
    sm_target_destroy(target);
    sm_snapshot_close(snapshot);
    return 0;
}
