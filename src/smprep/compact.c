/* smprep --compact: takes an object's map out of memory, and reserves room for an index. */
#include "arch/linux.h"
#include "inspect/file_module.h"
#include "object/prepare.h"
#include "smprep/elf_editor.h"
#include "smprep/liveness.h"
#include "smprep/localise.h"
#include "smprep/share.h"

#include <elf.h>

#define KEPT (SHF_ALLOC | SM_SHF_GNU_RETAIN)

/* The sections that are added, in order. The linker keeps one copy of the group's four. */
enum {
    GROUP,
    NOTE,
    NOTE_RELOCATIONS,
    COMMON_SHARE,
    STAND_IN,
    OWN_SHARE,
    LIVENESS,
    LIVENESS_RELOCATIONS,
    ADDED_COUNT
};

static const struct {
    const char *name;
    uint32_t type, flags, alignment, item_size;
} kinds[ADDED_COUNT] = {
    [GROUP] = {".group", SHT_GROUP, 0, 4, 4},
    [NOTE] = {SM_ROOM_NOTE_SECTION, SHT_NOTE, KEPT | SHF_GROUP, 4, 0},
    [NOTE_RELOCATIONS] = {".rela" SM_ROOM_NOTE_SECTION, SHT_RELA, SHF_INFO_LINK | SHF_GROUP, 8,
                          sizeof(Elf64_Rela)},
    [COMMON_SHARE] = {SM_ROOM_SECTION, SHT_PROGBITS, KEPT | SHF_GROUP, SM_CACHE_LINE, 0},
    [STAND_IN] = {SM_ELF_MAP_SECTION, SHT_PROGBITS, KEPT | SHF_GROUP, 8, 0},
    [OWN_SHARE] = {SM_ROOM_SECTION, SHT_PROGBITS, KEPT, 8, 0},
    [LIVENESS] = {SM_LIVENESS_SECTION, SHT_PROGBITS, 0, 8, 0},
    [LIVENESS_RELOCATIONS] = {".rela" SM_LIVENESS_SECTION, SHT_RELA, SHF_INFO_LINK, 8,
                              sizeof(Elf64_Rela)},
};

/* Linkers define these two for any section whose name could be C's. The first names the group. */
static const char *const room_bounds[] = {"__start_" SM_ROOM_SECTION, "__stop_" SM_ROOM_SECTION};

static void write_note(const sm_object *object, uint32_t bounds, sm_output *contents)
{
    sm_output *note = &contents[NOTE];
    sm_put(note, 4, sizeof SM_NOTE_OWNER);
    sm_put(note, 4, SM_ROOM_NOTE_SIZE);
    sm_put(note, 4, SM_ROOM_NOTE_TYPE);
    sm_put_bytes(note, SM_NOTE_OWNER, sizeof SM_NOTE_OWNER);
    sm_put_padding(note, 4);
    const sm_arch *arch = sm_object_arch(object);
    for (uint32_t i = 0; i < SM_COUNT(room_bounds); i++) {
        Elf64_Rela relocation = {note->count,
                                 ELF64_R_INFO(bounds + i, sm_linux_on(arch)->distance.type), 0};
        sm_put_bytes(&contents[NOTE_RELOCATIONS], &relocation, sizeof relocation);
        sm_put(note, 8, sm_linux_on(arch)->distance.size == 8 ? 0 : SM_SHORT_DISTANCE);
    }
}

static void rename_maps(const sm_object *object, elf_editor *editor)
{
    uint32_t name = editor_add_section_name(editor, ".rela" SM_COMPACT_MAP_SECTION);
    for (size_t i = 0; i < object->maps.count; i++) {
        size_t index = object->map_sections.items[i];
        uint32_t relocations = object->sections.items[index].relocations_table;
        editor->sections.items[index].sh_name = name + (uint32_t)strlen(".rela");
        editor->sections.items[index].sh_flags &= SHF_GROUP;
        if (relocations)
            editor->sections.items[relocations].sh_name = name;
    }
}

/* That note would keep the map in memory, and every function alive. The index takes its place. */
static void empty_pass_notes(const sm_object *object, elf_editor *editor)
{
    for (size_t i = 0; i < object->sections.count; i++) {
        const sm_section *section = &object->sections.items[i];
        if (strcmp(sm_section_name(section), SM_PASS_NOTE_SECTION) != 0)
            continue;
        editor->sections.items[i].sh_size = editor->sections.items[i].sh_flags = 0;
        if (section->relocations_table)
            editor->sections.items[section->relocations_table].sh_size = 0;
    }
}

