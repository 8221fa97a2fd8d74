/* Core files: memory from the segments; threads and mapped files from the notes. */
#include "arch/linux.h"
#include "base/reader.h"
#include "object/elf.h"
#include "object/identify.h"
#include "object/mapped_file.h"
#include "target/fault.h"
#include "target/snapshot.h"

#include <elf.h>

/* In struct elf_prstatus, on every 64-bit CPU. */
#define STATUS_SIGNAL_AT 12
#define STATUS_ID_AT 32
#define STATUS_REGISTERS_AT 112
#define DELETED " (deleted)"

typedef struct core_request {
    sm_bytes bytes;
    const char *executable;
} core_request;

typedef struct core_reader {
    sm_snapshot *snapshot;
    uint64_t entry, vdso, loader;
    sm_intervals protected;
    bool is_from_gdb;
    uint64_t note_bytes;
} core_reader;

static bool read_memory(uint64_t address, void *out, size_t size, void *data)
{
    const sm_snapshot *snapshot = data;
    for (size_t done = 0; done < size;) {
        const sm_interval *segment = sm_intervals_find(&snapshot->segments, address + done);
        if (!segment)
            return false;
        size_t length = (size_t)sm_min(size - done, sm_span_end(segment->span) - (address + done));
        memcpy((char *)out + done,
               snapshot->core.data + segment->value + (address + done - segment->span.start),
               length);
        done += length;
    }
    return true;
}

static sm_status read_thread(sm_snapshot *snapshot, sm_bytes note, sm_error *err)
{
    sm_thread thread = {0};
    if (note.size < STATUS_REGISTERS_AT ||
        !sm_thread_take_registers(
            &thread, snapshot->arch,
            (sm_bytes){note.data + STATUS_REGISTERS_AT, note.size - STATUS_REGISTERS_AT}))
        return SM_BAD_FILE(err, note.data - snapshot->core.data, "a thread's note is too short");
    thread.shown.id = (int)sm_load(note.data + STATUS_ID_AT, 4, false);
    /* The thread that got the signal comes first, and the kernel repeats it for the others. */
    if (!snapshot->threads.count)
        thread.shown.fault.signal = (int)sm_load(note.data + STATUS_SIGNAL_AT, 2, false);
    return SM_APPEND(&snapshot->threads, thread) ? SM_OK : SM_OUT_OF_MEMORY(err);
}

static sm_status read_files(sm_snapshot *snapshot, sm_bytes note, sm_error *err)
{
    sm_reader in = sm_reader_at(note.data, note.size, 0, false);
    uint64_t count = sm_read(&in, 8);
    uint64_t page_size = sm_read(&in, 8);
    sm_reader paths = in;
    sm_read_bytes(&paths, sm_min(count, note.size) * 24);
    for (uint64_t i = 0; i < count; i++) {
        sm_mapping mapping = {.start = sm_read(&in, 8)};
        mapping.end = sm_read(&in, 8);
        mapping.offset = sm_read(&in, 8) * page_size;
        mapping.path = sm_read_string(&paths);
        if (paths.overrun)
            return SM_BAD_FILE(err, note.data - snapshot->core.data,
                               "the list of mapped files is too short");
        SM_TRY(sm_snapshot_add_mapping(snapshot, mapping, err));
        /* The build ID will tell whether what is there now is the same. */
        char *mark = strstr(snapshot->mappings.items[snapshot->mappings.count - 1].path, DELETED);
        if (mark && !mark[strlen(DELETED)])
            *mark = '\0';
    }
    return SM_OK;
}

static void read_auxiliary_vector(core_reader *core, sm_bytes note)
{
    sm_reader in = sm_reader_at(note.data, note.size, 0, false);
    for (uint64_t type; (type = sm_read(&in, 8)) != AT_NULL;) {
        uint64_t value = sm_read(&in, 8);
        core->entry = type == AT_ENTRY ? value : core->entry;
        core->loader = type == AT_BASE ? value : core->loader;
        core->vdso = type == AT_SYSINFO_EHDR ? value : core->vdso;
    }
}

