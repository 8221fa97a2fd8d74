/* Runs registration's own checks over a file, and adds those that it cannot make. */
#include "inspect/elf_module.h"
#include "walk/index.h"

enum {
    TAIL_CONVENTION = 18,
    SWIFT_TAIL_CONVENTION = 20
};

typedef struct checker {
    sm_elf_module file; /* First, as it is also the source's data. */
    sm_finding_fn *report;
    void *data;
    uint64_t last_tail_caller;
    bool has_unrewritten, has_custom_id, has_narrow, has_object;
} checker;

static void report_object(const checker *check, const char *code, bool is_error,
                          const char *message)
{
    check->report(&(sm_finding){.code = code, .message = message, .is_error = is_error},
                  check->data);
}

static void report_function(const checker *check, const char *code, bool is_error,
                            uint64_t function, uint64_t address, const char *message)
{
    check->report(&(sm_finding){code, message, function, address, true, is_error}, check->data);
}

/* An option of the whole index settles these, so one function stands for all. */
static void warn_once(const checker *check, bool *has_warned, const char *code, uint64_t function,
                      uint64_t address, const char *message)
{
    if (!*has_warned)
        report_function(check, code, false, function, address, message);
    *has_warned = true;
}

static void check_linking(const checker *check)
{
    const sm_object *object = check->file.object;
    if (!object->maps.count && !object->info.is_relocatable)
        report_object(
            check, "no-map", true,
            object->info.kind == SM_OBJECT_MACH_O
                ? "there is no stack map; if the code has statepoints, -dead_strip drops it "
                  "unless each module has the assembly `.no_dead_strip __LLVM_StackMaps`"
                : "there is no stack map; " SM_NO_MAP_CAUSES
                  ", and stripping the section headers hides it");
    if (object->info.kind != SM_OBJECT_ELF || !object->maps.count)
        return;

    const sm_elf *elf = &object->elf.header;
    uint64_t flags = UINT64_MAX;
    for (size_t i = 0; i < object->maps.count; i++)
        flags &= object->sections.items[object->map_sections.items[i]].flags;
    if (elf->type == ET_REL && (~flags & (SHF_WRITE | SHF_GNU_RETAIN) || !elf->os_abi))
        report_object(check, "needs-smprep", true,
                      "--gc-sections would drop this object's map, and a PIE would need text "
                      "relocations for it; run smprep on the object");
    else if (!(flags & SHF_ALLOC))
        report_object(check, "no-map", true,
                      "the map is not loaded; link it as an allocated section");
    else if (!(flags & SHF_WRITE) && object->elf.has_text_relocations)
        report_object(check, "text-relocations", true,
                      "the map is read-only and needs text relocations, which hardened systems "
                      "refuse; run smprep on the objects before linking");
    else if (!(flags & SHF_WRITE) && elf->type == ET_DYN)
        report_object(check, "text-relocations", true,
                      "the map is read-only in a position-independent file, so its addresses are "
                      "never relocated; run smprep on the objects before linking");
}

static void note_refusal(void *data, uint64_t function, uint64_t address, const sm_error *refusal)
{
    static const char *const codes[] = {
        [SM_ERR_MALFORMED] = "malformed",         [SM_ERR_AMBIGUOUS] = "ambiguous",
        [SM_ERR_CONFLICT] = "conflict",           [SM_ERR_NO_UNWIND] = "no-unwind",
        [SM_ERR_LOST_REGISTER] = "lost-register",
    };
    const char *code = refusal->status < SM_COUNT(codes) ? codes[refusal->status] : NULL;
    report_function(data, code ? code : "unsupported", true, function, address, refusal->message);
}

static void note_statepoint(void *data, uint64_t function, const sm_call_site *site,
                            const sm_shape *shape)
{
    checker *check = data;
    const sm_arch *arch = sm_object_arch(check->file.object);
    uint64_t id = site->record->id;
    if (id == SM_UNREWRITTEN_ID)
        warn_once(check, &check->has_unrewritten, "not-rewritten", function, site->address,
                  SM_UNREWRITTEN ", unless this function has no GC pointers");
    else if (id != SM_DEFAULT_STATEPOINT_ID && id != SM_UNPROFILED_STATEPOINT_ID)
        warn_once(check, &check->has_custom_id, "custom-id", function, site->address,
                  "a record has the shape of a statepoint but not the default ID; registration "
                  "needs SM_INDEX_STATEPOINTS_BY_SHAPE or a classify callback");
    if (shape->has_narrow)
        warn_once(check, &check->has_narrow, "narrow-root", function, site->address,
                  "a root is 32 bits wide; registration needs visit_narrow");
    if (shape->object_count)
        warn_once(check, &check->has_object, "stack-object", function, site->address,
                  "an object on the stack is live; registration needs visit_object");

    if ((shape->calling_convention != TAIL_CONVENTION &&
         shape->calling_convention != SWIFT_TAIL_CONVENTION) ||
        check->last_tail_caller == function)
        return;
    bool is_realigned = site->stack_size == SM_DYNAMIC_STACK_SIZE;
    if (site->rule->cfa_column == arch->sp_column ||
        (is_realigned && sm_record_counts_from_sp(arch, site->record))) {
        check->last_tail_caller = function;
        report_function(check, "tail-call", true, function, site->address,
                        is_realigned
                            ? "a callee's tail call can move the stack pointer that this "
                              "over-aligned frame's roots count from; make the call from a "
                              "function without over-aligned locals"
                            : "a callee's tail call can move the stack pointer, and this function "
                              "has no frame pointer; give it \"frame-pointer\"=\"all\"");
    }
}

