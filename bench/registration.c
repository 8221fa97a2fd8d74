/*
 * registration LIBRARY: the time to index its map, and the index's size, for each safepoint.
 * BENCH_OTHER_RELEASE may name another release's libstackmap.so, to time that too.
 */
#include "code.h"
#include "llvm_table.h"
#include "timing.h"

#include <dlfcn.h>
#include <stdlib.h>

#define ROUNDS 15
#define MOST_BLOBS 1000

static double built_at;

static void note_time(void)
{
    built_at = now_ns();
}

static sm_index_stats stats_of(sm_index *index)
{
    sm_index_stats stats = {.size = sizeof stats};
    sm_index_get_stats(index, &stats);
    return stats;
}

static struct {
    __typeof__(sm_index_sync) *sync;
    __typeof__(sm_index_destroy) *destroy;
    sm_index *indexes[ROUNDS];
} other;

static void open_other_release(const char *path)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_DEEPBIND);
    if (!library)
        die(dlerror());
    __typeof__(sm_index_create) *create = dlsym(library, "sm_index_create");
    sm_index_options options = {.size = sizeof options, .flags = SM_INDEX_STATEPOINTS_BY_SHAPE};
    other.sync = dlsym(library, "sm_index_sync");
    other.destroy = dlsym(library, "sm_index_destroy");
    for (size_t round = 0; round < ROUNDS; round++) {
        if (create(&options, &other.indexes[round], NULL) || other.sync(other.indexes[round], NULL))
            die("the other release cannot make an index");
    }
}

static double time_other_release(size_t round)
{
    double start = now_ns();
    if (other.sync(other.indexes[round], NULL) != SM_OK)
        die("the other release cannot index the library");
    double took = now_ns() - start;
    other.destroy(other.indexes[round]);
    return took;
}

int main(int argc, char **argv)
{
    static sm_blob blobs[MOST_BLOBS];
    size_t blob_count = 0;
    if (argc != 2)
        die("usage: registration LIBRARY");
    const char *other_release = getenv("BENCH_OTHER_RELEASE");
    if (other_release)
        open_other_release(other_release);
    /* Each index has met the program's other libraries before it is timed. */
    sm_index *indexes[ROUNDS];
    for (size_t round = 0; round < ROUNDS; round++)
        indexes[round] = synced_index((sm_index_options){0});
    sm_parser map = load_code(argv[1]).map;
    while (blob_count < MOST_BLOBS && sm_parser_next(&map, &blobs[blob_count], NULL) == SM_OK)
        blob_count++;

    llvm_table_fn *const others[] = {fill_dense_map, fill_unordered_map};
    double samples[4][ROUNDS], bytes = 0, layouts = 0;
    for (size_t round = 0; round < ROUNDS; round++) {
        sm_error err;
        double start = now_ns();
        if (sm_index_sync(indexes[round], &err) != SM_OK)
            die(err.message);
        note_time();
        sm_index_stats stats = stats_of(indexes[round]);
        samples[0][round] = (built_at - start) / (double)stats.safepoints;
        bytes = (double)stats.bytes / (double)stats.safepoints;
        layouts = (double)stats.layouts;
        sm_index_destroy(indexes[round]);
        if (other_release)
            samples[3][round] = time_other_release(round) / (double)stats.safepoints;

        for (size_t i = 0; i < 2; i++) {
            start = now_ns();
            if (others[i](blobs, blob_count, note_time) != stats.safepoints)
                die("the tables have different numbers of records");
            samples[1 + i][round] = (built_at - start) / (double)stats.safepoints;
        }
    }
    print_result("registration", "sm_index_sync", samples[0], ROUNDS);
    print_result("registration", "DenseMap", samples[1], ROUNDS);
    print_result("registration", "unordered_map", samples[2], ROUNDS);
    if (other_release)
        print_result("registration", "other release", samples[3], ROUNDS);
    print_result("memory", "index", &bytes, 1);
    print_result("memory", "layouts", &layouts, 1);
    return EXIT_SUCCESS;
}
