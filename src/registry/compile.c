#include "registry/compile.h"

#include "registry/frame_checks.h"
#include "table/table.h"

typedef struct function_state {
    const sm_map_function *listed;
    sm_rule_finder rules;
    bool frame_is_fixed; /* Checked to have no area that its stack size omits. */
} function_state;

static sm_status check_handlers(const sm_index_options *options, const sm_shape *shape,
                                sm_error *err)
{
    if (shape->has_narrow && !options->visit_narrow)
        return SM_FAIL(err, SM_ERR_NO_HANDLER, 0,
                       "a root is 32 bits wide; set visit_narrow in sm_index_options");
    if (shape->object_count && !options->visit_object)
        return SM_FAIL(err, SM_ERR_NO_HANDLER, 0,
                       "an object on the stack is live; set visit_object in sm_index_options");
    return SM_OK;
}

/* Finding sp from the CFA needs the whole frame's size. */
static sm_status check_size_is_exact(const sm_arch *arch, function_state *state, sm_error *err)
{
    if (!state->frame_is_fixed && arch->has_scalable_frame &&
        sm_rule_finder_has_code(&state->rules) &&
        arch->has_scalable_frame(state->rules.code, state->rules.code_size))
        return SM_FAIL(err, SM_ERR_UNSUPPORTED, 0,
                       "this frame holds SVE objects and makes a fastcc or tailcc call, after "
                       "which its stack pointer is not certain; use the C convention for its "
                       "calls");
    state->frame_is_fixed = true;
    return SM_OK;
}

static sm_status build_shape(sm_compiler *compiler, function_state *state, const sm_call_site *site,
                             sm_shape_id *id, sm_error *err)
{
    const sm_function *function = &state->listed->function;
    const sm_source *source = compiler->source;
    const sm_shape *shape;
    SM_TRY(sm_check_locations(compiler->arch, site->rule, site->stack_size, site->record,
                              site->statepoint, err));
    SM_TRY(sm_shape_build(&compiler->shapes, site, &shape, err));
    SM_TRY(check_handlers(compiler->options, shape, err));
    if (shape->sp_from_cfa)
        SM_TRY(check_size_is_exact(compiler->arch, state, err));
    if (shape->has_site)
        SM_TRY(sm_sites_add(&compiler->module->sites, sm_blob_of(compiler, state->listed),
                            site->record, function, site->statepoint, err));
    if (source->found_statepoint)
        source->found_statepoint(source->data, function->address, site, shape);
    SM_TRY(sm_shape_pool_hold(compiler->pool, &compiler->module->shapes, shape, id, err));

    /* Only a site for which nothing was done but to build its shape can stand for another. */
    if (!shape->has_site && !shape->sp_from_cfa && !source->found_statepoint)
        *sm_shape_memo_place(&compiler->memo, site) =
            (sm_remembered_shape){site->record->data, compiler->pool->slots.items[*id].shape,
                                  site->stack_size, *id, site->record->version};
    return SM_OK;
}

SM_INLINE sm_status compile_record(sm_compiler *compiler, function_state *state,
                                   const sm_record *record, sm_error *err)
{
    const sm_function *function = &state->listed->function;
    bool has_default_id = record->id == SM_DEFAULT_STATEPOINT_ID;
    bool is_known = has_default_id && !compiler->options->classify;
    bool is_statepoint = is_known;
    sm_statepoint parts;
    if (!is_known)
        SM_TRY(sm_classify(compiler->options, record, &is_statepoint, &parts, err));
    if (!is_statepoint)
        return sm_sites_add(&compiler->module->sites, sm_blob_of(compiler, state->listed), record,
                            function, NULL, err);

    sm_entry entry = {.address = function->address + record->instruction_offset};
    sm_status status = sm_find_rule(&state->rules, entry.address, err);
    if (status == SM_ERR_CONFLICT && !has_default_id)
        sm_error_prefix(err, "unless record %" PRIu64 " is a plain stackmap, to classify as such: ",
                        record->id);
    SM_TRY(status);

    sm_call_site site = {entry.address, function->stack_size, record, &parts, &state->rules.rule};
    const sm_remembered_shape *remembered = sm_shape_memo_place(&compiler->memo, &site);
    if (has_default_id && sm_shape_memo_holds(remembered, &site)) {
        entry.shape = remembered->id;
    } else {
        if (is_known)
            SM_TRY(sm_classify(compiler->options, record, &is_statepoint, &parts, err));
        SM_TRY(build_shape(compiler, state, &site, &entry.shape, err));
    }
    compiler->entries.items[compiler->entries.count++] = entry;
    return SM_OK;
}

