/* Follows a target's descriptor to the code that it has added. Any of it may be damaged. */
#include "format/descriptor.h"
#include "target/target.h"

#define LARGEST_MAP (1 << 30)

#define DAMAGED(err, address, what) SM_DAMAGED_LIST(err, "added code", address, what)

typedef struct added_module {
    sm_source source;
    sm_target *target;
    SM_VECTOR(sm_described_function) functions; /* Each `fde` is our copy. */
    sm_bytes map;
} added_module;

/* Replaces an unwind entry's address in the target by that of our copy. */
static sm_status copy_entry(sm_target *target, uint64_t *address, sm_error *err)
{
    if (!SM_RESERVE(&target->copied_entries, 1))
        return SM_OUT_OF_MEMORY(err);
    sm_unwind_entry **copy = &target->copied_entries.items[target->copied_entries.count++];
    sm_status status = sm_unwind_entry_copy(&target->memory, *address, copy, err);
    if (status != SM_OK)
        return status == SM_ERR_MEMORY ? status : DAMAGED(err, *address, "an FDE");
    *address = (uintptr_t)*copy;
    return SM_OK;
}

/* Falling addresses are also what keeps a damaged list from looping. */
static sm_status read_functions(added_module *added, uint64_t next, sm_error *err)
{
    for (uint64_t limit = UINT64_MAX; next;) {
        sm_described_function function;
        if (!sm_memory_read(&added->target->memory, next, &function, sizeof function) ||
            function.start >= function.end || function.end > limit)
            return DAMAGED(err, next, "a function");
        if (!SM_APPEND(&added->functions, function))
            return SM_OUT_OF_MEMORY(err);
        limit = function.start;
        next = function.next;
    }
    return SM_OK;
}

static sm_status read_contents(added_module *added, const sm_described_module *described,
                               sm_error *err)
{
    for (size_t i = 0; i < added->functions.count; i++) {
        if (added->functions.items[i].fde)
            SM_TRY(copy_entry(added->target, &added->functions.items[i].fde, err));
    }
    if (!described->packed_size)
        return SM_OK;
    if (described->packed_size > LARGEST_MAP)
        return DAMAGED(err, described->packed_map, "a map");
    sm_bytes packed = {malloc((size_t)described->packed_size), (size_t)described->packed_size};
    if (!packed.data)
        return SM_OUT_OF_MEMORY(err);
    sm_status status = sm_memory_read(&added->target->memory, described->packed_map,
                                      (void *)packed.data, packed.size)
                           ? sm_unpack_map(packed, LARGEST_MAP, &added->map, err)
                           : DAMAGED(err, described->packed_map, "a map");
    free((void *)packed.data);
    return status;
}

static int below(const void *pc, const void *function)
{
    return *(const uint64_t *)pc < ((const sm_described_function *)function)->start ? 1 : -1;
}

static const sm_described_function *function_at(const added_module *added, uint64_t pc)
{
    const sm_described_function *functions = added->functions.items;
    size_t at = sm_lower_bound(&pc, functions, added->functions.count, sizeof *functions, below);
    return at < added->functions.count && pc < functions[at].end ? &functions[at] : NULL;
}

static sm_status find_function(sm_source *source, sm_code_address start, sm_unwind_entry *entry,
                               sm_ownership *ownership, sm_error *err)
{
    (void)err;
    const sm_described_function *function = function_at((added_module *)source, start.value);
    /* The process leaves out a function of which it took another module's description. */
    if (!function)
        *ownership = SM_SKIPPED_FUNCTION;
    const sm_unwind_entry *copy = function ? sm_pointer(function->fde) : NULL;
    *entry = copy ? *copy : (sm_unwind_entry){0};
    return SM_OK;
}

/* The process has checked it already. */
static const uint8_t *find_no_code(sm_source *source, uint64_t address, uint64_t size)
{
    (void)source, (void)address, (void)size;
    return NULL;
}