static sm_status read_notes(core_reader *core, sm_bytes notes, sm_error *err)
{
    sm_snapshot *snapshot = core->snapshot;
    sm_reader in = sm_reader_at(notes.data, notes.size, 0, false);
    for (sm_elf_note note; sm_elf_next_note(&in, 4, &note);) {
        core->is_from_gdb |= sm_elf_note_is_from(&note, "GDB");
        if (!sm_elf_note_is_from(&note, "CORE"))
            continue;
        if (note.type == NT_PRSTATUS)
            SM_TRY(read_thread(snapshot, note.content, err));
        else if (note.type == NT_FILE)
            SM_TRY(read_files(snapshot, note.content, err));
        else if (note.type == NT_AUXV)
            read_auxiliary_vector(core, note.content);
        else if (note.type == NT_SIGINFO && snapshot->threads.count &&
                 note.content.size >= SM_SIGNAL_INFO_SIZE)
            snapshot->threads.items[snapshot->threads.count - 1].shown.fault =
                sm_fault_from_info(note.content.data);
        else if (note.type == NT_FPREGSET && snapshot->threads.count)
            sm_thread_take_vectors(&snapshot->threads.items[snapshot->threads.count - 1],
                                   snapshot->arch, note.content);
    }
    return SM_OK;
}

static sm_status read_segment(core_reader *core, const sm_elf_segment *segment, sm_error *err)
{
    sm_snapshot *snapshot = core->snapshot;
    size_t offset = (size_t)sm_min(segment->offset, snapshot->core.size);
    size_t size = (size_t)sm_min(segment->stored_size, snapshot->core.size - offset);
    if (segment->type == PT_LOAD &&
        !sm_intervals_add(&snapshot->segments, segment->address, segment->address + size, offset))
        return SM_OUT_OF_MEMORY(err);
    /* gdb, whose notes come first, writes protected memory as read-only. Files are added later. */
    bool is_doubtful = core->is_from_gdb && !(segment->flags & (PF_W | PF_X));
    if (segment->type == PT_LOAD && !is_doubtful &&
        !sm_intervals_add(segment->flags & PF_R ? &snapshot->readable : &core->protected,
                          segment->address, segment->address + segment->size, 0))
        return SM_OUT_OF_MEMORY(err);
    if (segment->type != PT_NOTE)
        return SM_OK;
    /* A thread whose note is missing would go unmentioned. */
    if (size < segment->stored_size)
        return SM_BAD_FILE(err, segment->offset,
                           "the core is cut off before the end of its notes, which list the "
                           "threads; was the disk full, or `ulimit -c` too low?");
    if ((core->note_bytes += size) > snapshot->core.size)
        return SM_BAD_FILE(err, offset, "the notes overlap");
    return read_notes(core, (sm_bytes){snapshot->core.data + offset, size}, err);
}

static sm_status open_header(sm_snapshot *snapshot, sm_elf *elf, sm_error *err)
{
    if (sm_identify(snapshot->core) != SM_FILE_ELF)
        return SM_FAIL(err, SM_ERR_UNSUPPORTED, 0, "not a core file: it is %s",
                       sm_identify(snapshot->core) == SM_FILE_PROFILE
                           ? "a coverage profile"
                           : "not ELF; if it is compressed, unpack it first");
    SM_TRY(sm_elf_open_header(elf, (sm_memory){sm_bytes_read, &snapshot->core}, snapshot->core.size,
                              err));
    if (elf->type != ET_CORE)
        return SM_FAIL(err, SM_ERR_UNSUPPORTED, 0, "not a core file: it is %s",
                       elf->type == ET_REL ? "an object" : "a program or library");
    snapshot->arch = elf->word == 8 && !elf->big_endian ? sm_arch_for_machine(elf->machine) : NULL;
    if (!snapshot->arch)
        return SM_FAIL(err, SM_ERR_UNSUPPORTED, 0,
                       "a core of ELF machine %u; only those of " SM_ELF_CPUS " can be walked",
                       elf->machine);
    return SM_OK;
}

