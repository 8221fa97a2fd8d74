/* Finds the loaded objects among a process's mappings, and the very files that they came from. */
#include "base/hex.h"
#include "object/mapped_file.h"
#include "target/target.h"

#include <elf.h>
#include <stdio.h>

#define VDSO "[vdso]"
#define LARGEST_VDSO (1 << 20)
#define MOST_SEGMENTS 256

typedef struct mapping_run {
    const sm_mapping *first; /* Its offset is 0. */
    size_t count;            /* It, and those of the same path that follow it. */
} mapping_run;

static bool next_segment(const sm_elf *elf, uint32_t type, uint32_t *index, sm_elf_segment *segment)
{
    while (*index < sm_min(elf->segment_count, MOST_SEGMENTS)) {
        if (sm_elf_segment_at(elf, (*index)++, segment, NULL) == SM_OK && segment->type == type)
            return true;
    }
    return false;
}

bool sm_target_file_read(const sm_target_file *file, uint64_t address, void *out, size_t size)
{
    sm_elf_segment segment;
    for (uint32_t i = 0; !file->problem.status && file->object &&
                         next_segment(&file->object->elf.header, PT_LOAD, &i, &segment);) {
        uint64_t within = address - file->bias - segment.address;
        if (!(segment.flags & PF_W) && sm_fits(within, size, segment.stored_size))
            return sm_memory_read(&file->object->elf.header.file, segment.offset + within, out,
                                  size);
    }
    return false;
}

/* The start of the process's memory from a loaded header on, read as if it were the file. */
typedef struct loaded_header {
    sm_page_cache *pages;
    uint64_t address;
    sm_elf elf;
} loaded_header;

static bool read_loaded(uint64_t offset, void *out, size_t size, void *data)
{
    const loaded_header *header = data;
    return sm_page_cache_read(header->pages, header->address + offset, out, size);
}

static sm_status copy_vdso(loaded_header *header, sm_target_file *file, sm_error *err)
{
    uint64_t size = header->elf.sections_offset + header->elf.section_count * sizeof(Elf64_Shdr);
    uint8_t *copy = malloc((size_t)sm_min(size, LARGEST_VDSO) + 1);
    if (!copy)
        return SM_OUT_OF_MEMORY(err);
    file->is_copy = true;
    file->bytes = (sm_bytes){copy, (size_t)size};
    if (size > LARGEST_VDSO || !read_loaded(0, copy, (size_t)size, header))
        return SM_FAIL(err, SM_ERR_IO, 0, "it cannot be read from memory");
    return SM_OK;
}

static sm_bytes loaded_build_id(loaded_header *header, uint8_t notes[SM_PAGE])
{
    sm_elf_segment first, segment;
    uint32_t index = 0;
    sm_bytes id = {0};
    if (!next_segment(&header->elf, PT_LOAD, &index, &first))
        return id;
    for (index = 0; !id.size && next_segment(&header->elf, PT_NOTE, &index, &segment);) {
        size_t size = (size_t)sm_min(segment.stored_size, SM_PAGE);
        if (read_loaded(segment.address - (first.address - first.offset), notes, size, header))
            id = sm_elf_build_id((sm_bytes){notes, size}, segment.alignment, false);
    }
    return id;
}

static bool has_same_segments(const sm_elf *loaded, const sm_elf *stored)
{
    for (uint32_t i = 0; i < sm_min(loaded->segment_count, MOST_SEGMENTS); i++) {
        sm_elf_segment ours, theirs;
        if (sm_elf_segment_at(loaded, i, &theirs, NULL) == SM_OK &&
            (sm_elf_segment_at(stored, i, &ours, NULL) != SM_OK || ours.type != theirs.type ||
             ours.address != theirs.address || ours.size != theirs.size))
            return false;
    }
    return true;
}

static sm_status check_same_build(loaded_header *header, const sm_object *object, sm_error *err)
{
    uint8_t notes[SM_PAGE];
    sm_bytes loaded = loaded_build_id(header, notes);
    sm_bytes stored = {object->info.build_id, object->info.build_id_size};
    if (loaded.size &&
        (loaded.size != stored.size || memcmp(loaded.data, stored.data, loaded.size) != 0))
        return SM_FAIL(err, SM_ERR_CONFLICT, 0,
                       "its build ID is %s, and the process had %s; give the file that ran, or a "
                       "sysroot that holds it",
                       sm_hex_of(stored).text, sm_hex_of(loaded).text);
    if (!loaded.size && !has_same_segments(&header->elf, &object->elf.header))
        return SM_FAIL(err, SM_ERR_CONFLICT, 0,
                       "its segments are not those that the process had; give the file that ran, "
                       "or a sysroot that holds it");
    return SM_OK;
}

