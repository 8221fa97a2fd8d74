/**
 * @file
 * libstackmap-inspect: reading and merging the profiles that STACKMAP_PROFILE writes.
 *
 * Any number of threads may read a profile while none merges into it. What it gives out
 * is valid until the next merge.
 */
#ifndef STACKMAP_COVERAGE_H
#define STACKMAP_COVERAGE_H

#include <stackmap/inspect.h>

SM_BEGIN_DECLS

typedef struct sm_profile sm_profile;

/** Make an empty profile. `*out` is NULL after a failure. */
SM_API sm_status sm_profile_create(sm_profile **out, sm_error *err);

/** NULL is allowed. */
SM_API void sm_profile_destroy(sm_profile *profile);

/** Add the counts of a profile file, whose bytes are not kept. A failure changes nothing. */
SM_API sm_status sm_profile_merge(sm_profile *profile, const void *bytes, size_t size,
                                  sm_error *err);

/** Write it compressed. A failure leaves an earlier file as it was. */
SM_API sm_status sm_profile_write(const sm_profile *profile, const char *path, sm_error *err);

typedef struct sm_profile_count {
    uint64_t address; /**< As the module was linked; in added code, from its first function. */
    uint64_t frames;  /**< It stops at 2^64-1. */
} sm_profile_count;

typedef enum sm_profile_key {
    SM_PROFILE_KEY_BUILD_ID = 1,
    SM_PROFILE_KEY_MAP_HASH = 2,   /**< Of a file that has no build ID. */
    SM_PROFILE_KEY_ADDED_HASH = 3, /**< Of code that is in no file. */
} sm_profile_key;

typedef struct sm_profile_module {
    const char *name; /**< One of those that it ran under. It may hold any bytes. */
    const uint8_t *key;
    size_t key_size;
    sm_profile_key key_kind;
    /** Every safepoint that is counted, seen or not, in order of address. */
    const sm_profile_count *safepoints;
    size_t safepoint_count;
} sm_profile_module;

/** NULL past the last. */
SM_API const sm_profile_module *sm_profile_get_module(const sm_profile *profile, size_t index);

/**
 * Find the counts of exactly this build of a program or library, or fail with SM_ERR_CONFLICT.
 * @p path, which may be NULL, lets the message name another build of the same file.
 */
SM_API sm_status sm_profile_find(const sm_profile *profile, const sm_object *object,
                                 const char *path, const sm_profile_module **out, sm_error *err);

SM_END_DECLS

#endif
