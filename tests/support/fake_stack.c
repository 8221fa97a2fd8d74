#include "support/fake_stack.h"

#include "arch/native.h"

#include <sys/mman.h>

#define MOST_ROOTS 600
#define CALL_AT 20
#define GUARD_BYTES ((size_t)65536)

/*
 *  cfa ->  return address
 *          saved registers
 *          locals, some of them roots     <- these count from the frame pointer, or from sp
 *          pushed arguments, or an alloca <- only with a frame pointer, and not in the stack size
 *  sp  ->
 */
typedef struct fake_layout {
    uint64_t address;
    test_row row;
    size_t words, pushed_words;
    bool is_dynamic;
    size_t root_count;
    sm_location roots[MOST_ROOTS];
    size_t base_of[MOST_ROOTS];
} fake_layout;

static bool chance(uint64_t *seed, unsigned percent)
{
    return random_below(seed, 100) < percent;
}

static void add_root(fake_layout *layout, uint64_t *seed, sm_location where, unsigned derived)
{
    size_t index = layout->root_count++;
    layout->roots[index] = where;
    layout->base_of[index] =
        index && chance(seed, derived) ? layout->base_of[random_below(seed, index)] : index;
}

/* Percentages of a program's functions. A kernel's long runs need frames that are all alike. */
typedef struct habits {
    unsigned frame_pointers, huge, large, derived, dynamic;
    unsigned scattered_saves; /* These make more rules than an entry can number. */
} habits;

static const habits all_habits[] = {
    {30, 2, 10, 20, 20, 0}, {0, 0, 0, 0, 0, 0},      {100, 0, 5, 0, 0, 0},  {0, 0, 100, 0, 0, 0},
    {0, 30, 50, 0, 0, 0},   {100, 2, 30, 0, 100, 0}, {100, 0, 5, 0, 50, 0}, {30, 0, 5, 20, 20, 90},
};

static void choose_layout(fake_layout *layout, uint64_t *seed, habits usual, unsigned oddity,
                          bool managed)
{
    bool has_fp = chance(seed, usual.frame_pointers);
    bool scatters = chance(seed, usual.scattered_saves);
    uint8_t top = 1;
    for (unsigned column = 0; column < SM_NATIVE_ARCH->root_count; column++) {
        bool is_frame_record = has_fp && column == SM_FP_COLUMN;
        top += !is_frame_record && scatters ? random_below(seed, 3) : 0;
        if (is_frame_record || chance(seed, scatters ? 60 : 15))
            layout->row.saved_word[column] = ++top;
    }
    size_t locals = random_below(seed, chance(seed, usual.huge)    ? 1500
                                       : chance(seed, usual.large) ? 100
                                                                   : 10);
    layout->words = top + locals;
    layout->is_dynamic = has_fp && chance(seed, usual.dynamic);
    layout->pushed_words = layout->is_dynamic               ? random_below(seed, 20)
                           : has_fp && chance(seed, oddity) ? 2
                                                            : 0;
    layout->row.cfa_column = has_fp ? SM_FP_COLUMN : SM_NATIVE_ARCH->sp_column;
    layout->row.cfa_offset = has_fp ? 16 : (uint32_t)layout->words * 8;
    if (!managed)
        return;

    bool from_fp = layout->is_dynamic || layout->pushed_words || (has_fp && chance(seed, 50));
    unsigned derived = chance(seed, usual.derived) ? 40 : 0;
    unsigned density = chance(seed, 10) ? 1 : 35;
    for (size_t i = 0; i < locals && layout->root_count < MOST_ROOTS - SM_MAX_PRESERVED; i++) {
        sm_location where = SLOT((int64_t)i * 8);
        if (from_fp) {
            where.reg = COLUMN_REGISTER(SM_FP_COLUMN);
            where.value -= (int64_t)layout->words * 8 - 16;
        }
        if (chance(seed, density))
            add_root(layout, seed, where, derived);
    }
    for (unsigned column = has_fp; column < SM_NATIVE_ARCH->root_count; column++) {
        if (layout->row.saved_word[column] && chance(seed, oddity))
            add_root(layout, seed, IN_COLUMN(column), derived);
    }
}

