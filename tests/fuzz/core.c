/* The core reader, and walks of what it accepts. No file is found, so the vDSO is all their code.
 */
#include "fuzz.h"

#include <stackmap/snapshot.h>

size_t fuzz_inputs_accepted;

static bool count_frame(const sm_target_frame *frame, void *left)
{
    (void)frame;
    return --*(int *)left > 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    sm_snapshot *snapshot;
    sm_target *target;
    sm_error err;
    if (sm_snapshot_open_core(data, size, size % 2 ? "/dev/null" : NULL, &snapshot, &err) != SM_OK)
        return 0;
    fuzz_inputs_accepted++;
    sm_target_options options = {
        .size = sizeof options, .sysroot = "/dev/null/", .debug_dir = "/dev/null"};
    sm_snapshot_describe(snapshot, &options);
    if (sm_target_create(&options, &target, &err) == SM_OK) {
        const sm_snapshot_thread *thread;
        for (size_t i = 0; (thread = sm_snapshot_get_thread(snapshot, i)); i++)
            sm_target_walk(target, thread->get_register, thread->thread, count_frame, &(int){1000},
                           &err);
    }
    sm_target_destroy(target);
    sm_snapshot_close(snapshot);
    return 0;
}