static sm_status open_object(const sm_target *target, loaded_header *header, sm_target_file *file,
                             sm_error *err)
{
    if (strcmp(file->path, VDSO) == 0)
        SM_TRY(copy_vdso(header, file, err));
    else
        SM_TRY(sm_map_file(file->opened, &file->bytes, err));
    SM_TRY(sm_object_create(sm_read_object, file->bytes, &file->object, err));
    SM_TRY(sm_object_require_code(file->object, err));
    if (sm_object_arch(file->object) != target->arch)
        return SM_FAIL(err, header->elf.word ? SM_ERR_CONFLICT : SM_ERR_UNSUPPORTED, 0,
                       "it is %s, not ELF for %s; give a sysroot with the process's own files",
                       file->object->info.format, target->arch->name);
    if (!file->object->sections.count)
        return SM_FAIL(err, SM_ERR_UNCHECKED, 0, "its section headers were stripped");
    return header->elf.word ? check_same_build(header, file->object, err) : SM_OK;
}

static bool maps_segment(const sm_mapping *mapping, uint64_t address, const sm_elf_segment *segment)
{
    return address >= mapping->start && address < mapping->end &&
           address - mapping->start + mapping->offset == segment->offset;
}

/*
 * Sets the bias and the code's extent. Returns how many of the mappings are the object's segments:
 * 0 if the file is mapped only as data. Small segments can all lie in the page at offset 0.
 */
static size_t place_object(mapping_run run, sm_target_file *file)
{
    const sm_elf *elf = &file->object->elf.header;
    size_t used = 1;
    bool is_first = true;
    sm_elf_segment segment;
    for (uint32_t i = 0; next_segment(elf, PT_LOAD, &i, &segment); is_first = false) {
        if (is_first)
            file->bias = run.first->start - (segment.address - segment.offset);
        uint64_t address = file->bias + segment.address;
        size_t holder = 0;
        while (holder < sm_min(run.count, MOST_SEGMENTS) &&
               !maps_segment(&run.first[holder], address, &segment))
            holder++;
        bool is_mapped = holder < sm_min(run.count, MOST_SEGMENTS);
        used = is_mapped ? (size_t)sm_max(used, holder + 1) : used;
        if (!(segment.flags & PF_X) || !segment.size)
            continue;
        if (!is_mapped && run.first->end)
            return 0;
        file->code_start = file->code_end ? sm_min(file->code_start, address) : address;
        file->code_end = sm_max(file->code_end, address + segment.size);
    }
    return used;
}

/* Sets `*used` to how many of the run's mappings it has dealt with. */
static sm_status open_run(sm_target *target, mapping_run run, const char *sysroot, size_t *used,
                          sm_error *err)
{
    *used = 1;
    /* A core leaves out the first page of a file that is not ELF, and may leave out all. */
    loaded_header header = {.pages = &target->pages, .address = run.first->start};
    sm_status loaded =
        sm_elf_open_header(&header.elf, (sm_memory){read_loaded, &header}, UINT64_MAX, NULL);
    if (loaded != SM_OK && read_loaded(0, &(uint8_t){0}, 1, &header))
        return SM_OK;

    sm_target_file *file = SM_RESERVE(&target->files, 1) ? calloc(1, sizeof *file) : NULL;
    if (!file)
        return SM_OUT_OF_MEMORY(err);
    target->files.items[target->files.count++] = file;
    file->is_known_as_elf = loaded == SM_OK;
    const char *given = run.first->file;
    if (asprintf(&file->opened, "%s%s", given || !sysroot ? "" : sysroot,
                 given ? given : run.first->path) < 0)
        file->opened = NULL;
    if (!file->opened || !(file->path = strdup(run.first->path)))
        return SM_OUT_OF_MEMORY(err);

    if (open_object(target, &header, file, &file->problem) == SM_OK) {
        size_t segments = place_object(run, file);
        file->code_end = segments ? file->code_end : file->code_start;
        *used = (size_t)sm_max(segments, 1);
        return SM_OK;
    }
    *used = run.count;
    file->bias = file->code_start = run.first->start;
    file->code_end = run.first[run.count - 1].end;
    sm_error_prefix(&file->problem, "%s: ", file->opened);
    bool is_worth_saying =
        file->problem.status == SM_ERR_CONFLICT || file->problem.status == SM_ERR_MEMORY;
    return is_worth_saying ? sm_target_note_problem(target, &file->problem, err) : SM_OK;
}

