/* The objects that are loaded in this process. */
#ifndef SM_OS_LOADER_H
#define SM_OS_LOADER_H

#include "base/address.h"
#include "base/vector.h"
#include "unwind/first_frames.h"
#include "unwind/unwind.h"

#include <stackmap/index.h>

/* A word that only this object has in this place. `place` is 0 if there is none. */
typedef struct sm_witness {
    uint64_t place, value;
} sm_witness;

/* Only for an object in whose code a frame stands. Even so it can fault, if that is a smaller one.
 */
SM_INLINE bool sm_witness_holds(sm_witness witness)
{
    return !witness.place || sm_load(sm_pointer(witness.place), SM_WORD, false) == witness.value;
}

/* What tells a loaded object from a later one in its place, at a cost that a scan can pay. */
typedef struct sm_fingerprint {
    uint64_t place; /* 0 for an object that is never unloaded. */
    uint64_t value;
    sm_witness witness; /* A quicker test. */
} sm_fingerprint;

/* Valid only inside the visitor, where the object cannot be unmapped. */
typedef struct sm_loaded_object {
    const char *name;
    uint64_t bias;
    uint64_t code_start, code_end; /* Around all its code. */
    bool is_code_readable;
    bool is_ready;   /* The loader has relocated it. */
    bool lends_maps; /* sm_is_still_loaded() is safe to ask even once it is closed. */
    sm_first_frames first_frames;
    sm_bytes build_id;
    sm_bytes unwind_index; /* The linker's, if there is one. */
    bool has_room;         /* For a prebuilt index. */
    sm_bytes room;         /* Empty if its note gives a place outside the object. */
    sm_span managed;       /* As the `stackmap` pass noted it. */
    bool has_globals;      /* Likewise. */
    sm_fingerprint fingerprint;
    bool may_close_this_library; /* It holds the library's own code, and can be unloaded. */
    struct sm_image *image;      /* Private. */
} sm_loaded_object;

/* How many objects the loader has ever loaded and unloaded. */
typedef struct sm_loader_counts {
    uint64_t loads, unloads;
    /*
     * For a visitor: finds a word that is 0 until another object comes, if none has gone. It or its
     * result is NULL where only a pass can tell.
     */
    const uintptr_t *(*find_end_of_list)(void);
} sm_loader_counts;

/*
 * `start` is called first, and its false ends the pass. Neither may take the loader's main lock
 * (dlopen, dladdr): a constructor that holds it may be waiting for the caller's own.
 */
typedef struct sm_object_visitor {
    bool (*start)(struct sm_object_visitor *self, sm_loader_counts counts);
    void (*visit)(struct sm_object_visitor *self, const sm_loaded_object *object);
} sm_object_visitor;

/* Visits each object that has code. No object is unloaded while either callback runs. */
void sm_visit_loaded_objects(sm_object_visitor *visitor);

/* An object's sections, as they lie in memory. A zeroed one is empty. */
typedef struct sm_loaded_sections {
    SM_VECTOR(sm_bytes) maps;
    sm_unwind_data unwind;
    sm_span managed;
    sm_bytes globals;
    bool is_worth_retrying; /* Its file was unreadable for want of descriptors or memory. */
} sm_loaded_sections;

/*
 * Only an ELF object's file says where its maps are. Without `may_open_files` it finds none. Fails
 * with SM_ERR_UNCHECKED unless it finds the very file that was loaded.
 */
sm_status sm_find_loaded_sections(const sm_loaded_object *object, bool may_open_files,
                                  sm_loaded_sections *sections, sm_error *err);

/* A zeroed one is empty. The caller frees both arrays, even after a failure. */
typedef struct sm_loaded_symbols {
    SM_VECTOR(sm_function_name) functions; /* Exported ones first. */
    char *texts;
    bool is_worth_retrying;
} sm_loaded_symbols;

/* Reads them from the object's file, and fails as sm_find_loaded_sections() does. */
sm_status sm_find_loaded_symbols(const sm_loaded_object *object, sm_loaded_symbols *symbols);

/* A reloaded object can have the same name and address, so it is known by what it holds. */
uint64_t sm_loaded_identity(const sm_loaded_object *object, const sm_bytes *maps, size_t map_count);

/* The object's own definition of the symbol by which the word at `field` was relocated, or 0. */
uint64_t sm_loaded_own_definition(const sm_loaded_object *object, const uint8_t *field);

/* The format in which a JIT gives its unwind data. */
extern const sm_unwind_format *const sm_added_unwind_format;

/* The rest take no lock and make no system call. */

/* False if no loaded object holds the address, in its code or its data, or the system cannot say.
 */
bool sm_find_mapping(uint64_t address, sm_span *found);

/* Whether the object that had this fingerprint still lies at `address`. */
bool sm_is_still_loaded(sm_fingerprint fingerprint, uint64_t address);

#endif
