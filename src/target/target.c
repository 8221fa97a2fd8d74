#include "target/target.h"

#include "base/options.h"

static bool read_memory(uint64_t address, void *out, size_t size, void *data)
{
    sm_target *target = data;
    if (sm_page_cache_read(&target->pages, address, out, size))
        return true;
    for (size_t i = 0; i < target->files.count; i++) {
        if (sm_target_file_read(target->files.items[i], address, out, size))
            return true;
    }
    target->has_failed_read = true;
    target->failed_address = address;
    return false;
}

sm_status sm_target_note_problem(sm_target *target, const sm_error *problem, sm_error *err)
{
    if (problem->status == SM_ERR_MEMORY || !SM_APPEND(&target->problems, *problem))
        return SM_OUT_OF_MEMORY(err);
    return SM_OK;
}

const sm_error *sm_target_get_problem(const sm_target *target, size_t index)
{
    return index < target->problems.count ? &target->problems.items[index] : NULL;
}

static sm_status compile(sm_registry *registry, sm_module *module, sm_source *source, sm_error *err)
{
    sm_compilation compilation = {.source = source};
    sm_status status =
        module->safepoints.is_prebuilt ? SM_OK : sm_module_compile(module, &compilation, err);
    sm_compilation_fini(&compilation);
    SM_TRY(status);
    return sm_registry_check(registry, module, err);
}

sm_status sm_target_install(sm_target *target, sm_module *module, sm_source *source,
                            sm_error *problem, sm_error *err)
{
    sm_registry *registry = &target->index->registry;
    if (module->ranges)
        target->highest_address = sm_max(target->highest_address, module->ranges->end);
    sm_status status = SM_OK;
    if (problem->status || compile(registry, module, source, problem) != SM_OK) {
        status = sm_module_refuse(module, problem, NULL);
        if (status == SM_OK)
            status = sm_registry_check(registry, module, NULL);
    }
    target->safepoint_count += module->safepoints.count;
    if (status == SM_OK)
        sm_registry_publish(registry, module);
    else
        sm_module_destroy(&module->retiree);
    /* Any other failure is an overlap, so some module already answers for this code. */
    return status == SM_ERR_MEMORY ? SM_OUT_OF_MEMORY(err) : SM_OK;
}

static sm_status create_index(sm_target *target, sm_error *err)
{
    sm_index_options options = sm_reading_options();
    options.flags |= target->arch->call_pushes ? target->flags : 0;
    sm_index *index = sm_index_allocate(target->arch, &options);
    if (!index)
        return SM_OUT_OF_MEMORY(err);
    /* The walk looks for the target's own ends. */
    index->stack_ends[0] = index->stack_ends[1] = 1;
    index->registry.is_of_target = true;
    target->index = index;
    return SM_OK;
}

static sm_status load(sm_target *target, const sm_target_options *options, sm_error *err)
{
    if (options->debug_dir && !(target->debug_dir = strdup(options->debug_dir)))
        return SM_OUT_OF_MEMORY(err);
    SM_TRY(sm_target_open_files(target, options, err));
    /* A descriptor says how its process registers code. */
    for (size_t i = 0; i < target->files.count; i++)
        SM_TRY(sm_target_read_descriptor(target, target->files.items[i], err));
    SM_TRY(create_index(target, err));
    for (size_t i = 0; i < target->files.count; i++)
        SM_TRY(sm_target_install_file(target, target->files.items[i], err));
    for (size_t i = 0; i < target->descriptors.count; i++) {
        SM_TRY(sm_target_install_added(target, &target->descriptors.items[i], err));
        SM_TRY(sm_target_list_fibers(target, &target->descriptors.items[i], err));
    }
    if (target->safepoint_count)
        return SM_OK;
    /* A file that could not be read may have had the map. */
    for (size_t i = 0; i < target->files.count; i++) {
        const sm_target_file *file = target->files.items[i];
        if (file->problem.status && file->is_known_as_elf)
            return target->problems.count ? SM_OK
                                          : sm_target_note_problem(target, &file->problem, err);
    }
    sm_error problem;
    sm_error_set(&problem, SM_ERR_NO_MAP, 0,
                 "no statepoint was found in it, so every frame passes for C; " SM_NO_MAP_CAUSES);
    return sm_target_note_problem(target, &problem, err);
}

static const sm_arch *const arches[] = {[SM_CPU_X86_64] = &sm_arch_x86_64,
                                        [SM_CPU_AARCH64] = &sm_arch_aarch64,
                                        [SM_CPU_RISCV] = &sm_arch_riscv64};

static const sm_arch *arch_of_cpu(sm_cpu cpu)
{
    return (size_t)cpu < SM_COUNT(arches) ? arches[cpu] : NULL;
}

sm_cpu sm_cpu_of_arch(const sm_arch *arch)
{
    size_t cpu = SM_COUNT(arches) - 1;
    while (cpu && arches[cpu] != arch)
        cpu--;
    return (sm_cpu)cpu;
}

sm_status sm_target_create(const sm_target_options *options, sm_target **out, sm_error *err)
{
    *out = NULL;
    sm_target_options ours;
    SM_TRY(sm_options_copy(&ours, sizeof ours, options, err));
    if (!ours.read || (ours.mapping_count && !ours.mappings))
        return SM_FAIL(err, SM_ERR_ARGUMENT, 0, "a target needs a read function and its mappings");
    if (!arch_of_cpu(ours.cpu) || ours.flags & ~(uint32_t)SM_INDEX_TRUST_STACK_SIZES)
        return SM_FAIL(err, SM_ERR_UNSUPPORTED, 0,
                       "a target is " SM_ELF_CPUS ", and its only flag is "
                       "SM_INDEX_TRUST_STACK_SIZES");

    sm_target *target = calloc(1, sizeof *target);
    if (!target)
        return SM_OUT_OF_MEMORY(err);
    target->arch = arch_of_cpu(ours.cpu);
    target->flags = ours.flags;
    target->can_read = ours.can_read;
    target->pages.source = (sm_memory){ours.read, ours.data};
    target->memory = (sm_memory){read_memory, target};
    sm_status status = load(target, &ours, err);
    if (status == SM_OK)
        *out = target;
    else
        sm_target_destroy(target);
    return status;
}

void sm_target_destroy(sm_target *target)
{
    if (!target)
        return;
    if (target->index)
        sm_index_free(target->index);
    for (size_t i = 0; i < target->files.count; i++)
        sm_target_file_close(target->files.items[i]);
    for (size_t i = 0; i < target->copied_entries.count; i++)
        free(target->copied_entries.items[i]);
    sm_guesser_destroy(target->guesser);
    free(target->debug_dir);
    free(target->files.items);
    free(target->descriptors.items);
    free(target->fibers.items);
    free(target->added_with_globals.items);
    free(target->copied_entries.items);
    free(target->problems.items);
    free(target->values.items);
    free(target->variables.items);
    free(target);
}
