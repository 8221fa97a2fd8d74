#include "compile/call_rule.h"

#include "compile/frame_checks.h"

#define STALE_HINT                                                                         \
    "; the map may be of another copy of this function (weak, or COMDAT), so compile all " \
    "copies alike, make them internal, or use smprep --compact"

/* A damaged FDE can claim any extent, so only the pages that the map vouches for are read. */
sm_bytes sm_rule_finder_code(sm_rule_finder *finder)
{
    sm_source *source = finder->source;
    const sm_unwind_entry *entry = finder->reader.entry;
    if (!finder->has_asked_for_code && entry->handle) {
        uint64_t start = finder->function->address;
        uint64_t vouched = sm_align_up(start + finder->function->last_offset, SM_SMALLEST_PAGE);
        uint64_t size = sm_min(entry->end, vouched) - start;
        const uint8_t *code =
            source->find_code ? source->find_code(source, start, size) : sm_pointer(start);
        finder->code = (sm_bytes){code, code ? (size_t)size : 0};
    }
    finder->has_asked_for_code = true;
    return finder->code;
}

static sm_bytes get_code(void *finder)
{
    return sm_rule_finder_code(finder);
}

/* Member by member, since the reader is large. */
void sm_rule_finder_init(sm_rule_finder *finder, sm_source *source, const sm_map_function *function,
                         const sm_unwind_entry *entry)
{
    finder->source = source;
    finder->function = function;
    finder->check_calls = source->check_calls;
    finder->has_asked_for_code = false;
    finder->code = (sm_bytes){0};

    sm_rule_reader *reader = &finder->reader;
    reader->arch = source->arch;
    reader->entry = entry;
    reader->function = function->address;
    reader->get_code = get_code;
    reader->data = finder;
    reader->work_left = source->work_left;
    reader->has_started = false;
}

static sm_status rule_without_unwind_data(sm_rule_finder *finder, sm_error *err)
{
    const sm_source *source = finder->source;
    uint64_t stack_size = finder->function->stack_size;
    if (!(source->options->flags & SM_INDEX_TRUST_STACK_SIZES))
        return SM_FAIL(err, SM_ERR_NO_UNWIND, 0,
                       "a managed function has no unwind data; give it the uwtable attribute%s",
                       source->is_linked ? "" : ", and add the module that holds its code first");
    if (stack_size > INT32_MAX - SM_WORD)
        return SM_FAIL(err, SM_ERR_NO_UNWIND, 0,
                       "a managed function with a dynamic frame has no unwind data, so its stack "
                       "size is of no use; give it the uwtable attribute");
    sm_rule_from_size(&finder->reader.rule, source->arch, (int32_t)stack_size);
    return SM_OK;
}

static sm_status check_rule(const sm_rule_finder *finder, sm_error *err)
{
    const sm_arch *arch = finder->source->arch;
    const sm_rule *rule = &finder->reader.rule;
    if (rule->ends_stack ||
        (rule->cfa_column != arch->sp_column && rule->cfa_column >= arch->root_count))
        return SM_FAIL(err, SM_ERR_NO_UNWIND, 0,
                       "the unwind data does not lead from this managed call to its caller");
    uint64_t stack_size = finder->function->stack_size;
    SM_TRY(sm_check_not_outlined(arch, stack_size, err));
    if (rule->cfa_column != arch->sp_column)
        return SM_OK;

    /* Where LLVM pushes arguments, they make the frame larger than its stack size. */
    int64_t room = (int64_t)rule->cfa_offset - arch->call_pushes;
    if (rule->cfa_offset <= 0 || room < 0 || stack_size > (uint64_t)room ||
        (stack_size < (uint64_t)room && !arch->pushes_arguments))
        return SM_FAIL(err, SM_ERR_CONFLICT, 0,
                       "the map gives a stack size of %" PRId64
                       ", and the unwind data %" PRId64 STALE_HINT,
                       (int64_t)stack_size, room);
    return SM_OK;
}

sm_status sm_find_rule(sm_rule_finder *finder, sm_return_address address, bool *is_new,
                       sm_error *err)
{
    const sm_unwind_entry *entry = finder->reader.entry;
    *is_new = true;
    if (!entry->handle)
        return rule_without_unwind_data(finder, err);

    /* The rule at the return address itself may be past the callee's pop, or the function's end. */
    sm_code_address call = sm_call_before(address);
    if (call.value < entry->start || call.value >= entry->end)
        return SM_FAIL(err, SM_ERR_CONFLICT, 0, "a record lies outside its function" STALE_HINT);
    if (finder->check_calls || !finder->source->may_lack_code) {
        sm_bytes code = sm_rule_finder_code(finder);
        if (!code.data && !finder->source->may_lack_code)
            return SM_FAIL(err, SM_ERR_MALFORMED, 0,
                           "the code of this function is not there to read");
        if (finder->check_calls && code.data &&
            !finder->source->arch->ends_with_call(code.data,
                                                  address.value - finder->function->address))
            return SM_FAIL(err, SM_ERR_CONFLICT, 0, "a statepoint follows no call" STALE_HINT);
    }
    SM_TRY(sm_read_rule(&finder->reader, call, is_new, err));
    return *is_new ? check_rule(finder, err) : SM_OK;
}
