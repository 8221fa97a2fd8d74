#include "object/room.h"

static uint64_t read_distance(const uint8_t *at)
{
    uint64_t word = sm_load(at, 8, false);
    return word >> 32 == SM_SHORT_DISTANCE >> 32 ? (uint64_t)(int32_t)word : word;
}

/* Its `data` is NULL if there is no such note. */
static sm_bytes find_note(sm_bytes notes, uint32_t type)
{
    sm_reader in = sm_reader_at(notes.data, notes.size, 0, false);
    /* Whatever the segment says: mold puts notes of both alignments in one. */
    for (sm_elf_note note; sm_elf_next_note(&in, 4, &note);) {
        if (sm_elf_note_is_from(&note, SM_NOTE_OWNER) && note.type == type)
            return note.content;
    }
    return (sm_bytes){0};
}

/* Each distance counts from its own place. */
static uint64_t follow(sm_bytes notes, uint64_t address, const uint8_t *distance)
{
    return address + (uint64_t)(distance - notes.data) + read_distance(distance);
}

sm_room sm_find_room(sm_bytes notes, uint64_t address, uint64_t bias)
{
    sm_bytes pinned = find_note(notes, SM_PINNED_ROOM_NOTE_TYPE);
    sm_bytes note = pinned.data ? pinned : find_note(notes, SM_ROOM_NOTE_TYPE);
    if (note.size != SM_ROOM_NOTE_SIZE)
        return (sm_room){.is_present = note.data};
    if (pinned.data)
        return (sm_room){true, bias + sm_load(note.data, 8, false),
                         sm_load(note.data + 8, 8, false), note.data};
    uint64_t start = follow(notes, address, note.data);
    return (sm_room){true, start, follow(notes, address, note.data + 8) - start, note.data};
}

sm_bytes sm_pin_room(uint8_t *note, uint64_t address, uint64_t size)
{
    uint8_t *type = note - sm_align_up(sizeof SM_NOTE_OWNER, 4) - 4;
    sm_store(type, 4, false, SM_PINNED_ROOM_NOTE_TYPE);
    sm_store(note, 8, false, address);
    sm_store(note + 8, 8, false, size);
    return (sm_bytes){type, (size_t)(note + SM_ROOM_NOTE_SIZE - type)};
}

sm_span sm_find_managed_code(sm_bytes notes, uint64_t address, uint64_t *map)
{
    sm_bytes note = find_note(notes, SM_PASS_NOTE_TYPE);
    *map = 0;
    if (note.size != SM_PASS_NOTE_SIZE)
        return (sm_span){0};
    uint64_t start = follow(notes, address, note.data);
    *map = follow(notes, address, note.data + 16);
    return (sm_span){start, follow(notes, address, note.data + 8) - start};
}

bool sm_notes_promise_globals(sm_bytes notes)
{
    return find_note(notes, SM_GLOBALS_NOTE_TYPE).data;
}

bool sm_is_map_stand_in(const sm_elf *elf, uint64_t offset, uint64_t size)
{
    char found[SM_MAP_STAND_IN_SIZE];
    return size == sizeof found && sm_memory_read(&elf->file, offset, found, sizeof found) &&
           memcmp(found, SM_MAP_STAND_IN, sizeof found) == 0;
}
