/* The runtime of leak.ll. Each line of input is a request. docs/debugging.md finds the leak. */
#include "semispace.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#define CONFIG_WORDS 10000

void serve(void);
uint64_t *load_config(void);
bool wait_for_request(void);
void answer(uint64_t port);

uint64_t *load_config(void)
{
    uint64_t *config = gc_alloc(0, CONFIG_WORDS);
    config[2] = 8080;
    printf("process %d has an object of %d words at %p\n", getpid(), CONFIG_WORDS, (void *)config);
    return config;
}

bool wait_for_request(void)
{
    char line[256];
    fflush(stdout);
    return fgets(line, sizeof line, stdin);
}

void answer(uint64_t port)
{
    printf("answered on port %" PRIu64 "\n", port);
}

int main(void)
{
    /* Some systems let only a process's ancestors trace it. */
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    gc_start((gc_config){.space_bytes = 1 << 20});
    serve();
    gc_stop();
    return 0;
}
