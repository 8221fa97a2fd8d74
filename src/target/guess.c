/*
 * libunwind's remote API, for a foreign frame that has no unwind data, or some that we cannot
 * follow. It is loaded privately and for good, as in verify mode, and knows only the host's CPU.
 */
#include "config.h"
#include "target/target.h"

#ifdef HAVE_LIBUNWIND

#include <dlfcn.h>
#include <libunwind.h>

#define QUOTE(name) #name
#define SYMBOL(name) QUOTE(name)
#define LIBRARY "libunwind-" SYMBOL(UNW_TARGET) ".so.8"

/* Exported, but in no public header. */
typedef int search_table_fn(unw_addr_space_t space, unw_word_t pc, unw_dyn_info_t *table,
                            unw_proc_info_t *found, int needs_unwind_info, void *data);

typedef struct sm_guesser {
    void *library;
    unw_addr_space_t space; /* NULL if the library cannot be used. */
    __typeof__(unw_destroy_addr_space) *destroy_space;
    __typeof__(unw_init_remote) *init;
    __typeof__(unw_step) *step;
    __typeof__(unw_get_reg) *get_register;
    __typeof__(unw_get_save_loc) *get_save_location;
    search_table_fn *search_table;

    sm_target *target;
    const sm_registers *regs;
    bool found_unwind_data;
} sm_guesser;

static int find_procedure(unw_addr_space_t space, unw_word_t pc, unw_proc_info_t *found,
                          int needs_unwind_info, void *data)
{
    sm_guesser *guesser = data;
    const sm_range *range =
        sm_registry_range_at(&guesser->target->index->registry, (sm_code_address){pc});
    sm_unwind_index index;
    if (!sm_target_file_of(range) ||
        !sm_unwind_table_index(&sm_object_of(range->module)->unwind, &index))
        return -UNW_ENOINFO;
    unw_dyn_info_t table = {
        .start_ip = range->start,
        .end_ip = range->end,
        .format = UNW_INFO_FORMAT_REMOTE_TABLE,
        .u.rti = {.segbase = index.address,
                  .table_len = index.row_count,
                  .table_data = index.rows_address},
    };
    int result = guesser->search_table(space, pc, &table, found, needs_unwind_info, data);
    guesser->found_unwind_data |= result >= 0 && needs_unwind_info;
    return result;
}

static void release_procedure(unw_addr_space_t space, unw_proc_info_t *found, void *data)
{
    (void)space, (void)found, (void)data;
}

static int find_dynamic_list(unw_addr_space_t space, unw_word_t *address, void *data)
{
    (void)space, (void)address, (void)data;
    return -UNW_ENOINFO;
}

static int access_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int writes,
                         void *data)
{
    (void)space;
    const sm_memory *memory = ((sm_guesser *)data)->regs->memory;
    return !writes && sm_memory_read(memory, address, value, sizeof *value) ? 0 : -UNW_EINVAL;
}

static int access_register(unw_addr_space_t space, unw_regnum_t reg, unw_word_t *value, int writes,
                           void *data)
{
    (void)space;
    const sm_registers *regs = ((sm_guesser *)data)->regs;
    bool is_pc = reg == (regs->arch->call_pushes ? UNW_REG_IP : 32);
    *value = regs->pc;
    return !writes && (is_pc ||
                       sm_registers_get(regs, sm_arch_column(regs->arch, (uint64_t)reg), value))
               ? 0
               : -UNW_EBADREG;
}

