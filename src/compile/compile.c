#include "compile/compile.h"

#include "arch/convention.h"
#include "compile/call_rule.h"
#include "compile/classify.h"
#include "compile/copies.h"
#include "compile/drafts.h"
#include "compile/frame_checks.h"
#include "compile/roots.h"
#include "format/layout.h"

#define LARGEST_STACK_SIZE (INT32_MAX - SM_WORD)

typedef struct compiler {
    sm_compilation *job;
    sm_source *source;
    sm_root_sorter sorter;
    sm_drafts drafts;

    /* The last statepoint's, which the next one nearly always shares. */
    sm_draft *draft;
    sm_call_rule call;
    uint32_t rule_number;
    bool has_rule;

    /* The current function's. */
    const sm_map_function *function;
    sm_rule_finder rules;
    bool is_noted;    /* In the draft, as one that has a safepoint. */
    bool is_unscaled; /* Checked to have no area that its stack size omits. */
} compiler;

SM_INLINE sm_status choose_draft(compiler *self, sm_return_address address, sm_error *err)
{
    if (address.value >= SM_ADDRESS_LIMIT)
        return SM_FAIL(err, SM_ERR_LIMIT, 0, "managed code must lie below 2^48");
    if (SM_LIKELY(self->draft && address.value - self->draft->base - 1 < SM_TABLE_SPAN))
        return SM_OK;
    self->has_rule = self->is_noted = false;
    self->draft = sm_draft_for(&self->drafts, self->source, address);
    return self->draft ? SM_OK : SM_OUT_OF_MEMORY(err);
}

static bool keeps_positions(const sm_source *source, const sm_statepoint *statepoint)
{
    return source->options->flags & SM_INDEX_ROOT_POSITIONS && statepoint &&
           (statepoint->pair_count || statepoint->object_count);
}

static sm_status note_site(compiler *self, const sm_record *record, const sm_statepoint *statepoint,
                           sm_error *err)
{
    const sm_map_function *function = self->function;
    sm_new_site site = {
        .key = (uint32_t)(function->address + record->instruction_offset - self->draft->base),
        .stack_size = function->stack_size,
        .record = record,
        .statepoint = statepoint,
        .blob = sm_blob_of(&self->job->listed, function),
        .is_lent = self->source->lends_sections,
        .blob_number = function->blob,
        .keeps_positions = keeps_positions(self->source, statepoint),
    };
    return self->job->makes_no_tables ? SM_OK
                                      : sm_site_draft_add(&self->draft->table.sites, &site, err);
}

sm_status sm_check_handlers(const sm_index_options *options, bool has_narrow_root, bool has_object,
                            sm_error *err)
{
    if (options->flags & SM_INDEX_HANDLERS_IN_SCANS)
        return SM_OK;
    if (has_narrow_root && !options->visit_narrow)
        return SM_FAIL(err, SM_ERR_NO_HANDLER, 0,
                       "a root is 32 bits wide; set visit_narrow in sm_index_options");
    if (has_object && !options->visit_object)
        return SM_FAIL(err, SM_ERR_NO_HANDLER, 0,
                       "an object on the stack is live; set visit_object in sm_index_options");
    return SM_OK;
}

/* With a frame pointer, LLVM counts from sp only in functions that push no arguments. */
static bool must_find_sp_from_cfa(const sm_arch *arch, const sm_call_site *site)
{
    return site->rule->cfa_column != arch->sp_column && site->stack_size <= LARGEST_STACK_SIZE &&
           sm_convention_of(arch, site->statepoint->calling_convention)->may_pop &&
           sm_record_counts_from_sp(arch, site->record);
}

/* The map's sizes and offsets leave out scalable vectors, which lie below the saved registers. */
static sm_status check_size_is_exact(compiler *self, const sm_call_site *site, bool sp_from_cfa,
                                     sm_error *err)
{
    const sm_arch *arch = self->source->arch;
    if (!arch->has_scalable_frame || self->is_unscaled ||
        site->rule->cfa_column == arch->sp_column ||
        !(sp_from_cfa || sm_has_slot_among_saves(arch, site->rule, site->stack_size, site->record)))
        return SM_OK;
    sm_bytes code = sm_rule_finder_code(&self->rules);
    if (arch->has_scalable_frame(code.data, code.size))
        return SM_FAIL(err, SM_ERR_UNSUPPORTED, 0, "this frame holds %s objects and %s",
                       arch->scalable_vectors,
                       sp_from_cfa ? "makes a fastcc or tailcc call, after which its stack pointer "
                                     "is not certain; use the C convention for its calls"
                                   : "has a slot beyond them, whose offset leaves them out; "
                                     "compile it with the stackmap pass");
    self->is_unscaled = true;
    return SM_OK;
}

