#include "object/room.h"

static uint64_t read_distance(const uint8_t *at)
{
    uint64_t word = sm_load(at, 8, false);
    return word >> 32 == SM_SHORT_DISTANCE >> 32 ? (uint64_t)(int32_t)word : word;
}

/* Each of a note's first two words counts from its own place. */
static bool find_span(sm_bytes notes, uint64_t address, uint32_t type, size_t size, sm_span *span)
{
    sm_reader in = sm_reader_at(notes.data, notes.size, 0, false);
    *span = (sm_span){0};
    /* Whatever the segment says: mold puts notes of both alignments in one. */
    for (sm_elf_note note; sm_elf_next_note(&in, 4, &note);) {
        if (!sm_elf_note_is_from(&note, SM_NOTE_OWNER) || note.type != type)
            continue;
        if (note.content.size != size)
            return true;
        uint64_t place = address + (uint64_t)(note.content.data - notes.data);
        span->start = place + read_distance(note.content.data);
        span->size = place + 8 + read_distance(note.content.data + 8) - span->start;
        return true;
    }
    return false;
}

sm_room sm_find_room(sm_bytes notes, uint64_t address)
{
    sm_span span;
    bool is_present = find_span(notes, address, SM_ROOM_NOTE_TYPE, SM_ROOM_NOTE_SIZE, &span);
    return (sm_room){is_present, span.start, span.size};
}

sm_span sm_find_managed_code(sm_bytes notes, uint64_t address)
{
    sm_span span;
    find_span(notes, address, SM_PASS_NOTE_TYPE, SM_PASS_NOTE_SIZE, &span);
    return span;
}

bool sm_is_map_stand_in(const sm_elf *elf, uint64_t offset, uint64_t size)
{
    char found[SM_MAP_STAND_IN_SIZE];
    return size == sizeof found && sm_memory_read(&elf->file, offset, found, sizeof found) &&
           memcmp(found, SM_MAP_STAND_IN, sizeof found) == 0;
}
