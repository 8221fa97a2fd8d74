/* The calls that look at each frame of a stack, and at no root. */
#include "walk/cursor.h"

typedef struct stack_job {
    /* For each frame. It may set `is_done`. */
    sm_status (*at_frame)(struct stack_job *job, const sm_cursor_state *cursor, sm_error *err);
    sm_index *index;
    const sm_scan_options *options;
    sm_error *err;
    sm_status status;
    bool is_done;
} stack_job;

static sm_status walk(stack_job *job, sm_context *context)
{
    sm_cursor cursor;
    sm_cursor_state *state = (sm_cursor_state *)&cursor;
    SM_TRY(sm_cursor_init_with(&cursor, job->index, context, job->options, job->err));
    while (!job->is_done) {
        SM_TRY(sm_cursor_step(state, job->err));
        if (state->frame.kind == SM_FRAME_END)
            break;
        SM_TRY(job->at_frame(job, state, job->err));
    }
    return SM_OK;
}

static void walk_own_stack(sm_context *context, void *data)
{
    stack_job *job = data;
    job->status = walk(job, context);
}

static sm_status run(stack_job *job, sm_context *context)
{
    if (context)
        return walk(job, context);
    sm_scan_options options;
    SM_TRY(sm_read_scan_options(&options, job->options, job->err));
    if (options.stack_delta)
        return SM_FAIL(job->err, SM_ERR_ARGUMENT, 0, SM_RUNNING_STACK_MOVED);
    sm_capture(walk_own_stack, job);
    return job->status;
}

static sm_status take_out_mark(stack_job *job, const sm_cursor_state *cursor, sm_error *err)
{
    const sm_registers *regs = &cursor->scanner.walker.regs;
    if (!cursor->mark || sm_replace_return_address(cursor->mark, regs->pc, regs->sp - regs->delta,
                                                   job->index->pc_mask))
        return SM_OK;
    return SM_FAIL(
        err, SM_ERR_UNSUPPORTED, regs->pc,
        "a mark's signature does not show which key signed it, so it cannot be taken out");
}

sm_status sm_stack_unmark(sm_index *index, sm_context *context, const sm_scan_options *options,
                          sm_error *err)
{
    return run(&(stack_job){take_out_mark, index, options, .err = err}, context);
}

typedef struct module_search {
    stack_job job;
    const sm_module *module;
    sm_code_extent span;
    uint64_t last_address; /* A recursion is looked for once. */
} module_search;

/* The module's own list, since the registry names only one of those that share a function. */
static sm_status look_in_module(stack_job *job, const sm_cursor_state *cursor, sm_error *err)
{
    (void)err;
    module_search *search = (module_search *)job;
    uint64_t address = sm_walker_instruction(&cursor->scanner.walker).value;
    if (address < search->span.start || address >= search->span.end ||
        address == search->last_address)
        return SM_OK;
    search->last_address = address;
    for (const sm_range *range = search->module->ranges; range; range = range->next_in_module)
        job->is_done |= address >= range->start && address < range->end;
    return SM_OK;
}

sm_status sm_stack_holds_module(sm_index *index, sm_context *context,
                                const sm_scan_options *options, const sm_module *module,
                                bool *holds, sm_error *err)
{
    *holds = true;
    if (!module)
        return SM_FAIL(err, SM_ERR_ARGUMENT, 0, "the module is null; sm_index_add gives one");
    module_search search = {
        {look_in_module, index, options, .err = err}, module, sm_module_span(module), 0};
    SM_TRY(run(&search.job, context));
    *holds = search.job.is_done;
    return SM_OK;
}
