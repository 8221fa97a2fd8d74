/*
 * Deoptimisation: when a guard in deopt.ll fails, the runtime rebuilds an interpreter's frame from
 * the compiled one, and the interpreter finishes the call.
 */
#include "semispace.h"

#include <inttypes.h>
#include <stdio.h>

#define LOCALS 2
#define STACK_LIMIT 4

typedef enum opcode {
    PUSH,
    LOAD,
    UNBOX,
    ADD,
    MULTIPLY,
    RETURN
} opcode;

typedef struct instruction {
    opcode op;
    int64_t operand;
} instruction;

typedef union value {
    int64_t integer;
    const int64_t *box; /* In the GC heap. */
} value;

typedef struct interpreter_frame {
    uint64_t pc;
    value locals[LOCALS];
    value stack[STACK_LIMIT];
    uint32_t depth;
} interpreter_frame;

/* f(box, n) = 5000000000 + n * 1000 + *box */
static const instruction bytecode[] = {
    {PUSH, 5000000000}, {LOAD, 1},  {PUSH, 1000}, {MULTIPLY, 0}, {ADD, 0},
    {LOAD, 0},          {UNBOX, 0}, {ADD, 0},     {RETURN, 0},
};

int64_t compiled(const int64_t *box, int64_t n);
int64_t deoptimize(void);

static sm_index *the_index;

/* It never allocates. One that did would have to give its frames to the collector as roots. */
static int64_t interpret(interpreter_frame frame)
{
    for (value *end = frame.stack + frame.depth;; frame.pc++) {
        instruction next = bytecode[frame.pc];
        switch (next.op) {
        case PUSH:
            end++->integer = next.operand;
            break;
        case LOAD:
            *end++ = frame.locals[next.operand];
            break;
        case UNBOX:
            end[-1].integer = *end[-1].box;
            break;
        case ADD:
            end--;
            end[-1].integer += end->integer;
            break;
        case MULTIPLY:
            end--;
            end[-1].integer *= end->integer;
            break;
        case RETURN:
            return end[-1].integer;
        }
    }
}

static value read_value(const sm_cursor *cursor, const sm_location *location, const char *role)
{
    value read;
    sm_error err;
    if (sm_cursor_read(cursor, location, &read, sizeof read, &err) != SM_OK)
        gc_die(err.message);
    const char *source = location->kind == SM_LOCATION_CONSTANT   ? "constant"
                         : location->kind == SM_LOCATION_REGISTER ? "register"
                                                                  : "spilled";
    printf("  %-5s %-8s %" PRId64 "\n", role, source, read.integer);
    return read;
}

static void rebuild_frame(sm_context *context, void *data)
{
    /* The runtime's own frames come first. The youngest managed one is where the guard failed. */
    sm_cursor cursor;
    sm_frame frame;
    sm_cursor_init(&cursor, the_index, context);
    do {
        sm_error err;
        if (sm_cursor_next(&cursor, &frame, &err) != SM_OK)
            gc_die(err.message);
    } while (frame.kind == SM_FRAME_FOREIGN);

    uint32_t count = frame.safepoint.deopt_count;
    if (count < 1 + LOCALS || count > 1 + LOCALS + STACK_LIMIT)
        gc_die("the caller has no deopt state that fits an interpreter frame");

    interpreter_frame *rebuilt = data;
    const sm_location *next = frame.safepoint.deopt;
    rebuilt->pc = (uint64_t)read_value(&cursor, next++, "pc").integer;
    for (uint32_t i = 0; i < LOCALS; i++)
        rebuilt->locals[i] = read_value(&cursor, next++, "local");
    rebuilt->depth = count - 1 - LOCALS;
    for (uint32_t i = 0; i < rebuilt->depth; i++)
        rebuilt->stack[i] = read_value(&cursor, next++, "stack");
}

/* Called by compiled code, which returns the result as its own. */
int64_t deoptimize(void)
{
    /*
     * A real runtime allocates here, to make the objects that the compiler optimised away. That
     * must come before the reading: a collection updates the compiled frame, but not copies of it.
     */
    gc_alloc(0, 1);

    interpreter_frame frame = {0};
    sm_park(rebuild_frame, &frame);
    printf("  resuming with the box at %p\n", (const void *)frame.locals[0].box);
    return interpret(frame);
}

static bool run(int64_t content, int64_t n)
{
    int64_t *box = gc_alloc(0, 1);
    *box = content;
    int64_t expected = interpret((interpreter_frame){.locals = {{.box = box}, {.integer = n}}});

    printf("n = %" PRId64 ", with the box at %p\n", n, (void *)box);
    int64_t result = compiled(box, n); /* C holds no roots, so `box` is stale after this. */
    printf("  result %" PRId64 " (%s)\n", result, result == expected ? "right" : "WRONG");
    return result == expected;
}

int main(void)
{
    the_index = gc_start((gc_config){.space_bytes = 1 << 16, .stress = true});
    bool right = run(42, 7);
    right &= run(43, 3000000);
    gc_stop();
    return !right;
}
