/*
 * What the `stackmap` pass tells the library, beyond LLVM's own map. docs/format.md specifies it.
 * Objects outlive releases, so every later library must read this. The pass includes it as C++.
 */
#ifndef SM_FORMAT_PASS_OUTPUT_H
#define SM_FORMAT_PASS_OUTPUT_H

#include <stdint.h>

/* It holds every managed function. With a name that could be C's, no linker folds its code. */
#define SM_MANAGED_SECTION "stackmap_text"

/* Three distances, each from its own place: to that section's start and end, and to the map. */
#define SM_PASS_NOTE_SECTION ".note.stackmap.pass"
#define SM_PASS_NOTE_TYPE 2
#define SM_PASS_NOTE_SIZE 24

#define SM_NOTE_OWNER "stackmap"

/*
 * A *run* is evenly spaced GC pointers in one alloca. LLVM has no way to list those as roots, so
 * they follow the statepoint's deopt values:
 *
 *     for each run:  alloca, offset, count, stride
 *     the trailer:   count of runs, flags, two magic numbers
 *
 * A run whose count and stride are 0 names the head of the frame's *chain*, which lists the allocas
 * whose size or place is known only as the function runs.
 */
enum {
    SM_RUN_LOCATIONS = 4,
    SM_TRAILER_LOCATIONS = 4,
    SM_TRAILER_MAGIC_1 = 0x534d5255,
    SM_TRAILER_MAGIC_2 = 0x4e537631,
    SM_RUNS_ARE_EXPOSED = 1,   /* A callee may write to them, so no mark may hide this frame. */
    SM_MOST_RUN_SLOTS = 16384, /* In one record. */
};

/* A run that is described in memory. */
typedef struct sm_listed_run {
    uint64_t first, count;
    uint32_t stride;
    uint32_t has_objects; /* 1 if each place is an object for `visit_object`, and not a slot. */
} sm_listed_run;

/* The head is one word, like `older`. That and `run.first` are distances from the head. */
typedef struct sm_chain_link {
    uint64_t older; /* 0 at the end. */
    sm_listed_run run;
} sm_chain_link;

/* It holds an sm_listed_run for each run of a global variable. An empty note says that it exists.
 */
#define SM_GLOBALS_SECTION "stackmap_globals"
#define SM_GLOBALS_NOTE_SECTION ".note.stackmap.globals"
#define SM_GLOBALS_NOTE_TYPE 4

/* The same two sections in other formats, which need no notes. */
#define SM_COFF_MANAGED_SECTION ".smtext"
#define SM_COFF_GLOBALS_SECTION ".smglob"
#define SM_MACH_O_MANAGED_SECTION "__stackmap_text"
#define SM_MACH_O_GLOBALS_SECTION "__stackmap_globs"

/* It refers to the map and the globals. smprep adds the same to an object from llc. */
#define SM_COFF_KEEPER_SECTION ".xdata$s"

#endif