static int by_start(const void *a, const void *b)
{
    return SM_COMPARE(((const sm_mapping *)a)->start, ((const sm_mapping *)b)->start);
}

sm_status sm_target_open_files(sm_target *target, const sm_target_options *options, sm_error *err)
{
    SM_VECTOR(sm_mapping) named = {0};
    if (!SM_RESERVE(&named, options->mapping_count))
        return SM_OUT_OF_MEMORY(err);
    for (size_t i = 0; i < options->mapping_count; i++) {
        const char *path = options->mappings[i].path;
        if (path && *path && (*path != '[' || strcmp(path, VDSO) == 0))
            named.items[named.count++] = options->mappings[i];
    }
    SM_SORT(&named, by_start);

    sm_status status = SM_OK;
    for (size_t i = 0, used, run_end = 0; i < named.count && status == SM_OK; i += used) {
        while (run_end < named.count &&
               (run_end <= i || !strcmp(named.items[run_end].path, named.items[i].path)))
            run_end++;
        used = 1;
        if (named.items[i].offset == 0)
            status = open_run(target, (mapping_run){&named.items[i], run_end - i}, options->sysroot,
                              &used, err);
    }
    free(named.items);
    return status;
}

static sm_status use_prebuilt_index(sm_target_file *file, sm_module *module, sm_error *err)
{
    sm_object *object = file->object;
    SM_TRY(sm_object_read_index(object, err));
    if (!object->prebuilt.data)
        return SM_FAIL(err, SM_ERR_NO_MAP, 0, SM_NOT_INDEXED);
    /* The process never saw the compacted map. */
    object->maps.count = object->info.map_count = 0;
    return sm_prebuilt_place(sm_object_prebuilt(object), file->bias, &module->safepoints, err);
}

static void find_first_frames(const sm_target_file *file, const sm_arch *arch,
                              sm_first_frames *found)
{
    const sm_object *object = file->object;
    const char *name = object->info.load_name;
    if (name && strncmp(name, "ld-linux", strlen("ld-linux")) == 0)
        sm_add_loader_entry(found, file->bias + object->elf.header.entry);

    sm_symbols symbols = {0};
    if (arch == &sm_arch_riscv64)
        object->format->list_symbols(object, &symbols, NULL);
    for (size_t i = 0; i < symbols.count; i++) {
        uint64_t start = symbols.items[i].address - SM_THREAD_START_REACH;
        const uint8_t *code = strcmp(sm_symbol_name(&symbols.items[i]), "pthread_create") == 0
                                  ? sm_object_code(object, start, SM_THREAD_START_REACH)
                                  : NULL;
        if (code)
            sm_find_glibc_thread_start(arch, code, file->bias + start, found);
    }
    free(symbols.items);
}

sm_status sm_target_install_file(sm_target *target, sm_target_file *file, sm_error *err)
{
    if (file->code_start >= file->code_end)
        return SM_OK;
    sm_object_module *object =
        sm_object_module_create(sizeof(sm_target_module), file->path, file->bias);
    sm_module *module = (sm_module *)object;
    if (!module ||
        sm_module_add_range(module, sm_span_between(file->code_start, file->code_end), NULL, err)) {
        free(module);
        return SM_OUT_OF_MEMORY(err);
    }
    ((sm_target_module *)module)->file = file;

    sm_error problem = file->problem;
    if (!problem.status && file->object->room.is_present &&
        use_prebuilt_index(file, module, &problem) != SM_OK)
        sm_error_prefix(&problem, "%s: ", file->opened);
    if (!problem.status &&
        sm_file_module_init(&file->unwind_data, file->object, file->bias, &problem) == SM_OK) {
        file->unwind_data.source.options = &target->index->options;
        module->managed = sm_object_managed_code(file->object, file->bias);
        find_first_frames(file, target->arch, &object->first_frames);
    }
    /* The module shares the file's table, and is the one to free it. */
    object->unwind = file->unwind_data.unwind;
    sm_status status = sm_target_install(target, module, &file->unwind_data.source, &problem, err);
    file->unwind_data.unwind = (sm_unwind_table){0};
    return status;
}

void sm_target_file_close(sm_target_file *file)
{
    sm_names_close(file->names);
    sm_file_module_fini(&file->unwind_data);
    sm_object_close(file->object);
    if (file->is_copy)
        free((void *)file->bytes.data);
    else
        sm_unmap_file(file->bytes);
    free(file->path);
    free(file->opened);
    free(file);
}