/* Fills the layout's `rule` and `frame_size`. */
static sm_status give_rule(compiler *self, const sm_call_site *site, bool is_new,
                           sm_general_layout *layout, sm_error *err)
{
    const sm_arch *arch = self->source->arch;
    bool is_by_sp = site->rule->cfa_column == arch->sp_column;
    bool sp_from_cfa = must_find_sp_from_cfa(arch, site);
    SM_TRY(check_size_is_exact(self, site, sp_from_cfa, err));

    uint8_t flags = (uint8_t)site->statepoint->flags |
                    (sm_has_exposed_runs(site->record, site->statepoint) ? SM_EXPOSES_SLOTS : 0);
    if (is_new || !self->has_rule || self->call.sp_from_cfa != sp_from_cfa ||
        self->call.calling_convention != site->statepoint->calling_convention ||
        self->call.flags != flags) {
        sm_call_rule call = {*site->rule, (uint16_t)site->statepoint->calling_convention, flags,
                             sp_from_cfa};
        call.rule.cfa_offset = is_by_sp ? 0 : call.rule.cfa_offset;
        if (!self->has_rule || memcmp(&call, &self->call, sizeof call) != 0)
            SM_TRY(sm_encode_rule(&self->draft->table.encoder, &call, &self->rule_number, err));
        self->call = call;
        self->has_rule = true;
    }
    layout->rule = self->rule_number;
    layout->frame_size = is_by_sp      ? (uint32_t)site->rule->cfa_offset
                         : sp_from_cfa ? (uint32_t)site->stack_size + arch->call_pushes
                                       : 0;
    return SM_OK;
}

static sm_status add_entry(compiler *self, sm_return_address address, uint32_t layout,
                           sm_error *err)
{
    sm_table_draft *table = &self->draft->table;
    uint32_t key = (uint32_t)(address.value - self->draft->base);
    size_t count = table->entries.count;
    self->draft->is_out_of_order |= count && key <= sm_entry_key(table->entries.items[count - 1]);
    /* The function may start in the table before. */
    uint32_t offset = (uint32_t)(address.value - self->function->address);
    uint32_t function = key - (uint32_t)sm_min(sm_max(offset, 1), key) + 1;
    if (!SM_APPEND(&table->entries, (sm_entry)layout << 32 | key) ||
        (!self->is_noted && !SM_APPEND(&table->functions, function)))
        return SM_OUT_OF_MEMORY(err);
    self->is_noted = true;
    return SM_OK;
}

static sm_status compile_record(compiler *self, sm_record *record, sm_error *err)
{
    const sm_source *source = self->source;
    sm_statepoint parts;
    sm_call_site site = {.function = self->function->address,
                         .stack_size = self->function->stack_size,
                         .record = record,
                         .statepoint = &parts,
                         .rule = &self->rules.reader.rule};
    bool is_statepoint, is_new_rule;
    SM_TRY(sm_classify(source->options, record, &is_statepoint, &parts, err));
    if (is_statepoint)
        sm_skip_padding(&self->rules, record);
    site.address.value = site.function + record->instruction_offset;
    SM_TRY(choose_draft(self, site.address, err));
    if (!is_statepoint)
        return note_site(self, record, NULL, err);

    bool has_default_id = record->id == SM_DEFAULT_STATEPOINT_ID;
    sm_status status = sm_find_rule(&self->rules, site.address, &is_new_rule, err);
    if (status == SM_ERR_CONFLICT && !has_default_id)
        sm_error_prefix(err, "unless record %" PRIu64 " is a plain stackmap, to classify as such: ",
                        record->id);
    SM_TRY(status);

    sm_general_layout *layout;
    uint32_t encoded;
    SM_TRY(sm_check_locations(source->arch, site.rule, site.stack_size, record, &parts, err));
    SM_TRY(sm_sort_roots(&self->sorter, &site, &layout, err));
    SM_TRY(sm_check_handlers(source->options, sm_has_narrow_root(layout),
                             sm_has_stack_object(layout), err));
    SM_TRY(give_rule(self, &site, is_new_rule, layout, err));
    SM_TRY(sm_encode_general(&self->draft->table.encoder, source->arch, layout, &encoded, err));
    if (!has_default_id || parts.deopt_count || keeps_positions(source, &parts))
        SM_TRY(note_site(self, record, &parts, err));
    if (self->job->observer)
        self->job->observer->accepted(self->job->observer, &site, layout);
    return add_entry(self, site.address, encoded, err);
}

