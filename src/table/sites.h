/*
 * A *site* is a record that says more than a layout does: a statepoint with an ID or deopt values,
 * a stackmap or a patchpoint. A site is only a note of where its record is, and is read from there.
 */
#ifndef SM_TABLE_SITES_H
#define SM_TABLE_SITES_H

#include "base/error.h"
#include "base/vector.h"

#include <stackmap/index.h>

#define SM_LARGEST_BLOB SM_BIT(34)

typedef struct sm_site_note {
    uint32_t key;
    uint32_t function;    /* Its number among the functions of all the blobs. */
    uint32_t record : 31; /* Its offset in the blob, in words. */
    uint32_t is_statepoint : 1;
} sm_site_note;

typedef struct sm_site_blob {
    sm_blob blob;
    uint32_t first_function;
    size_t first_word; /* The sum of the earlier blobs' sizes. */
} sm_site_blob;

/* The blobs that sites are read from. A zeroed one is empty. */
typedef struct sm_site_blobs {
    sm_site_blob *items;
    size_t count;
    size_t words;
    uint8_t *copy; /* What they point into, unless that is the map itself. */
    size_t copy_size;
} sm_site_blobs;

/* A table's sites, in order of key. */
typedef struct sm_site_list {
    sm_site_note *items;
    size_t count;
} sm_site_list;

typedef struct sm_site_record {
    const sm_blob *blob;
    sm_record record;
    uint64_t stack_size;
    uint32_t first_location, location_count; /* All, or a statepoint's deopt values. */
    size_t word;                             /* Where the record starts, in all the blobs. */
} sm_site_record;

/* False if the record is no longer there, as when another library has taken the map's place. */
bool sm_site_read(const sm_site_blobs *blobs, sm_site_note note, sm_site_record *site);

uint64_t sm_site_id(const sm_site_blobs *blobs, sm_site_note note);

/* The first site at or after `key`. */
const sm_site_note *sm_sites_from(sm_site_list sites, uint64_t key);

/* The statepoint among those at `key`, or NULL. */
const sm_site_note *sm_sites_statepoint(sm_site_list sites, uint64_t key);

/* The location with its constant taken from the pool. */
sm_location sm_resolved_location(const sm_blob *blob, const sm_record *record, uint32_t index);

/* Whether two records have the same ID, locations and live-outs. */
bool sm_records_agree(const sm_blob *blob_a, const sm_record *a, const sm_blob *blob_b,
                      const sm_record *b);

/* Copies just what the sites need of the blobs, so that the map can go. Rewrites the notes. */
sm_status sm_site_blobs_copy(sm_site_blobs *blobs, const sm_site_list *lists, size_t list_count,
                             sm_error *err);

#endif
