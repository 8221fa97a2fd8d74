#include "object/room.h"

sm_room sm_find_room(sm_bytes notes, uint64_t address)
{
    sm_reader in = sm_reader_at(notes.data, notes.size, 0, false);
    /* Whatever the segment says: mold puts notes of both alignments in one. */
    for (sm_elf_note note; sm_elf_next_note(&in, 4, &note);) {
        if (!sm_elf_note_is_from(&note, SM_ROOM_NOTE_OWNER) || note.type != SM_ROOM_NOTE_TYPE)
            continue;
        if (note.content.size != 16)
            return (sm_room){.is_present = true};
        /* Each of the two words counts from its own place. */
        uint64_t place = address + (uint64_t)(note.content.data - notes.data);
        uint64_t start = place + sm_load(note.content.data, 8, false);
        uint64_t end = place + 8 + sm_load(note.content.data + 8, 8, false);
        return (sm_room){true, start, end - start};
    }
    return (sm_room){0};
}

bool sm_is_map_stand_in(const sm_elf *elf, uint64_t offset, uint64_t size)
{
    char found[SM_MAP_STAND_IN_SIZE];
    return size == sizeof found && sm_memory_read(&elf->file, offset, found, sizeof found) &&
           memcmp(found, SM_MAP_STAND_IN, sizeof found) == 0;
}
