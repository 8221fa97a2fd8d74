/* registration LIBRARY: the time to index its map, and the index's size, for each safepoint. */
#include "code.h"
#include "llvm_table.h"
#include "timing.h"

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

int main(int argc, char **argv)
{
    static sm_blob blobs[MOST_BLOBS];
    size_t blob_count = 0;
    if (argc != 2)
        die("usage: registration LIBRARY");
    /* Each index has met the program's other libraries before it is timed. */
    sm_index *indexes[ROUNDS];
    for (size_t round = 0; round < ROUNDS; round++)
        indexes[round] = synced_index((sm_index_options){0});
    sm_parser map = load_code(argv[1]).map;
    while (blob_count < MOST_BLOBS && sm_parser_next(&map, &blobs[blob_count], NULL) == SM_OK)
        blob_count++;

    llvm_table_fn *const others[] = {fill_dense_map, fill_unordered_map};
    double samples[3][ROUNDS], bytes = 0, layouts = 0;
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
    print_result("memory", "index", &bytes, 1);
    print_result("memory", "layouts", &layouts, 1);
    return EXIT_SUCCESS;
}
