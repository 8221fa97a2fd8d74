/*
 * What `smprep --compact` puts in an object, and how its *room* is found in the linked file. The
 * room is the read-only space that `smprep --index` fills. docs/format.md describes each section.
 */
#ifndef SM_OBJECT_ROOM_H
#define SM_OBJECT_ROOM_H

#include "base/address.h"
#include "format/pass_output.h"
#include "object/elf.h"

/* Linkers treat a name that starts ".line" as debug data, but follow folded code for it. */
#define SM_COMPACT_MAP_SECTION ".line.stackmaps"
#define SM_LIVENESS_SECTION ".line.stackmaps.live"
#define SM_ROOM_SECTION "stackmap_index"
#define SM_ROOM_NOTE_SECTION ".note.stackmap"
#define SM_ROOM_NOTE_TYPE 1
#define SM_ROOM_NOTE_SIZE 16
/* `smprep --index` puts addresses in place of the distances, since patchelf moves notes. */
#define SM_PINNED_ROOM_NOTE_TYPE 3

/* Stands where the map was, so that a reader that knows of no index refuses the file. */
#define SM_MAP_STAND_IN "\377indexed"
#define SM_MAP_STAND_IN_SIZE 8

/* Each object's share of the room starts with this, and with how many blobs the object has. */
#define SM_SHARE_MAGIC UINT32_C(0x31726d73)

/* A room starts so while it is being filled, and so still reads as a share. */
#define SM_ROOM_BEGUN "smr1\377\377\377\377"
#define SM_ROOM_BEGUN_SIZE 8

#define SM_NOT_INDEXED                                                                      \
    "its objects were compacted, and it was never indexed; run smprep --index on it after " \
    "linking, and before it is stripped"
#define SM_MOVED_CODE_REMEDY "leave that tool out, or link without smprep --compact"
#define SM_MIXED_LINK \
    "only some of the objects with a stack map were compacted; run smprep --compact on them all"

/* The upper half of a note's word whose lower half is a signed distance. RISC-V has no wider one.
 */
#define SM_SHORT_DISTANCE (UINT64_C(0x80000000) << 32)

typedef struct sm_room {
    bool is_present;
    uint64_t address, size;
    const uint8_t *note; /* Its content. */
} sm_room;

/* Looks through a run of notes that lies at `address`. A note of another size gives an empty room.
 */
sm_room sm_find_room(sm_bytes notes, uint64_t address, uint64_t bias);

/* Rewrites the note whose content this is, and returns the bytes that it changed. */
sm_bytes sm_pin_room(uint8_t *note, uint64_t address, uint64_t size);

/* Likewise for the `stackmap` pass's note. Empty if there is none. */
sm_span sm_find_managed_code(sm_bytes notes, uint64_t address, uint64_t *map);

bool sm_notes_promise_globals(sm_bytes notes);

/* Whether these bytes of the file are SM_MAP_STAND_IN alone. */
bool sm_is_map_stand_in(const sm_elf *elf, uint64_t offset, uint64_t size);

#endif
