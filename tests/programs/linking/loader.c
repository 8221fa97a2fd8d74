/*
 * Does what its arguments say, in order:
 *   open PATH, close, sync, run (prints the result of the library's `entry`), stats, bytes,
 *   move FROM TO, remove PATH, chdir PATH, race PATH (syncs beside a thread that loads it),
 *   add (the library's `blob`), verify (starts again, with an index in verify mode),
 *   globals (prints how many roots they have, and the sum of those), no_files (as verify),
 *   descriptors (prints how many are open),
 *   haunt (closes the library, and scans a frame in it with no sync between),
 *   truncate PATH (the same, and empties its file before the scan),
 *   isolate PATH (opens it in a second namespace),
 *   describe, position or function (as haunt, but asks a cursor about its `work`'s first safepoint)
 */
#include "arch/native.h"
#include "support/collector.h"
#include "support/libraries.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *library;
static atomic_bool racing;

static void require(bool condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "loader: %s failed\n", what);
        exit(EXIT_FAILURE);
    }
}

static void sync_index(void)
{
    sm_error err;
    gc_require(sm_index_sync(gc_index, &err), &err);
}

static uint64_t run_entry(void)
{
    uint64_t (*entry)(void) = find_entry(library);
    require(entry != NULL, "dlsym");
    return entry();
}

static void *keep_syncing(void *unused)
{
    while (racing)
        sync_index();
    return unused;
}

static void race(const char *path)
{
    pthread_t thread;
    racing = true;
    pthread_create(&thread, NULL, keep_syncing, NULL);
    uint64_t sum = 0;
    for (int i = 0; i < 500; i++) {
        require((library = open_library(path)) != NULL, "dlopen");
        sync_index();
        sum += run_entry();
        close_library(library);
    }
    racing = false;
    pthread_join(thread, NULL);
    printf("%" PRIu64 "\n", sum);
}

static void add_blob(void)
{
    sm_error err;
    gc_require(sm_index_add_blob(gc_index, *(void **)find_symbol(library, "blob"), NULL, &err),
               &err);
}

static void haunt(const char *emptied)
{
    sm_context context = {(uintptr_t)&context,
                          .return_address = (uintptr_t)find_entry(library) + 1};
    sm_error err;
    close_library(library);
    if (emptied)
        fclose(fopen(emptied, "w"));
    gc_require(sm_scan_context(gc_index, &context, NULL, NULL, &err), &err);
}

static void haunt_a_cursor(const char *question)
{
    struct {
        sm_context context;
        uint64_t frame[32];
    } stack = {.context = {(uintptr_t)&stack.context}};
    sm_frame frame;
    stack.context.return_address = (uintptr_t)find_symbol(library, "work");
    while (!sm_index_lookup(gc_index, stack.context.return_address, &frame.safepoint))
        stack.context.return_address++;
    sm_location root = frame.safepoint.bases[0];

    sm_cursor cursor;
    sm_error err;
    uint32_t position;
    sm_cursor_init(&cursor, gc_index, &stack.context);
    if (strcmp(question, "describe") != 0)
        require(sm_cursor_skim(&cursor, &frame, &err) == SM_OK, "sm_cursor_skim");
    close_library(library);
    if (strcmp(question, "position") == 0)
        gc_require(sm_cursor_position(&cursor, &root, &position, &err), &err);
    else if (strcmp(question, "function") == 0)
        gc_require(sm_cursor_function(&cursor, &(sm_frame_function){0}, &err), &err);
    else
        gc_require(sm_cursor_next(&cursor, &frame, &err), &err);
}

#ifdef __GLIBC__
static void isolate(const char *path)
{
    static Lmid_t space = LM_ID_NEWLM;
    void *opened = dlmopen(space, path, RTLD_NOW);
    require(opened && dlinfo(opened, RTLD_DI_LMID, &space) == 0, "dlmopen");
}
#endif

static sm_index_stats get_stats(void)
{
    sm_index_stats stats = {.size = sizeof stats};
    sm_index_get_stats(gc_index, &stats);
    return stats;
}

static void print_stats(void)
{
    sm_index_stats stats = get_stats();
    printf("safepoints=%zu,unchecked=%zu\n", stats.safepoints, stats.unchecked_modules);
}

static void add_up(void **const *slots, size_t count, void *data)
{
    uint64_t *totals = data;
    totals[0] += count;
    while (count--)
        totals[1] += (uintptr_t)*slots[count];
}

static void print_globals(void)
{
    sm_error err;
    uint64_t totals[2] = {0};
    gc_require(sm_scan_globals(gc_index, add_up, totals, &err), &err);
    printf("%" PRIu64 ",%" PRIu64 "\n", totals[0], totals[1]);
}

static void restart(uint32_t flags)
{
    gc_stop();
    gc_start((sm_index_options){.flags = flags}, true);
}

static void print_descriptors(void)
{
    int lowest_free = dup(STDOUT_FILENO);
    printf("%d\n", lowest_free);
    close(lowest_free);
}

/* Returns how many operands it took. */
static int obey(const char *command, char **operands)
{
    if (strcmp(command, "open") == 0)
        require((library = open_library(operands[0])) != NULL, command);
    else if (strcmp(command, "remove") == 0)
        require(unlink(operands[0]) == 0, command);
    else if (strcmp(command, "chdir") == 0)
        require(chdir(operands[0]) == 0, command);
    else if (strcmp(command, "race") == 0)
        race(operands[0]);
    else if (strcmp(command, "truncate") == 0)
        haunt(operands[0]);
#ifdef __GLIBC__
    else if (strcmp(command, "isolate") == 0)
        isolate(operands[0]);
#endif
    else if (strcmp(command, "move") == 0)
        return require(rename(operands[0], operands[1]) == 0, command), 2;
    else if (strcmp(command, "close") == 0)
        return close_library(library), 0;
    else if (strcmp(command, "sync") == 0)
        return sync_index(), 0;
    else if (strcmp(command, "add") == 0)
        return add_blob(), 0;
    else if (strcmp(command, "haunt") == 0)
        return haunt(NULL), 0;
    else if (strcmp(command, "describe") == 0 || strcmp(command, "position") == 0 ||
             strcmp(command, "function") == 0)
        return haunt_a_cursor(command), 0;
    else if (strcmp(command, "verify") == 0)
        return restart(SM_INDEX_VERIFY), 0;
    else if (strcmp(command, "no_files") == 0)
        return restart(SM_INDEX_NO_FILES), 0;
    else if (strcmp(command, "globals") == 0)
        return print_globals(), 0;
    else if (strcmp(command, "descriptors") == 0)
        return print_descriptors(), 0;
    else if (strcmp(command, "stats") == 0)
        return print_stats(), 0;
    else if (strcmp(command, "bytes") == 0)
        return printf("%zu\n", get_stats().bytes), 0;
    else
        return printf("%" PRIu64 "\n", run_entry()), 0;
    return 1;
}

int main(int argc, char **argv)
{
    gc_start((sm_index_options){0}, true);
    for (int i = 1; i < argc; i++)
        i += obey(argv[i], argv + i + 1);
    return 0;
}
