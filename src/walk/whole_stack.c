/* The calls that look at each frame of a stack, and at no root. */
#include "walk/cursor.h"

typedef struct stack_job {
    sm_status (*work)(struct stack_job *job, sm_cursor_state *cursor);
    sm_index *index;
    const sm_scan_options *options;
    sm_error *err;
    sm_status status;
} stack_job;

static void work_on(sm_context *context, void *data)
{
    stack_job *job = data;
    sm_cursor cursor;
    job->status = sm_cursor_init_with(&cursor, job->index, context, job->options, job->err);
    if (job->status == SM_OK)
        job->status = job->work(job, (sm_cursor_state *)&cursor);
}

static sm_status run(stack_job *job, sm_context *context)
{
    sm_scan_options options;
    SM_TRY(sm_read_scan_options(&options, job->options, job->err));
    if (!context && options.stack_delta)
        return SM_FAIL(job->err, SM_ERR_ARGUMENT, 0, SM_RUNNING_STACK_MOVED);
    if (context)
        work_on(context, job);
    else
        sm_capture(work_on, job);
    return job->status;
}

static sm_status take_out_marks(stack_job *job, sm_cursor_state *cursor)
{
    return sm_unmark(&cursor->scanner.walker, cursor->start, 0, false, job->err);
}

sm_status sm_stack_unmark(sm_index *index, sm_context *context, const sm_scan_options *options,
                          sm_error *err)
{
    return run(&(stack_job){take_out_marks, index, options, .err = err}, context);
}

typedef struct module_search {
    stack_job job;
    const sm_module *module;
    bool is_held;
} module_search;

/* The module's own list, since the registry names only one of those that share a function. */
static sm_status look_for_module(stack_job *job, sm_cursor_state *cursor)
{
    module_search *search = (module_search *)job;
    sm_span span = sm_module_span(search->module);
    for (uint64_t last = 0; !search->is_held;) {
        SM_TRY(sm_cursor_step(cursor, job->err));
        if (cursor->frame.kind == SM_FRAME_END)
            break;
        uint64_t address = sm_walker_instruction(&cursor->scanner.walker).value;
        if (!sm_span_has(span, address) || address == last)
            continue;
        last = address; /* A recursion is looked for once. */
        for (const sm_range *range = search->module->ranges; range; range = range->next_in_module)
            search->is_held |= address >= range->start && address < range->end;
    }
    return SM_OK;
}

sm_status sm_stack_holds_module(sm_index *index, sm_context *context,
                                const sm_scan_options *options, const sm_module *module,
                                bool *holds, sm_error *err)
{
    *holds = true;
    if (!module)
        return SM_FAIL(err, SM_ERR_ARGUMENT, 0, "the module is null; sm_index_add gives one");
    module_search search = {{look_for_module, index, options, .err = err}, module, false};
    SM_TRY(run(&search.job, context));
    *holds = search.is_held;
    return SM_OK;
}
