/* Runs registration's own checks over a file, and adds those that it cannot make. */
#include "base/options.h"
#include "compile/copies.h"
#include "compile/roots.h"
#include "index/index.h"
#include "inspect/file_module.h"
#include "inspect/unrecorded_calls.h"

typedef struct file_check {
    sm_observer observer;
    sm_checker checker;
    sm_file_module file;
    sm_safepoints stored; /* Of a prebuilt index. */
} file_check;

static void pass_refusal(sm_observer *observer, uint64_t function, uint64_t address,
                         const sm_error *refusal)
{
    sm_observer *checker = &((file_check *)observer)->checker.observer;
    checker->refused(checker, function, address, refusal);
}

/* The map was rebuilt from the index, so only the rule and the frame's size are new. */
static bool matches_stored(const file_check *check, const sm_call_site *site,
                           const sm_general_layout *layout)
{
    const sm_table_view *view = &check->stored.parts->view;
    sm_entry entry = sm_table_find(view, site->address);
    if (!entry)
        return false;
    sm_layout stored;
    sm_rule rule;
    sm_layout_read(&stored, check->file.source.arch, view, entry);
    sm_layout_rule(&stored, &rule);
    /* A location that gave no root may be why the stack pointer is found from the CFA. */
    uint64_t size = stored.call->sp_from_cfa
                        ? site->stack_size + check->file.source.arch->call_pushes
                        : layout->frame_size;
    unsigned flags = sm_object_prebuilt(check->file.object)->flags;
    return memcmp(&rule, site->rule, sizeof rule) == 0 && stored.frame_size == size &&
           (!sm_has_narrow_root(layout) || flags & SM_PREBUILT_HAS_NARROW_ROOTS) &&
           (!sm_has_stack_object(layout) || flags & SM_PREBUILT_HAS_OBJECTS);
}

static void pass_statepoint(sm_observer *observer, const sm_call_site *site,
                            const sm_general_layout *layout)
{
    file_check *check = (file_check *)observer;
    check->checker.observer.accepted(&check->checker.observer, site, layout);
    if (!check->stored.is_prebuilt || matches_stored(check, site, layout))
        return;
    sm_error refusal;
    sm_error_set(&refusal, SM_ERR_CONFLICT, 0,
                 "the prebuilt index and the unwind data disagree about this frame; change no code "
                 "after smprep --index");
    pass_refusal(observer, site->function, site->address.value, &refusal);
}

/* Without a table for the CPU, the records can only be held against each other. */
static sm_status check_records_alone(file_check *check, sm_error *err)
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
            pass_refusal(&check->observer, copies->address, copies->address, &refusal);
    }
    sm_function_list_fini(&listed);
    if (status == SM_OK)
        sm_report_object(&check->checker, "unchecked", false,
                         "only the map itself was checked, not its code or unwind data; that needs "
                         "ELF for " SM_ELF_CPUS ", or a linked PE or Mach-O file");
    return status;
}

static sm_status check_maps(file_check *check, sm_error *err)
{
    if (!sm_object_arch(check->file.object))
        return check_records_alone(check, err);
    const sm_prebuilt *prebuilt = sm_object_prebuilt(check->file.object);
    if (prebuilt)
        SM_TRY(sm_prebuilt_place(prebuilt, 0, &check->stored, err));
    /* The options of smprep --index have settled what each record is. */
    check->checker.has_custom_id = prebuilt;
    check->file.source.check_calls = true;
    sm_compilation compilation = {
        .source = &check->file.source, .observer = &check->observer, .makes_no_tables = true};
    sm_status status = sm_compile(&compilation, err);
    if (status == SM_OK)
        status = sm_check_unrecorded_calls(&check->checker, &check->file, &compilation.listed, err);
    sm_compilation_fini(&compilation);
    return status;
}

sm_status sm_object_check(const sm_object *object, sm_finding_fn *report, void *data, sm_error *err)
{
    file_check check = {{pass_statepoint, pass_refusal},
                        .checker = sm_checker_for(object, report, data)};
    sm_check_linking(&check.checker);
    if (!object->maps.count)
        return SM_OK;

    sm_error failure;
    sm_status status = sm_file_module_init(&check.file, object, 0, &failure);
    if (status == SM_OK)
        status = check_maps(&check, &failure);
    sm_file_module_fini(&check.file);
    sm_safepoints_fini(&check.stored);
    if (status != SM_ERR_AMBIGUOUS)
        return status == SM_OK ? SM_OK : sm_error_copy(err, &failure);
    sm_report_object(&check.checker, "ambiguous", true, failure.message);
    return SM_OK;
}

static sm_status register_alone(sm_index *index, sm_source *source, sm_error *err)
{
    sm_module *module = (sm_module *)sm_object_module_create(sizeof(sm_object_module), "", 0);
    if (!module)
        return SM_OUT_OF_MEMORY(err);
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
        return SM_FAIL(err, SM_ERR_UNSUPPORTED, 0,
                       "only ELF for " SM_ELF_CPUS ", and linked PE and Mach-O, are indexed");
    SM_TRY(sm_check_size(stats, sizeof *stats, err));
    sm_file_module file;
    sm_status status = sm_file_module_init(&file, object, 0, err);
    sm_index *index = status == SM_OK ? sm_index_allocate(file.source.arch, &file.options) : NULL;
    if (status == SM_OK)
        status = index ? register_alone(index, &file.source, err) : SM_OUT_OF_MEMORY(err);
    if (status == SM_OK)
        sm_index_measure(index, stats);
    if (index)
        sm_index_free(index);
    sm_file_module_fini(&file);
    return status;
}
