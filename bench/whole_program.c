/* The example's collector and workload, with stack maps and on LLVM's shadow stack, in ms. */
#include "../examples/semispace.h"
#include "timing.h"

#define HEIGHT 12
#define REPEATS 100
#define ROUNDS 21
#define SPACE_BYTES (1 << 20)

typedef struct shadow_frame {
    struct shadow_frame *next;
    const int32_t *root_count;
    void *roots[];
} shadow_frame;

extern shadow_frame *llvm_gc_root_chain;
uint64_t binary_trees(uint64_t tallest);
uint64_t shadow_trees(uint64_t tallest);

/* The linker sends the collector's sm_scan here. */
__typeof__(sm_scan) __real_sm_scan, __wrap_sm_scan;

sm_status __wrap_sm_scan(sm_index *index, sm_visit_fn *visit, void *data, sm_error *err)
{
    if (!llvm_gc_root_chain)
        return __real_sm_scan(index, visit, data, err);
    for (shadow_frame *frame = llvm_gc_root_chain; frame; frame = frame->next) {
        for (int32_t i = 0; i < *frame->root_count; i++)
            visit(&(void **){&frame->roots[i]}, 1, data);
    }
    return SM_OK;
}

int main(void)
{
    uint64_t (*const workloads[])(uint64_t) = {binary_trees, shadow_trees};
    double samples[2][ROUNDS];
    for (size_t round = 0; round < ROUNDS; round++) {
        uint64_t sums[2] = {0}, copied[2];
        for (size_t i = 0; i < 2; i++) {
            gc_start((gc_config){.space_bytes = SPACE_BYTES});
            double start = now_ns();
            for (int repeat = 0; repeat < REPEATS; repeat++)
                sums[i] += workloads[i](HEIGHT);
            samples[i][round] = (now_ns() - start) / 1e6;
            copied[i] = gc_stop().bytes_copied;
        }
        if (sums[0] != sums[1] || copied[0] != copied[1] || !copied[0])
            die("the two programs did different work");
    }
    print_result("whole program", "stack maps", samples[0], ROUNDS);
    print_result("whole program", "shadow stack", samples[1], ROUNDS);
    return 0;
}
