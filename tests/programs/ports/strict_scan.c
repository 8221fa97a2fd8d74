/* Scans from main(), for the first time, where any system call but write and exit is fatal. */
#include "support/collector.h"

#include <stdint.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define STRICT_MODE 1

uint64_t run(void);

static void count(void **const *slots, size_t number, void *total)
{
    (void)slots;
    *(size_t *)total += number;
}

static void scan_strictly(void)
{
    static int calls;
    size_t roots = 0;
    if (++calls < 4)
        return;
    if (prctl(PR_SET_SECCOMP, STRICT_MODE) != 0)
        _exit(77);
    bool is_right = sm_scan(gc_index, count, &roots, NULL) == SM_OK && roots;
    syscall(SYS_exit, !is_right || write(STDOUT_FILENO, "scanned\n", 8) != 8);
}

int main(void)
{
    gc_start((sm_index_options){0}, false);
    gc_instead = scan_strictly;
    run();
    return 1;
}