/* Without a table for the CPU, the records can only be held against each other. */
static sm_status check_records_alone(checker *check, sm_error *err)
{
    sm_index_options options = sm_reading_options();
    sm_source source = sm_elf_module_source(&check->file);
    sm_compiler compiler = {.options = &options, .source = &source};
    sm_status status = sm_list_functions(&compiler, err);
    for (size_t first = 0, count; status == SM_OK && first < compiler.functions.count;
         first += count) {
        const sm_map_function *copies = &compiler.functions.items[first], *chosen;
        uint64_t address = copies->function.address;
        count = sm_count_copies(&compiler, first);
        sm_error refusal;
        if (address &&
            sm_choose_copy(&compiler, copies, count, &(sm_fde){0}, &chosen, &refusal) != SM_OK)
            note_refusal(check, address, address, &refusal);
    }
    sm_compiler_fini(&compiler);
    if (status == SM_OK)
        report_object(check, "unchecked", false,
                      "only the map itself was checked, not its code or unwind data; that needs "
                      "ELF for x86-64 or AArch64");
    return status;
}

static sm_status register_alone(const sm_object *object, const sm_source *source,
                                sm_index_stats *stats, sm_error *err)
{
    sm_index *index = sm_index_allocate();
    sm_index_options options = sm_reading_options();
    if (!index || sm_registry_init(&index->registry, sm_object_arch(object), &options, err)) {
        free(index);
        return SM_OUT_OF_MEMORY(err);
    }
    sm_module *module = sm_module_create("", ++index->registry.serial);
    sm_status status = module ? SM_OK : SM_OUT_OF_MEMORY(err);
    if (module) {
        module->is_loaded = true;
        status = sm_registry_install(&index->registry, module, source, err);
        if (status != SM_OK)
            sm_module_destroy(module, &index->registry.pool);
    }
    if (status == SM_OK && stats)
        sm_index_measure(index, stats);
    sm_registry_fini(&index->registry);
    free(index);
    return status;
}

static sm_status check_maps(checker *check, sm_error *err)
{
    const sm_object *object = check->file.object;
    if (!sm_object_arch(object))
        return check_records_alone(check, err);
    sm_source source = sm_elf_module_source(&check->file);
    source.check_calls = true;
    source.refused = note_refusal;
    source.found_statepoint = note_statepoint;
    return register_alone(object, &source, NULL, err);
}

sm_status sm_object_check(const sm_object *object, sm_finding_fn *report, void *data, sm_error *err)
{
    checker check = {.file.object = object, .report = report, .data = data};
    check_linking(&check);
    if (!object->maps.count)
        return SM_OK;

    sm_error failure;
    sm_status status = sm_elf_module_init(&check.file, object, 0, &failure);
    if (status == SM_OK)
        status = check_maps(&check, &failure);
    sm_elf_module_fini(&check.file);
    if (status != SM_ERR_AMBIGUOUS)
        return status == SM_OK ? SM_OK : sm_error_copy(err, &failure);
    report_object(&check, "ambiguous", true, failure.message);
    return SM_OK;
}

sm_status sm_object_measure(const sm_object *object, sm_index_stats *stats, sm_error *err)
{
    if (!sm_object_arch(object))
        return SM_FAIL(err, SM_ERR_UNSUPPORTED, 0, "only ELF for x86-64 or AArch64 is indexed");
    SM_TRY(sm_check_size(stats, 0, err));
    sm_elf_module file;
    sm_status status = sm_elf_module_init(&file, object, 0, err);
    sm_source source = sm_elf_module_source(&file);
    if (status == SM_OK)
        status = register_alone(object, &source, stats, err);
    sm_elf_module_fini(&file);
    return status;
}
