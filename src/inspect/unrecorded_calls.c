/*
 * A callee *may collect* if it has statepoints, or is a library function that calls back.
 *
 * No code is disassembled: each byte is tried as the start of a call. Other bytes that happen to
 * name such a callee exactly are too unlikely to matter, in a warning.
 */
#include "inspect/unrecorded_calls.h"

#define LONGEST_STUB 24

typedef SM_VECTOR(uint64_t) addresses;

typedef struct call_search {
    const sm_object *object;
    const sm_arch *arch;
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
    /* Damaged symbols cost only these names. */
    sm_symbols symbols = {0};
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
    if (search->object->info.is_relocatable && holds(&search->references, address + call.field))
        return true;
    if (call.is_through_slot)
        return !search->object->info.is_relocatable && holds(&search->references, call.target);
    /* Until it is relocated, a call seems to lead to itself or to the next instruction. */
    if (call.target - address > call.size && holds(&search->callees, call.target))
        return true;
    const sm_section *section = sm_object_code_section(search->object, call.target);
    uint64_t size =
        section ? sm_min(section->address + section->size - call.target, LONGEST_STUB) : 0;
    const uint8_t *stub = size ? sm_object_code(search->object, call.target, size) : NULL;
    uint64_t slot = stub ? search->arch->slot_of_stub(stub, size, call.target) : 0;
    return slot && holds(&search->references, slot);
}

/* Returns the first such call's return address, or 0. */
static uint64_t find_unrecorded_call(const call_search *search, uint64_t start, uint64_t end)
{
    const uint8_t *code = sm_object_code(search->object, start, end - start);
    for (uint64_t at = start; code && at < end; at++) {
        sm_named_call call = search->arch->read_call(code + (at - start), end - at, at);
        if (call.size && !holds(&search->recorded, at + call.size) && may_collect(search, call, at))
            return at + call.size;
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

sm_status sm_check_unrecorded_calls(const sm_checker *checker, const sm_elf_module *file,
                                    const sm_function_list *listed, sm_error *err)
{
    call_search search = {.object = file->object, .arch = file->source.arch};
    list_callees(&search, listed);
    for (size_t first = 0, count; first < listed->functions.count; first += count) {
        const sm_map_function *copies = &listed->functions.items[first];
        count = sm_count_copies(listed, first);
        sm_unwind_entry entry;
        if (!holds(&search.callees, copies->address) ||
            sm_unwind_find(&file->unwind, (sm_code_address){copies->address}, &entry, NULL) ||
            !entry.handle)
            continue;
        list_recorded(&search, listed, copies, count);
        uint64_t next = first + count < listed->functions.count ? copies[count].address : entry.end;
        uint64_t found = search.is_out_of_memory ? 0
                                                 : find_unrecorded_call(&search, copies->address,
                                                                        sm_min(entry.end, next));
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