static void describe(fake_code *code, const fake_layout *layout)
{
    sm_location locations[3 + 2 * MOST_ROOTS] = {NO_DEOPT};
    size_t count = 3;
    for (size_t i = layout->root_count; i-- > 0;) {
        locations[count++] = layout->roots[layout->base_of[i]];
        locations[count++] = layout->roots[i];
    }
    test_record record = {SM_DEFAULT_STATEPOINT_ID, CALL_AT, count, locations, 0, NULL};
    uint64_t size = layout->is_dynamic ? SM_DYNAMIC_STACK_SIZE
                                       : layout->words * 8 - SM_NATIVE_ARCH->call_pushes;
    test_function function = {layout->address, size, 1, &record};
    put_blob(&code->map, &(test_blob){3, 1, &function, 0, NULL});
}

void fake_program_init(fake_program *program, uint64_t seed, unsigned oddity)
{
    *program = (fake_program){.layouts = calloc(FAKE_FUNCTIONS, sizeof(fake_layout))};
    habits usual = all_habits[seed % SM_COUNT(all_habits)];
    /* AArch64 Linux maps code in the last 4 GB below 2^48. */
    uint64_t zone = seed % 4 < 2 ? 0x6100 : 0xfffc;
    put_cie(&program->code.eh_frame);
    for (size_t i = 0; i < FAKE_FUNCTIONS; i++) {
        fake_layout *layout = &program->layouts[i];
        /* Pairs of functions in different zones have the same low address bits. Those of the first
         * pair's return addresses are 0, like an empty entry's. */
        layout->address = ((zone + i % 2 * (1 + i % 3)) << 32 | (i / 2 * 64)) - CALL_AT;
        if (zone == 0xfffc && i == FAKE_FUNCTIONS - 1)
            layout->address = SM_BIT(48) - 64;
        bool managed = !chance(&seed, oddity);
        choose_layout(layout, &seed, usual, oddity, managed);
        put_simple_fde(&program->code.eh_frame, layout->address, 64, &layout->row);
        if (managed)
            describe(&program->code, layout);
    }
}

void fake_program_fini(fake_program *program)
{
    fake_code_fini(&program->code);
    free(program->layouts);
}

/* A register while the stack is built, oldest frame first. */
typedef struct live_register {
    uint64_t value;
    size_t root; /* Its index plus 1, if it holds one. */
} live_register;

static void spill(fake_stack *stack, live_register *reg, uint64_t *slot)
{
    *slot = reg->value;
    if (reg->root)
        stack->roots.items[reg->root - 1].slot = slot;
    *reg = (live_register){0};
}

static uint64_t *push_frame(fake_stack *stack, const fake_layout *layout, uint64_t *cfa,
                            live_register *regs, size_t frame)
{
    for (unsigned column = 0; column < SM_NATIVE_PRESERVED; column++) {
        if (layout->row.saved_word[column])
            spill(stack, &regs[column], cfa - layout->row.saved_word[column]);
    }
    if (layout->row.cfa_column == SM_FP_COLUMN)
        regs[SM_FP_COLUMN].value = (uintptr_t)(cfa - 2);

    uint64_t *sp = cfa - layout->words - layout->pushed_words;
    size_t first = stack->roots.count;
    EXPECT(SM_RESERVE(&stack->roots, layout->root_count));
    for (size_t i = 0; i < layout->root_count; i++) {
        sm_location where = layout->roots[i];
        fake_root *root = &stack->roots.items[stack->roots.count++];
        *root = (fake_root){.base_value = (first + layout->base_of[i] + 1) << 16, .frame = frame};
        root->value = root->base_value + i - layout->base_of[i];
        if (where.kind == SM_LOCATION_REGISTER) {
            regs[sm_arch_column(SM_NATIVE_ARCH, where.reg)] =
                (live_register){root->value, stack->roots.count};
        } else {
            root->slot = (where.reg == SP_REGISTER ? sp : cfa - 2) + where.value / 8;
            *root->slot = root->value;
        }
    }
    sp[-1] = layout->address + CALL_AT;
    return sp;
}