/* gdb leaves a file's unchanged pages out of its cores. */
static sm_status note_files_as_readable(core_reader *core, sm_error *err)
{
    sm_snapshot *snapshot = core->snapshot;
    sm_intervals_seal(&core->protected);
    for (size_t i = 0; i < snapshot->mappings.count; i++) {
        const sm_mapping *file = &snapshot->mappings.items[i];
        if (!sm_intervals_find(&core->protected, file->start) &&
            !sm_intervals_add(&snapshot->readable, file->start, file->end, 0))
            return SM_OUT_OF_MEMORY(err);
    }
    return SM_OK;
}

/*
 * For `ld.so PROGRAM`, the kernel's entry point is the loader's. The program is then the file whose
 * header has the executable's own. Returns the number of a mapping, or the count of them.
 */
static size_t find_by_header(const sm_snapshot *snapshot, const char *executable)
{
    size_t found = snapshot->mappings.count;
    sm_bytes file;
    if (sm_map_file(executable, &file, NULL) != SM_OK)
        return found;
    uint8_t header[offsetof(Elf64_Ehdr, e_shoff)];
    for (size_t i = snapshot->mappings.count; file.size >= sizeof header && i--;) {
        const sm_mapping *mapping = &snapshot->mappings.items[i];
        if (!mapping->offset &&
            sm_memory_read(&snapshot->memory, mapping->start, header, sizeof header) &&
            memcmp(header, file.data, sizeof header) == 0)
            found = i;
    }
    sm_unmap_file(file);
    return found;
}

static sm_status substitute_executable(const core_reader *core, const char *executable,
                                       sm_error *err)
{
    sm_mapping *mappings = core->snapshot->mappings.items;
    size_t count = core->snapshot->mappings.count;
    size_t holder = core->loader ? count : find_by_header(core->snapshot, executable);
    for (size_t i = 0; i < count && holder == count; i++) {
        if (core->entry >= mappings[i].start && core->entry < mappings[i].end)
            holder = i;
    }
    if (holder == count)
        return SM_FAIL(err, SM_ERR_MALFORMED, 0, "the core does not say which file is its program");
    for (size_t i = 0; i < count; i++) {
        if (!strcmp(mappings[i].path, mappings[holder].path) &&
            !(mappings[i].file = strdup(executable)))
            return SM_OUT_OF_MEMORY(err);
    }
    return SM_OK;
}

static sm_status read_parts(core_reader *core, const char *executable, sm_error *err)
{
    sm_snapshot *snapshot = core->snapshot;
    sm_elf elf;
    SM_TRY(open_header(snapshot, &elf, err));
    for (uint32_t i = 0; i < elf.segment_count; i++) {
        sm_elf_segment segment;
        SM_TRY(sm_elf_segment_at(&elf, i, &segment, err));
        SM_TRY(read_segment(core, &segment, err));
    }
    sm_intervals_seal(&snapshot->segments);
    if (!snapshot->threads.count)
        return SM_FAIL(err, SM_ERR_MALFORMED, 0, "the core lists no thread");

    if (!snapshot->mappings.count)
        SM_TRY(sm_snapshot_follow_link_map(snapshot, executable, core->entry, err));
    else if (executable)
        SM_TRY(substitute_executable(core, executable, err));
    SM_TRY(note_files_as_readable(core, err));
    sm_mapping vdso = {.start = core->vdso, .path = "[vdso]"};
    return core->vdso ? sm_snapshot_add_mapping(snapshot, vdso, err) : SM_OK;
}

static sm_status read_core(sm_snapshot *snapshot, const void *data, sm_error *err)
{
    const core_request *request = data;
    core_reader core = {.snapshot = snapshot};
    snapshot->core = request->bytes;
    snapshot->memory = (sm_memory){read_memory, snapshot};
    sm_status status = read_parts(&core, request->executable, err);
    free(core.protected.items);
    return status;
}

sm_status sm_snapshot_open_core(const void *bytes, size_t size, const char *executable,
                                sm_snapshot **out, sm_error *err)
{
    return sm_snapshot_create(read_core, &(core_request){{bytes, size}, executable}, out, err);
}
