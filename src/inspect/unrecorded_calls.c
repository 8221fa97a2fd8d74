/*
 * A callee *may collect* if it has statepoints, or is a library function that calls back.
 *
 * No code is disassembled: each byte is tried as the start of a call. Other bytes that happen to
 * name such a callee exactly are too unlikely to matter, in a warning.
 */
#include "inspect/unrecorded_calls.h"

typedef SM_VECTOR(uint64_t) addresses;

typedef struct call_search {
    const sm_object *object;
    const sm_arch *arch;
    const sm_unwind_table *unwind;
    addresses callees;    /* Those that may collect. */
    addresses references; /* The places of the relocations that name one. */
    addresses recorded;   /* The current function's return addresses. */
    bool is_out_of_memory;
} call_search;

static int by_value(const void *a, const void *b)
{
    return SM_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static bool holds(const addresses *sorted, uint64_t address)
{
    return sorted->count &&
           bsearch(&address, sorted->items, sorted->count, sizeof address, by_value);
}

/* LLVM also gives `exit` no record, but a collection in an exit handler is too rare to warn of. */
static bool calls_back(const char *name)
{
    size_t length = strcspn(name, "@");
    return (length == 5 && !memcmp(name, "qsort", 5)) ||
           (length == 7 && !memcmp(name, "bsearch", 7));
}

static void note_reference(const sm_reference *reference, void *data)
{
    call_search *search = data;
    /* On x86-64 a call counts from its end, which its addend makes up for. */
    uint64_t callee = reference->value +
                      (search->object->info.is_relocatable && search->arch->call_pushes ? 4 : 0);
    if (calls_back(reference->name) || (reference->is_defined && holds(&search->callees, callee)))
        search->is_out_of_memory |= !SM_APPEND(&search->references, reference->place);
}

static bool has_statepoint(const sm_function_list *listed, const sm_map_function *function)
{
    sm_record_iterator records = sm_records_of(listed, function);
    sm_statepoint parts;
    while (!sm_record_as_statepoint(&records.record, &parts)) {
        if (!sm_next_record(&records))
            return false;
    }
    return true;
}

static void list_callees(call_search *search, const sm_function_list *listed)
{
    for (size_t i = 0; i < listed->functions.count; i++) {
        const sm_map_function *function = &listed->functions.items[i];
        if (function->address && has_statepoint(listed, function))
            search->is_out_of_memory |= !SM_APPEND(&search->callees, function->address);
    }
    /* Only a static program has the C library's own. Damaged symbols cost only these names. */
    sm_symbols symbols = {0};
    if (!search->object->info.is_relocatable &&
        !sm_object_find_section(search->object, ".gnu.version_r"))
        search->object->format->list_symbols(search->object, &symbols, NULL);
    for (size_t i = 0; i < symbols.count; i++) {
        if (calls_back(sm_symbol_name(&symbols.items[i])))
            search->is_out_of_memory |= !SM_APPEND(&search->callees, symbols.items[i].address);
    }
    free(symbols.items);
    SM_SORT(&search->callees, by_value);
    sm_elf_each_reference(search->object, note_reference, search);
    SM_SORT(&search->references, by_value);
}

static bool may_collect(const call_search *search, sm_named_call call, uint64_t address)
{
    bool is_linked = !search->object->info.is_relocatable;
    uint64_t reference =
        is_linked ? sm_object_slot_of_call(search->object, call) : address + call.field;
    /* Until it is relocated, a call seems to lead to itself or to the next instruction. */
    return (reference && holds(&search->references, reference)) ||
           (!call.is_through_slot && call.target - address > call.size &&
            holds(&search->callees, call.target));
}

/*
 * Returns the first such call's return address, or 0. The function ends by `limit`. Its own end is
 * costly to find, and matters only if there is such a call.
 */
static uint64_t find_unrecorded_call(const call_search *search, uint64_t start, uint64_t limit)
{
    const sm_arch *arch = search->arch;
    const sm_section *section = sm_object_code_section(search->object, start);
    size_t size = section ? sm_min(limit, section->address + section->size) - start : 0;
    const uint8_t *code = size ? sm_object_code(search->object, start, size) : NULL;
    uint8_t sign_at = arch->call_sign.at, sign = arch->call_sign.bits;
    for (size_t at = 0; code && at + sign_at < size; at++) {
        if ((code[at + sign_at] & sign) != sign)
            continue;
        sm_named_call call = arch->read_call(code + at, size - at, start + at);
        uint64_t after = start + at + call.size;
        if (!call.size || holds(&search->recorded, after) ||
            (arch->padding_after_call && holds(&search->recorded, after + 1)) ||
            !may_collect(search, call, start + at))
            continue;
        sm_unwind_entry entry = {0};
        sm_unwind_find(search->unwind, (sm_code_address){start}, &entry, NULL);
        return entry.handle && after <= entry.end ? after : 0;
    }
    return 0;
}

static void list_recorded(call_search *search, const sm_function_list *listed,
                          const sm_map_function *copies, size_t count)
{
    search->recorded.count = 0;
    for (size_t i = 0; i < count; i++) {
        sm_record_iterator records = sm_records_of(listed, &copies[i]);
        do
            search->is_out_of_memory |=
                !SM_APPEND(&search->recorded, copies->address + records.record.instruction_offset);
        while (sm_next_record(&records));
    }
    SM_SORT(&search->recorded, by_value);
}

sm_status sm_check_unrecorded_calls(const sm_checker *checker, const sm_file_module *file,
                                    const sm_function_list *listed, sm_error *err)
{
    call_search search = {
        .object = file->object, .arch = file->source.arch, .unwind = &file->unwind};
    list_callees(&search, listed);
    for (size_t first = 0, count; first < listed->functions.count; first += count) {
        const sm_map_function *copies = &listed->functions.items[first];
        count = sm_count_copies(listed, first);
        if (!copies->address || !has_statepoint(listed, copies))
            continue;
        list_recorded(&search, listed, copies, count);
        uint64_t next =
            first + count < listed->functions.count ? copies[count].address : UINT64_MAX;
        uint64_t found =
            search.is_out_of_memory ? 0 : find_unrecorded_call(&search, copies->address, next);
        if (found)
            sm_report_function(checker, "no-record", false, copies->address, found,
                               "this call has no record, and its callee has statepoints or calls "
                               "back, as qsort does; a collection there would be refused, so mark "
                               "the call nobuiltin, and not gc-leaf-function");
    }
    free(search.callees.items);
    free(search.references.items);
    free(search.recorded.items);
    return search.is_out_of_memory ? SM_OUT_OF_MEMORY(err) : SM_OK;
}