const char *sm_target_added_name(const sm_target *target, const sm_described_module *described,
                                 uint64_t address, uint64_t *start, char name[SM_LONGEST_NAME])
{
    const sm_memory *memory = &target->memory;
    uint64_t pair[2], low = 0, high = described->name_count, text = 0;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (!sm_memory_read(memory, described->names + middle * sizeof pair, pair, sizeof pair))
            return NULL;
        bool is_nearer = pair[0] <= address && (!text || pair[0] >= *start);
        text = is_nearer ? pair[1] : text;
        *start = is_nearer ? pair[0] : *start;
        low = pair[0] < address ? middle + 1 : low;
        high = pair[0] < address ? high : middle;
    }
    if (text)
        sm_memory_read_text(memory, text, name, SM_LONGEST_NAME);
    return text ? name : NULL;
}

/* Only those of its functions are kept, so a damaged count costs no more than a failed search. */
static sm_status read_names(const added_module *added, const sm_described_module *described,
                            sm_module *module, sm_error *err)
{
    SM_VECTOR(sm_function_name) found = {0};
    bool is_whole = true;
    for (size_t i = 0; is_whole && i < added->functions.count; i++) {
        char text[SM_LONGEST_NAME];
        uint64_t start = added->functions.items[i].start, named = 0;
        if (!sm_target_added_name(added->target, described, start, &named, text) || named != start)
            continue;
        is_whole = SM_APPEND(&found, ((sm_function_name){(uintptr_t)start, NULL})) &&
                   (found.items[found.count - 1].name = strdup(text));
    }
    module->names = is_whole ? sm_function_names_copy(found.items, found.count) : NULL;
    is_whole = module->names != NULL;
    for (size_t i = 0; i < found.count; i++)
        free((char *)found.items[i].name);
    free(found.items);
    return is_whole ? SM_OK : SM_OUT_OF_MEMORY(err);
}

static sm_status publish(added_module *added, const sm_described_module *described, sm_error *err)
{
    sm_target *target = added->target;
    char name[256];
    sm_memory_read_text(&target->memory, described->name, name, sizeof name);
    sm_module *module = sm_module_create(sizeof *module, name);
    if (!module)
        return SM_OUT_OF_MEMORY(err);
    module->map_identity = described->name;

    sm_error problem = {0};
    bool is_whole = read_names(added, described, module, &problem) == SM_OK &&
                    read_contents(added, described, &problem) == SM_OK;
    for (size_t i = added->functions.count; i-- > 0 && problem.status != SM_ERR_MEMORY;) {
        const sm_described_function *function = &added->functions.items[i];
        sm_module_add_range(module, sm_span_between(function->start, function->end),
                            is_whole ? sm_pointer(function->fde) : NULL, &problem);
    }
    added->source = (sm_source){.arch = target->arch,
                                .options = &target->index->options,
                                .sections = &added->map,
                                .section_count = added->map.size != 0,
                                .order = SM_ORDER_LITTLE,
                                .may_lack_code = true,
                                .find_function = find_function,
                                .find_code = find_no_code};
    return sm_target_install(target, module, &added->source, &problem, err);
}

static sm_status install_list(sm_target *target, const sm_descriptor *descriptor, sm_error *err)
{
    size_t size = descriptor->version == 1   ? SM_DESCRIBED_MODULE_1_SIZE
                  : descriptor->version == 2 ? SM_DESCRIBED_MODULE_2_SIZE
                                             : sizeof(sm_described_module);
    for (sm_described_list modules = {.next = descriptor->first_module}; modules.next;) {
        sm_described_module described = {0};
        if (!sm_target_read_item(target, &modules, &described, size))
            return DAMAGED(err, modules.next, "a module");
        if (described.global_count && !SM_APPEND(&target->added_with_globals, described))
            return SM_OUT_OF_MEMORY(err);
        added_module added = {0};
        added.target = target;
        sm_status status = read_functions(&added, described.first_function, err);
        if (status == SM_OK)
            status = publish(&added, &described, err);
        free(added.functions.items);
        free((void *)added.map.data);
        SM_TRY(status);
    }
    return SM_OK;
}

sm_status sm_target_install_added(sm_target *target, const sm_descriptor *descriptor, sm_error *err)
{
    sm_error problem;
    if (install_list(target, descriptor, &problem) == SM_OK)
        return SM_OK;
    return sm_target_note_problem(target, &problem, err);
}