static void load(sm_guesser *guesser)
{
    static unw_accessors_t accessors = {.find_proc_info = find_procedure,
                                        .put_unwind_info = release_procedure,
                                        .get_dyn_info_list_addr = find_dynamic_list,
                                        .access_mem = access_memory,
                                        .access_reg = access_register};
    __typeof__(unw_create_addr_space) *create_space;
    void *library = guesser->library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (library && (create_space = dlsym(library, SYMBOL(unw_create_addr_space))) &&
        (guesser->destroy_space = dlsym(library, SYMBOL(unw_destroy_addr_space))) &&
        (guesser->init = dlsym(library, SYMBOL(unw_init_remote))) &&
        (guesser->step = dlsym(library, SYMBOL(unw_step))) &&
        (guesser->get_register = dlsym(library, SYMBOL(unw_get_reg))) &&
        (guesser->get_save_location = dlsym(library, SYMBOL(unw_get_save_loc))) &&
        (guesser->search_table = dlsym(library, SYMBOL(UNW_OBJ(dwarf_search_unwind_table)))))
        guesser->space = create_space(&accessors, 0);
}

static uint64_t saved_at(const sm_guesser *guesser, unw_cursor_t *cursor, unsigned column)
{
    unw_save_loc_t place;
    int reg = guesser->regs->arch->register_of[column];
    bool is_saved =
        guesser->get_save_location(cursor, reg, &place) >= 0 && place.type == UNW_SLT_MEMORY;
    return is_saved ? place.u.addr : 0;
}

/* A frame-pointer chain says nothing of the other registers, and its release 1.6 misplaces sp. */
static void take_registers(const sm_guesser *guesser, unw_cursor_t *cursor, sm_registers *caller)
{
    const sm_arch *arch = caller->arch;
    caller->known &= guesser->found_unwind_data ? SM_BIT(arch->root_count) - 1 : 0;
    for (unsigned column = 0; column < arch->root_count; column++) {
        uint64_t place = saved_at(guesser, cursor, column);
        if (place) {
            caller->at[column] = place;
            sm_registers_saved(caller, SM_BIT(column));
        }
    }
    caller->pc_at = saved_at(guesser, cursor, arch->ra_column);
    if (!guesser->found_unwind_data)
        caller->sp = arch->call_pushes && caller->pc_at ? caller->pc_at + arch->call_pushes : 0;
}

bool sm_guess_step(sm_target *target, const sm_walker *walker, sm_walk_frame *frame)
{
    if (target->arch != SM_NATIVE_ARCH)
        return false;
    if (!target->guesser && (target->guesser = calloc(1, sizeof(sm_guesser))))
        load(target->guesser);
    sm_guesser *guesser = target->guesser;
    if (!guesser || !guesser->space)
        return false;

    guesser->target = target;
    guesser->found_unwind_data = false;
    /* libunwind takes its first frame to be interrupted, not at a call. */
    sm_registers first = walker->regs;
    first.pc = sm_walker_instruction(walker).value;
    guesser->regs = &first;
    sm_registers *caller = &frame->exit.caller;
    *caller = walker->regs;
    unw_cursor_t cursor;
    bool stepped = guesser->init(&cursor, guesser->space, guesser) >= 0 &&
                   guesser->step(&cursor) > 0 &&
                   guesser->get_register(&cursor, UNW_REG_IP, &caller->pc) >= 0 &&
                   guesser->get_register(&cursor, UNW_REG_SP, &caller->sp) >= 0;
    if (stepped)
        take_registers(guesser, &cursor, caller);
    guesser->regs = NULL;
    frame->kind = SM_FRAME_FOREIGN;
    frame->exit.kind = SM_EXIT_WORKED_OUT;
    frame->exit.cfa = caller->sp;
    return stepped && caller->sp > walker->regs.sp;
}

void sm_guesser_destroy(sm_guesser *guesser)
{
    if (guesser && guesser->space)
        guesser->destroy_space(guesser->space);
    if (guesser && guesser->library)
        dlclose(guesser->library);
    free(guesser);
}

#else

bool sm_guess_step(sm_target *target, const sm_walker *walker, sm_walk_frame *frame)
{
    (void)target, (void)walker, (void)frame;
    return false;
}

void sm_guesser_destroy(struct sm_guesser *guesser)
{
    (void)guesser;
}

#endif
