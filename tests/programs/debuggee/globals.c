/* Holds numbers as roots of each newer kind, and waits for its input to end. */
#include <stackmap.h>
#include <stackmap/managed.h>
#include <stdio.h>

typedef void SM_GC *value;

static value latest;
struct {
    long number;
    value object;
} table[3];

static void *wait_in_scope(void **roots, void *unused)
{
    roots[0] = (void *)0x50;
    puts("ready");
    fflush(stdout);
    getchar();
    return unused;
}

static int add_a_global(void)
{
    static uint64_t in_jit[2] = {0, 0x30};
    const uint64_t list[] = {(uintptr_t)in_jit, 2, sizeof *in_jit};
    sm_function_name name = {(uintptr_t)in_jit, "in_jit"};
    sm_code code = {sizeof code, .names = &name, .name_count = 1, .globals = list,
                    .globals_size = sizeof list};
    sm_index *index;
    return sm_index_create(NULL, &index, NULL) || sm_index_add(index, &code, NULL, NULL);
}

int main(int argc, char **argv)
{
    (void)argv;
    value many[argc + 1];
    latest = (value)0x10;
    table[2].object = (value)0x20;
    many[argc] = (value)0x40;
    return add_a_global() || sm_with_roots(1, wait_in_scope, NULL) || !many[argc];
}
