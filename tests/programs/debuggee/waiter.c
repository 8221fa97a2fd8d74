/* Waits for the end of its input under many managed frames, and a C frame with a dynamic array. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

uint64_t descend(uint64_t depth);
void *box_in_place(uint64_t value);
uint64_t opaque(uint64_t number);
void gc_collect(void);
void wait_for_input(char *buffer);

static volatile size_t length = 24;

void *box_in_place(uint64_t value)
{
    static uint64_t only;
    only = value;
    return &only;
}

uint64_t opaque(uint64_t number)
{
    return number;
}

__attribute__((noinline)) void wait_for_input(char *buffer)
{
    puts("ready");
    fflush(stdout);
    exit((int)read(STDIN_FILENO, buffer, 1));
}

static void (*volatile waiter)(char *buffer) = wait_for_input;

/* gcc frees the array by the instruction with which makecontext's trampoline starts. */
void gc_collect(void)
{
    for (;;) {
        char buffer[length];
        waiter(buffer);
    }
}

int main(int argc, char **argv)
{
    return (int)descend(strtoull(argv[argc - 1], NULL, 0));
}
