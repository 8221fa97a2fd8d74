/* The profile file, which docs/coverage.md specifies. Stored files keep all of this as it is. */
#ifndef SM_PROFILE_PROFILE_FILE_H
#define SM_PROFILE_PROFILE_FILE_H

#include "compile/functions.h"
#include "object/identify.h"

#include <stackmap/coverage.h>

#define SM_PROFILE_VERSION 1
#define SM_PROFILE_COMPRESSED 1
#define SM_LARGEST_PROFILE_SECTION (UINT64_C(256) << 20)
#define SM_MAP_HASH_SIZE 8

enum {
    SM_PROFILE_CHECKSUM_AT = 16,
    SM_PROFILE_HEADER_SIZE = 24,
    SM_PROFILE_ENTRY_SIZE = 32,
};

/* A section's type is its index here plus one. */
enum {
    SM_PROFILE_MODULES,
    SM_PROFILE_COUNTS,
    SM_PROFILE_SECTIONS
};

/* A zeroed one is empty. */
typedef struct sm_profile_writer {
    SM_VECTOR(uint8_t) sections[SM_PROFILE_SECTIONS];
    bool is_out_of_memory;
} sm_profile_writer;

void sm_profile_writer_add(sm_profile_writer *writer, const sm_profile_module *module);

/* Sets `*packed` to bytes for free(). False when out of memory. */
typedef bool sm_compress_fn(sm_bytes plain, sm_bytes *packed);

/* Whether saving is likely to work. */
sm_status sm_can_write_profile(const char *path, sm_error *err);

/* `compress` may be NULL. */
sm_status sm_profile_writer_save(const sm_profile_writer *writer, sm_compress_fn *compress,
                                 const char *path, sm_error *err);
void sm_profile_writer_fini(sm_profile_writer *writer);

/* Of a whole file, but for the checksum's own field. */
uint64_t sm_profile_checksum(sm_bytes file);

/* Of the listed functions' records, with addresses counted from `origin`. */
void sm_hash_map(const sm_function_list *list, uint64_t origin, uint8_t hash[SM_MAP_HASH_SIZE]);

int sm_compare_profile_keys(const sm_profile_module *a, const sm_profile_module *b);
int sm_compare_profile_counts(const void *a, const void *b);

#endif
