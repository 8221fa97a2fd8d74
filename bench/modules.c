/* What the number of modules costs: to an add, to a scan, and in memory. */
#include "copies.h"
#include "timing.h"

#include <malloc.h>
#include <stdio.h>

#define FEW 100
#define MANY 10000
#define SPARE 1000
#define SCAN_ROUNDS 101
#define DEPTH 1000
#define CHURN_ROUNDS 100000

static copies jit;

static sm_module *add(sm_index *index, const sm_code *code)
{
    sm_module *module;
    sm_error err;
    if (sm_index_add(index, code, &module, &err) != SM_OK)
        die(err.message);
    return module;
}

static sm_index *index_with(size_t module_count)
{
    /* The linked originals stay out of it. */
    sm_index *index = synced_index((sm_index_options){.flags = SM_INDEX_NO_FILES});
    for (size_t i = 0; i < module_count; i++)
        add(index, &jit.modules[i]);
    return index;
}

static void print_row(const char *what, double *first, double *second, size_t count)
{
    summary a = summarise(first, count);
    summary b = summarise(second, count);
    printf("%-32s %8.1f ±%2.0f%% %10.1f ±%2.0f%% %8.2fx\n", what, a.median, a.spread, b.median,
           b.spread, b.median / a.median);
}

static void compare_adds(sm_index *few, sm_index *many)
{
    static double adds[2][SPARE], removes[2][SPARE];
    for (size_t round = 0; round < SPARE; round++) {
        /* An unmeasured add warms the module's own bytes, as compiling it would have. */
        const sm_code *code = &jit.modules[MANY + round];
        sm_index_remove(few, add(few, code));
        for (int i = 0; i < 2; i++) {
            sm_index *index = i ? many : few;
            double start = now_ns();
            sm_module *module = add(index, code);
            double added = now_ns();
            sm_index_remove(index, module);
            removes[i][round] = (now_ns() - added) / 1000;
            adds[i][round] = (added - start) / 1000;
        }
    }
    printf("\nModules of 100 safepoints %20s %15s %9s\n", "100 loaded", "10,000 loaded", "ratio");
    print_row("one add, microseconds", adds[0], adds[1], SPARE);
    print_row("one remove, microseconds", removes[0], removes[1], SPARE);
}

static void compare_scans(const char *what, bool cold, sm_index *one, sm_index *many)
{
    double samples[2][SCAN_ROUNDS];
    for (size_t round = 0; round < SCAN_ROUNDS; round++) {
        measurement m[2];
        for (int i = 0; i < 2; i++) {
            m[i] = (measurement){.functions = {jit.functions, MANY * FUNCTIONS_IN_MODULE},
                                 .depth = DEPTH,
                                 .seed = round,
                                 .cold = cold,
                                 .rescan = !cold,
                                 .by = {"", walk_sm_scan, i ? many : one}};
            measure(&m[i]);
            samples[i][round] = m[i].ns / DEPTH;
        }
        if (!m[0].roots.count || m[0].roots.sum != m[1].roots.sum)
            die("the two indexes gave different roots");
    }
    print_row(what, samples[0], samples[1], SCAN_ROUNDS);
}

static ptrdiff_t heap_in_use(void)
{
    struct mallinfo2 heap = mallinfo2();
    return (ptrdiff_t)(heap.uordblks + heap.hblkhd);
}

static void churn(sm_index *index)
{
    printf("\nGrowth of the heap over add-and-remove rounds, with 100 modules loaded\n");
    ptrdiff_t before = heap_in_use();
    for (size_t round = 1, next_shown = 10; round <= CHURN_ROUNDS; round++) {
        sm_index_remove(index, add(index, &jit.modules[FEW + round % MANY]));
        if (round == next_shown) {
            printf("after %6zu: %td bytes\n", round, heap_in_use() - before);
            next_shown *= 10;
        }
    }
}

int main(int argc, char **argv)
{
    if (argc != 2)
        die("usage: modules LIBRARY");
    jit = make_copies(load_code(argv[1]).map, MANY + SPARE);
    sm_index *few = index_with(FEW);
    sm_index *many = index_with(MANY);
    compare_adds(few, many);

    sm_code whole = jit.modules[0];
    whole.map_size = (size_t)((const char *)jit.modules[MANY].map - (const char *)whole.map);
    whole.eh_frame_size =
        (size_t)((const char *)jit.modules[MANY].eh_frame - (const char *)whole.eh_frame);
    sm_index *one = index_with(0);
    add(one, &whole);
    printf("\n1,000,000 safepoints %25s %15s %9s\n", "one module", "10,000 modules", "ratio");
    compare_scans("cold scan, ns a frame", true, one, many);
    compare_scans("scanned again, ns a frame", false, one, many);

    sm_index_destroy(one);
    sm_index_destroy(many);
    churn(few);
    sm_index_destroy(few);
    return 0;
}
