/* Runs registration's own checks over a file, and adds those that it cannot make. */
#include "base/options.h"
#include "compile/copies.h"
#include "compile/frame_checks.h"
#include "compile/roots.h"
#include "inspect/elf_module.h"

enum {
    TAIL_CONVENTION = 18,
    SWIFT_TAIL_CONVENTION = 20
};

typedef struct checker {
    sm_observer observer;
    sm_elf_module file;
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

static void note_refusal(sm_observer *observer, uint64_t function, uint64_t address,
                         const sm_error *refusal)
{
    static const char *const codes[] = {
        [SM_ERR_MALFORMED] = "malformed",         [SM_ERR_AMBIGUOUS] = "ambiguous",
        [SM_ERR_CONFLICT] = "conflict",           [SM_ERR_NO_UNWIND] = "no-unwind",
        [SM_ERR_LOST_REGISTER] = "lost-register",
    };
    const char *code = refusal->status < SM_COUNT(codes) ? codes[refusal->status] : NULL;
    report_function((checker *)observer, code ? code : "unsupported", true, function, address,
                    refusal->message);
}

static void note_statepoint(sm_observer *observer, const sm_call_site *site,
                            const sm_general_layout *layout)
{
    checker *check = (checker *)observer;
    uint64_t function = site->function;
    const sm_arch *arch = sm_object_arch(check->file.object);
    uint64_t id = site->record->id;
    if (id == SM_UNREWRITTEN_ID)
        warn_once(check, &check->has_unrewritten, "not-rewritten", function, site->address.value,
                  SM_UNREWRITTEN ", unless this function has no GC pointers");
    else if (id != SM_DEFAULT_STATEPOINT_ID && id != SM_UNPROFILED_STATEPOINT_ID)
        warn_once(check, &check->has_custom_id, "custom-id", function, site->address.value,
                  "a record has the shape of a statepoint but not the default ID; registration "
                  "needs SM_INDEX_STATEPOINTS_BY_SHAPE or a classify callback");
    if (sm_has_narrow_root(layout))
        warn_once(check, &check->has_narrow, "narrow-root", function, site->address.value,
                  "a root is 32 bits wide; registration needs visit_narrow");
    if (layout->object_count)
        warn_once(check, &check->has_object, "stack-object", function, site->address.value,
                  "an object on the stack is live; registration needs visit_object");

    if ((site->statepoint->calling_convention != TAIL_CONVENTION &&
         site->statepoint->calling_convention != SWIFT_TAIL_CONVENTION) ||
        check->last_tail_caller == function)
        return;
    bool is_realigned = site->stack_size == SM_DYNAMIC_STACK_SIZE;
    if (site->rule->cfa_column == arch->sp_column ||
        (is_realigned && sm_record_counts_from_sp(arch, site->record))) {
        check->last_tail_caller = function;
        report_function(check, "tail-call", true, function, site->address.value,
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
    sm_source *source = &check->file.source;
    sm_function_list listed = {0};
    sm_status status = sm_list_functions(&listed, source, err);
    for (size_t first = 0, count; status == SM_OK && first < listed.functions.count;
         first += count) {
        const sm_map_function *copies = &listed.functions.items[first], *chosen;
        count = sm_count_copies(&listed, first);
        sm_error refusal;
        if (copies->address && sm_choose_copy(&listed, source, copies, count, &(sm_unwind_entry){0},
                                              &chosen, &refusal) != SM_OK)
            note_refusal(&check->observer, copies->address, copies->address, &refusal);
    }
    sm_function_list_fini(&listed);
    if (status == SM_OK)
        report_object(check, "unchecked", false,
                      "only the map itself was checked, not its code or unwind data; that needs "
                      "ELF for x86-64 or AArch64");
    return status;
}

static sm_status check_maps(checker *check, sm_error *err)
{
    if (!sm_object_arch(check->file.object))
        return check_records_alone(check, err);
    check->file.source.check_calls = true;
    sm_compilation compilation = {.source = &check->file.source, .observer = &check->observer};
    sm_status status = sm_compile(&compilation, err);
    sm_compilation_fini(&compilation);
    return status;
}

sm_status sm_object_check(const sm_object *object, sm_finding_fn *report, void *data, sm_error *err)
{
    checker check = {
        {note_statepoint, note_refusal}, .file.object = object, .report = report, .data = data};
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

static sm_status register_alone(sm_index *index, sm_source *source, sm_error *err)
{
    sm_module *module = sm_module_create(sizeof *module, "");
    if (!module)
        return SM_OUT_OF_MEMORY(err);
    module->is_loaded = true;
    sm_compilation compilation = {.source = source};
    sm_status status = sm_module_compile(module, &compilation, err);
    sm_compilation_fini(&compilation);
    if (status == SM_OK)
        status = sm_index_publish_loaded(index, module, err);
    if (status != SM_OK)
        sm_module_destroy(&module->retiree);
    return status;
}

sm_status sm_object_measure(const sm_object *object, sm_index_stats *stats, sm_error *err)
{
    if (!sm_object_arch(object))
        return SM_FAIL(err, SM_ERR_UNSUPPORTED, 0, "only ELF for x86-64 or AArch64 is indexed");
    SM_TRY(sm_check_size(stats, 0, err));
    sm_elf_module file;
    sm_status status = sm_elf_module_init(&file, object, 0, err);
    sm_index *index = status == SM_OK ? sm_index_allocate(file.source.arch, &file.options) : NULL;
    if (status == SM_OK)
        status = index ? register_alone(index, &file.source, err) : SM_OUT_OF_MEMORY(err);
    if (status == SM_OK)
        sm_index_measure(index, stats);
    if (index)
        sm_index_free(index);
    sm_elf_module_fini(&file);
    return status;
}