/* `contents` lacks only what depends on the new sections' and symbols' numbers. */
static void add_sections(const sm_object *object, elf_editor *editor, sm_output *contents)
{
    uint32_t names[ADDED_COUNT], first = (uint32_t)editor->sections.count;
    rename_maps(object, editor);
    empty_pass_notes(object, editor);
    for (size_t i = 0; i < ADDED_COUNT; i++)
        names[i] = editor_add_section_name(editor, kinds[i].name);
    uint32_t bounds = editor_import_symbols(editor, room_bounds, SM_COUNT(room_bounds));
    write_note(object, bounds, contents);
    sm_put(&contents[GROUP], 4, GRP_COMDAT);
    for (uint32_t i = 0; i < ADDED_COUNT; i++) {
        if (kinds[i].flags & SHF_GROUP)
            sm_put(&contents[GROUP], 4, first + i);
    }

    for (uint32_t i = 0; i < ADDED_COUNT; i++) {
        Elf64_Shdr header = {names[i],
                             kinds[i].type,
                             kinds[i].flags,
                             .sh_size = contents[i].count,
                             .sh_addralign = kinds[i].alignment,
                             .sh_entsize = kinds[i].item_size};
        if (kinds[i].item_size) {
            header.sh_link = editor->symbols;
            header.sh_info = i == GROUP ? bounds : first + i - 1;
        }
        editor->file->is_out_of_memory |= contents[i].is_out_of_memory;
        editor_add_section(editor, header, contents[i].items);
    }
}

static sm_status compact_localised(job *work, const sm_object *object, sm_error *err)
{
    sm_output contents[ADDED_COUNT] = {0};
    sm_put_bytes(&contents[COMMON_SHARE], NULL, COMMON_SHARE_SIZE);
    sm_put_bytes(&contents[STAND_IN], SM_MAP_STAND_IN, SM_MAP_STAND_IN_SIZE);
    sm_status status = write_share(object, work->options, &contents[OWN_SHARE], err);
    if (status == SM_OK)
        status = write_liveness(object, &contents[LIVENESS], &contents[LIVENESS_RELOCATIONS], err);
    if (status == SM_OK) {
        elf_editor editor;
        status = editor_start(&editor, object, &work->grown, err);
        if (status == SM_OK)
            add_sections(object, &editor, contents);
        status = editor_finish(&editor, status, err);
    }
    if (status == SM_OK)
        work->grown.items[EI_OSABI] = sm_abi_that_retains(work->data[EI_OSABI]);
    for (size_t i = 0; i < ADDED_COUNT; i++)
        free(contents[i].items);
    work->is_changed = true;
    return status;
}

static sm_status compact(job *work, const sm_object *object, sm_error *err)
{
    sm_output file = {0};
    sm_object *localised = NULL;
    sm_status status = localise_maps(object, &file, err);
    if (status == SM_OK)
        status = sm_object_create(sm_read_elf, sm_output_bytes(&file), &localised, err);
    if (status == SM_OK)
        status = compact_localised(work, localised, err);
    sm_object_destroy(localised);
    free(file.items);
    return status;
}

/* Mends what `ld -r` can lose. */
static void refresh(job *work, const sm_object *object)
{
    for (size_t i = 0; i < object->sections.count; i++) {
        const sm_section *section = &object->sections.items[i];
        for (size_t kind = 0; kind < ADDED_COUNT; kind++) {
            if (!(kinds[kind].flags & SM_SHF_GNU_RETAIN) || section->flags & SM_SHF_GNU_RETAIN ||
                strcmp(sm_section_name(section), kinds[kind].name) != 0)
                continue;
            sm_store(work->data + object->elf.header.sections_offset + i * sizeof(Elf64_Shdr) +
                         offsetof(Elf64_Shdr, sh_flags),
                     8, false, section->flags | SM_SHF_GNU_RETAIN);
            work->is_changed = true;
        }
    }
    uint8_t abi = sm_abi_that_retains(work->data[EI_OSABI]);
    work->is_changed |= refresh_liveness(object, work->data) || abi != work->data[EI_OSABI];
    work->data[EI_OSABI] = abi;
}

static sm_status compact_or_refresh(job *work, const sm_object *object, sm_error *err)
{
    bool has_room = sm_object_find_section(object, SM_ROOM_SECTION);
    if (has_room && object->has_plain_map)
        return SM_FAIL(err, SM_ERR_UNSUPPORTED, 0,
                       "it joins compacted objects and others; compact all or none of them before "
                       "ld -r");
    if (has_room && !object->is_compacted)
        return SM_FAIL(err, SM_ERR_NO_MAP, 0,
                       "its map was stripped with the debug data; compile it again, and strip "
                       "nothing until smprep --index has run");
    if (!object->maps.count)
        return SM_OK;
    if (!sm_object_arch(object))
        return SM_FAIL(err, SM_ERR_UNSUPPORTED, 0,
                       "it is %s, and an index is only for " SM_ELF_CPUS "; use plain smprep",
                       object->info.format);
    if (object->is_compacted) {
        refresh(work, object);
        return SM_OK;
    }
    if (is_map_referred_to(object))
        return SM_FAIL(err, SM_ERR_UNSUPPORTED, 0,
                       "it refers to its own stack map, which compacting takes out of memory; "
                       "remove the reference to __LLVM_StackMaps, as a sync finds the index alone");
    return compact(work, object, err);
}

sm_status compact_object(job *work, sm_error *err)
{
    sm_bytes bytes = {work->data, work->size};
    sm_object *object;
    SM_TRY(sm_open_relocatable(&bytes, &(sm_elf){0}, err));
    SM_TRY(sm_object_create(sm_read_elf, bytes, &object, err));
    sm_status status = compact_or_refresh(work, object, err);
    sm_object_destroy(object);
    return status;
}
