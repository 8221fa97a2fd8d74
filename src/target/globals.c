/* The roots in a target's globals. Their lists are read from its memory, where they are relocated.
 */
#include "target/target.h"

#define MOST_RUNS (1 << 24)
#define MOST_ROOTS SM_BIT(28)

/* One of the two pointers is set. */
typedef struct found_run {
    sm_listed_run run;
    sm_target_file *file;
    const sm_described_module *added;
} found_run;

typedef SM_VECTOR(found_run) found_runs;

static sm_status read_list(sm_target *target, uint64_t address, uint64_t count, found_run found,
                           found_runs *runs, sm_error *err)
{
    for (; count--; address += sizeof found.run) {
        if (runs->count == MOST_RUNS ||
            !sm_memory_read(&target->memory, address, &found.run, sizeof found.run) ||
            !found.run.stride)
            return SM_DAMAGED_LIST(err, "globals", address, "a run");
        if (!SM_APPEND(runs, found))
            return SM_OUT_OF_MEMORY(err);
    }
    return SM_OK;
}

static sm_span list_of(const sm_target_file *file)
{
    const sm_section *section = sm_object_find_section(file->object, SM_GLOBALS_SECTION);
    const sm_prebuilt *prebuilt = sm_object_prebuilt(file->object);
    return section    ? (sm_span){section->address, section->size}
           : prebuilt ? prebuilt->globals
                      : (sm_span){0};
}

static sm_status find_runs(sm_target *target, found_runs *runs, sm_error *err)
{
    for (size_t i = 0; i < target->files.count; i++) {
        sm_target_file *file = target->files.items[i];
        sm_span list = file->problem.status || file->code_start == file->code_end ? (sm_span){0}
                                                                                  : list_of(file);
        SM_TRY(read_list(target, file->bias + list.start, list.size / sizeof(sm_listed_run),
                         (found_run){.file = file}, runs, err));
    }
    for (size_t i = 0; i < target->added_with_globals.count; i++) {
        const sm_described_module *added = &target->added_with_globals.items[i];
        SM_TRY(read_list(target, added->globals, added->global_count, (found_run){.added = added},
                         runs, err));
    }
    return SM_OK;
}

static int by_first_root(const void *a, const void *b)
{
    return SM_COMPARE(((const found_run *)a)->run.first, ((const found_run *)b)->run.first);
}

static bool holds(const sm_target_file *file, uint64_t address)
{
    bool found = false;
    for (size_t i = 0; !file->problem.status && i < file->object->sections.count; i++) {
        const sm_section *section = &file->object->sections.items[i];
        found |= section->address && address - file->bias - section->address < section->size;
    }
    return found;
}

/* A variable that one file lists may lie in another, such as a program's copy of a library's. */
static sm_status name_in_files(sm_target *target, uint64_t address, sm_target_global *global,
                               uint64_t *start, sm_error *err)
{
    for (size_t i = 0; !global->symbol && i < target->files.count; i++) {
        sm_target_file *file = target->files.items[i];
        if (!holds(file, address))
            continue;
        SM_TRY(sm_target_open_names(target, file, err));
        global->module = file->path;
        if (file->names)
            SM_TRY(
                sm_names_global_at(file->names, address - file->bias, &global->symbol, start, err));
        *start += file->bias;
    }
    return SM_OK;
}

static sm_status walk_run(sm_target *target, const found_run *found, sm_target_global_fn *visit,
                          void *data, bool *goes_on, sm_error *err)
{
    sm_listed_run run = found->run;
    char module[256], name[SM_LONGEST_NAME];
    uint64_t start = 0;
    sm_target_global global = {.module = found->file ? found->file->path : module};
    if (found->file) {
        SM_TRY(name_in_files(target, run.first, &global, &start, err));
    } else {
        sm_memory_read_text(&target->memory, found->added->name, module, sizeof module);
        global.symbol = sm_target_added_name(target, found->added, run.first, &start, name);
    }
    for (; *goes_on && run.count--; run.first += run.stride) {
        sm_target_value *root = &global.root;
        *root = (sm_target_value){.location.size = SM_WORD,
                                  .role = run.has_objects ? SM_VALUE_OBJECT : SM_VALUE_BASE,
                                  .has_address = true,
                                  .has_value = true,
                                  .address = run.first,
                                  .value = run.first};
        if (!run.has_objects && !sm_memory_read(&target->memory, run.first, &root->value, SM_WORD))
            return SM_DAMAGED_LIST(err, "globals", run.first, "a variable");
        root->suspicions = sm_target_suspicions(target, root);
        global.offset = global.symbol ? run.first - start : 0;
        *goes_on = !root->value || visit(&global, data);
    }
    return SM_OK;
}

sm_status sm_target_walk_globals(sm_target *target, sm_target_global_fn *visit, void *data,
                                 sm_error *err)
{
    found_runs runs = {0};
    sm_status status = find_runs(target, &runs, err);
    SM_SORT(&runs, by_first_root);
    uint64_t roots_left = MOST_ROOTS;
    bool goes_on = true;
    for (size_t i = 0; status == SM_OK && goes_on && i < runs.count; i++) {
        const found_run *found = &runs.items[i];
        if (found->run.count > roots_left)
            status = SM_FAIL(err, SM_ERR_LIMIT, 0, "its globals have over 2^28 roots");
        else if (!i || by_first_root(found - 1, found))
            status = walk_run(target, found, visit, data, &goes_on, err);
        roots_left -= found->run.count;
    }
    free(runs.items);
    return status;
}