static sm_status check_address(uint64_t address, sm_error *err)
{
    if (address >= SM_ADDRESS_LIMIT)
        return SM_FAIL(err, SM_ERR_LIMIT, 0, "managed code must lie below 2^48");
    return SM_OK;
}

/* `*at` follows the work, to say where a failure was. */
static sm_status compile_function(sm_compiler *compiler, const sm_map_function *copies,
                                  size_t count, uint64_t *at, sm_error *err)
{
    const sm_source *source = compiler->source;
    uint64_t start = *at = copies->function.address;
    SM_TRY(check_address(start, err));
    sm_ownership ownership =
        source->whose_function ? source->whose_function(source->data, start) : SM_OWN_FUNCTION;
    if (ownership == SM_SKIPPED_FUNCTION)
        return SM_OK;
    sm_fde fde;
    SM_TRY(source->find_fde(source->data, start, &fde, err));

    function_state state;
    state.frame_is_fixed = false;
    SM_TRY(sm_choose_copy(compiler, copies, count, &fde, &state.listed, err));
    if (ownership == SM_SHARED_FUNCTION && !sm_fits_the_code(compiler, state.listed, &fde))
        return SM_OK;
    sm_rule_finder_init(&state.rules, compiler, state.listed, &fde);
    state.rules.check_calls |= ownership == SM_BORROWED_FUNCTION;

    uint64_t end = start + 1;
    sm_record record = state.listed->first_record;
    do {
        *at = start + record.instruction_offset;
        end = sm_max(end, *at);
        SM_TRY(check_address(*at, err));
        SM_TRY(compile_record(compiler, &state, &record, err));
    } while (sm_next_record_of(state.listed, &record));

    if (!source->found_function)
        return SM_OK;
    bool has_fde = fde.start != fde.end;
    return source->found_function(source->data, has_fde ? fde.start : start,
                                  has_fde ? fde.end : end, &fde, err);
}

static int by_address(const void *a, const void *b)
{
    return SM_COMPARE(((const sm_entry *)a)->address, ((const sm_entry *)b)->address);
}

/* Returns SM_OK if the source takes the refusal instead. */
static sm_status refuse(const sm_compiler *compiler, uint64_t function, uint64_t at,
                        const sm_error *refusal, sm_error *err)
{
    const sm_source *source = compiler->source;
    if (source->refused && refusal->status != SM_ERR_MEMORY) {
        source->refused(source->data, function, at, refusal);
        return SM_OK;
    }
    sm_error_copy(err, refusal);
    sm_module_blame(compiler->module, at, err);
    return refusal->status;
}

static sm_status compile_functions(sm_compiler *compiler, sm_error *err)
{
    sm_error refusal;
    for (size_t first = 0, count; first < compiler->functions.count; first += count) {
        const sm_map_function *copies = &compiler->functions.items[first];
        uint64_t at = 0;
        count = sm_count_copies(compiler, first);
        /* mold gives address 0 to a function that it discarded. */
        if (copies->function.address &&
            compile_function(compiler, copies, count, &at, &refusal) != SM_OK)
            SM_TRY(refuse(compiler, copies->function.address, at, &refusal, err));
    }

    SM_SORT(&compiler->entries, by_address);
    for (size_t i = 1; i < compiler->entries.count; i++) {
        uint64_t at = compiler->entries.items[i].address;
        if (at == compiler->entries.items[i - 1].address) {
            sm_error_set(&refusal, SM_ERR_CONFLICT, 0, "two statepoints have this return address");
            SM_TRY(refuse(compiler, at - 1, at, &refusal, err));
        }
    }
    return SM_OK;
}

sm_status sm_compile(sm_compiler *compiler, sm_error *err)
{
    sm_module *module = compiler->module;
    compiler->shapes.arch = compiler->arch;
    SM_TRY(sm_list_functions(compiler, err));
    if (!SM_RESERVE(&compiler->entries, compiler->record_count) ||
        !sm_shape_memo_init(&compiler->memo, compiler->record_count))
        return SM_OUT_OF_MEMORY(err);
    SM_TRY(compile_functions(compiler, err));
    if (!sm_address_set_init(&module->safepoints, compiler->entries.items, compiler->entries.count))
        return SM_OUT_OF_MEMORY(err);
    return sm_sites_seal(&module->sites, err);
}

void sm_compiler_fini(sm_compiler *compiler)
{
    free(compiler->entries.items);
    free(compiler->memo.places);
    free(compiler->blobs.items);
    free(compiler->functions.items);
    sm_shape_builder_fini(&compiler->shapes);
}
