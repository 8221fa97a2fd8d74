#include "target/snapshot.h"

#include "target/target.h"

#include "arch/linux.h"
#include "base/reader.h"

static bool get_register(uint32_t reg, uint64_t *value, void *data)
{
    const sm_thread *thread = data;
    if (reg == SM_PROGRAM_COUNTER) {
        *value = thread->pc;
        return thread->has_pc;
    }
    *value = reg < SM_DWARF_REGISTERS ? thread->values[reg] : 0;
    return reg < SM_DWARF_REGISTERS && thread->is_known[reg];
}

bool sm_thread_take_registers(sm_thread *thread, const sm_arch *arch, sm_bytes set)
{
    const sm_linux *system = sm_linux_on(arch);
    if (set.size < (size_t)system->kernel_registers.count * SM_WORD)
        return false;
    for (size_t i = 0; i < system->kernel_registers.count; i++) {
        uint64_t value = sm_load(set.data + i * SM_WORD, SM_WORD, false);
        int8_t reg = system->kernel_registers.dwarf[i];
        if (i == system->kernel_registers.pc)
            thread->pc = value;
        if (reg >= 0) {
            thread->values[reg] = value;
            thread->is_known[reg] = true;
        }
    }
    return thread->has_pc = true;
}

void sm_thread_take_vectors(sm_thread *thread, const sm_arch *arch, sm_bytes set)
{
    for (unsigned column = arch->root_count; column < arch->preserved_count; column++) {
        unsigned reg = arch->register_of[column];
        sm_reader in = sm_reader_at(set.data, set.size,
                                    (size_t)(reg - sm_linux_on(arch)->first_vector) *
                                        sm_linux_on(arch)->vector_size,
                                    false);
        thread->values[reg] = sm_read(&in, SM_WORD);
        thread->is_known[reg] = !in.overrun;
    }
}

sm_status sm_snapshot_add_mapping(sm_snapshot *snapshot, sm_mapping mapping, sm_error *err)
{
    char *path = strdup(mapping.path);
    char *file = mapping.file ? strdup(mapping.file) : NULL;
    sm_mapping copy = {mapping.start, mapping.end, mapping.offset, path, file};
    if (path && (file || !mapping.file) && SM_APPEND(&snapshot->mappings, copy))
        return SM_OK;
    free(path);
    free(file);
    return SM_OUT_OF_MEMORY(err);
}

sm_status sm_snapshot_create(sm_status (*fill)(sm_snapshot *snapshot, const void *data,
                                               sm_error *err),
                             const void *data, sm_snapshot **out, sm_error *err)
{
    *out = NULL;
    sm_snapshot *snapshot = calloc(1, sizeof *snapshot);
    if (!snapshot)
        return SM_OUT_OF_MEMORY(err);
    sm_status status = fill(snapshot, data, err);
    if (status != SM_OK) {
        sm_snapshot_close(snapshot);
        return status;
    }
    for (size_t i = 0; i < snapshot->threads.count; i++) {
        sm_thread *thread = &snapshot->threads.items[i];
        thread->shown.name = thread->name[0] ? thread->name : NULL;
        thread->shown.get_register = get_register;
        thread->shown.thread = thread;
    }
    sm_intervals_seal(&snapshot->readable);
    *out = snapshot;
    return SM_OK;
}

void sm_snapshot_close(sm_snapshot *snapshot)
{
    if (!snapshot)
        return;
    if (snapshot->release)
        snapshot->release(snapshot);
    for (size_t i = 0; i < snapshot->mappings.count; i++) {
        free((char *)snapshot->mappings.items[i].path);
        free((char *)snapshot->mappings.items[i].file);
    }
    free(snapshot->mappings.items);
    free(snapshot->threads.items);
    free(snapshot->segments.items);
    free(snapshot->readable.items);
    free(snapshot->root);
    free(snapshot);
}

static bool can_read(uint64_t address, void *snapshot)
{
    return sm_intervals_find(&((const sm_snapshot *)snapshot)->readable, address);
}

void sm_snapshot_describe(sm_snapshot *snapshot, sm_target_options *options)
{
    options->read = snapshot->memory.read;
    options->data = snapshot->memory.data;
    options->can_read = can_read;
    options->mappings = snapshot->mappings.items;
    options->mapping_count = snapshot->mappings.count;
    options->cpu = sm_cpu_of_arch(snapshot->arch);
    options->sysroot = options->sysroot ? options->sysroot : snapshot->root;
}

const sm_snapshot_thread *sm_snapshot_get_thread(const sm_snapshot *snapshot, size_t index)
{
    return index < snapshot->threads.count ? &snapshot->threads.items[index].shown : NULL;
}