void fake_stack_init(fake_stack *stack, const fake_program *program, uint64_t seed, size_t depth)
{
    const fake_layout **frames = calloc(depth + 1, sizeof(const fake_layout *));
    size_t words = sizeof(sm_context) / 8 + 1;
    for (size_t i = 0, period = 0, recursion_end = 0; i < depth; i++) {
        if (i >= recursion_end && chance(&seed, 1)) {
            period = 1 + random_below(&seed, 10);
            recursion_end = i + random_below(&seed, 400);
        }
        frames[i] = period && i < recursion_end && i >= period
                        ? frames[i - period]
                        : &program->layouts[random_below(&seed, FAKE_FUNCTIONS)];
        words += frames[i]->words + frames[i]->pushed_words;
    }

    size_t bytes = sm_align_up(words * 8, GUARD_BYTES);
    char *memory = mmap(NULL, bytes + 2 * GUARD_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0);
    EXPECT(mprotect(memory + GUARD_BYTES, bytes, PROT_READ | PROT_WRITE) == 0);
    *stack = (fake_stack){.low = (uint64_t *)(memory + GUARD_BYTES),
                          .high = (uint64_t *)(memory + GUARD_BYTES + bytes),
                          .frame_sp = calloc(depth + 1, sizeof(uint64_t *))};
    /* Dead words are full of old return addresses, and of near misses. */
    for (uint64_t *word = stack->high - words; word < stack->high; word++)
        *word = program->layouts[random_below(&seed, FAKE_FUNCTIONS)].address + CALL_AT +
                (chance(&seed, 50) ? SM_BIT(random_below(&seed, 64)) : 0);

    live_register regs[SM_NATIVE_PRESERVED] = {0};
    uint64_t *sp = stack->frame_sp[depth] = stack->high;
    sp[-1] = (uintptr_t)sm_enter_return;
    for (size_t i = depth; i-- > 0;)
        sp = stack->frame_sp[i] = push_frame(stack, frames[i], sp, regs, i);
    stack->context = (sm_context *)sp - 1;
    stack->context->made_at = (uintptr_t)stack->context;
    for (unsigned column = 0; column < SM_NATIVE_PRESERVED; column++)
        spill(stack, &regs[column], &stack->context->saved[column]);
    free(frames);
}

void fake_stack_fini(fake_stack *stack)
{
    munmap((char *)stack->low - GUARD_BYTES,
           (size_t)(stack->high - stack->low) * 8 + 2 * GUARD_BYTES);
    free(stack->frame_sp);
    free(stack->roots.items);
}

/* One base in five stays where it is. */
static uint64_t movement(uint64_t base_value)
{
    return (base_value >> 16 & 0xffffff) % 5 << 44;
}

void move_fake_roots(void **const *slots, size_t count, void *data)
{
    EXPECT(count > 0);
    for (size_t i = 0; i < count; i++)
        *(uint64_t *)slots[i] += movement(*(uint64_t *)slots[i]);
    *(size_t *)data += count;
}

void assert_fake_roots_moved(const fake_stack *stack, size_t frames, size_t visited)
{
    size_t bases = 0;
    for (size_t i = 0; i < stack->roots.count; i++) {
        const fake_root *root = &stack->roots.items[i];
        bool covered = root->frame < frames;
        EXPECT(*root->slot == root->value + (covered ? movement(root->base_value) : 0));
        bases += covered && root->value == root->base_value;
    }
    EXPECT(visited == bases);
}