static sm_status compile_function(compiler *self, const sm_map_function *copies, size_t count,
                                  sm_error *err)
{
    sm_compilation *job = self->job;
    sm_source *source = self->source;
    uint64_t start = job->failed_at = copies->address;
    if (start >= SM_ADDRESS_LIMIT)
        return SM_FAIL(err, SM_ERR_LIMIT, 0, "managed code must lie below 2^48");
    sm_unwind_entry entry;
    sm_ownership ownership = SM_OWN_FUNCTION;
    SM_TRY(source->find_function(source, (sm_code_address){start}, &entry, &ownership, err));
    if (ownership == SM_SKIPPED_FUNCTION)
        return SM_OK;
    SM_TRY(sm_choose_copy(&job->listed, source, copies, count, &entry, &self->function, err));
    if (ownership == SM_SHARED_FUNCTION &&
        !sm_fits_the_code(&job->listed, source, self->function, &entry))
        return SM_OK;

    sm_rule_finder_init(&self->rules, source, self->function, &entry);
    self->rules.check_calls |= ownership == SM_BORROWED_FUNCTION;
    self->is_noted = self->is_unscaled = false;
    sm_record_iterator records = sm_records_of(&job->listed, self->function);
    do {
        job->failed_at = start + records.record.instruction_offset;
        SM_TRY(compile_record(self, &records.record, err));
    } while (sm_next_record(&records));

    sm_function_code code = {sm_span_between(entry.start, entry.end), entry.handle};
    if (!entry.handle)
        code.span = (sm_span){start, sm_max(self->function->last_offset, 1)};
    return !job->functions || SM_APPEND(job->functions, code) ? SM_OK : SM_OUT_OF_MEMORY(err);
}

/* Returns SM_OK if an observer takes the refusal instead. */
static sm_status refuse(const sm_compilation *job, uint64_t function, const sm_error *refusal,
                        sm_error *err)
{
    if (!job->observer || refusal->status == SM_ERR_MEMORY)
        return sm_error_copy(err, refusal);
    job->observer->refused(job->observer, function, job->failed_at, refusal);
    return SM_OK;
}

static sm_status compile_all(compiler *self, sm_error *err)
{
    sm_compilation *job = self->job;
    const sm_function_list *listed = &job->listed;
    sm_error refusal;
    for (size_t first = 0, count; first < listed->functions.count; first += count) {
        const sm_map_function *copies = &listed->functions.items[first];
        count = sm_count_copies(listed, first);
        /* mold gives address 0 to a function that it discarded. */
        if (copies->address && compile_function(self, copies, count, &refusal) != SM_OK)
            SM_TRY(refuse(job, copies->address, &refusal, err));
    }

    for (size_t i = 0; i < self->drafts.count; i++) {
        uint32_t repeated = sm_draft_sort(&self->drafts.items[i]);
        if (!repeated)
            continue;
        job->failed_at = self->drafts.items[i].base + repeated;
        sm_error_set(&refusal, SM_ERR_CONFLICT, 0, "two statepoints have this return address");
        SM_TRY(refuse(job, job->failed_at - 1, &refusal, err));
    }
    return job->makes_no_tables ? SM_OK : sm_drafts_finish(&self->drafts, job, err);
}

sm_status sm_compile(sm_compilation *compilation, sm_error *err)
{
    SM_TRY(sm_list_functions(&compilation->listed, compilation->source, err));
    compiler self = {.job = compilation,
                     .source = compilation->source,
                     .sorter.arch = compilation->source->arch};
    sm_status status = compile_all(&self, err);
    sm_root_sorter_fini(&self.sorter);
    sm_drafts_fini(&self.drafts);
    return status;
}

void sm_compilation_fini(sm_compilation *compilation)
{
    sm_function_list_fini(&compilation->listed);
    sm_safepoints_fini(&compilation->safepoints);
}
