/**
 * @file
 * How every call reports failure.
 *
 * A call that can fail returns an sm_status and takes an sm_error as its last argument. That
 * argument may be NULL, and is written only on failure. The library never exits or aborts.
 */
#ifndef STACKMAP_ERROR_H
#define STACKMAP_ERROR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef _WIN32
#define SM_API
#else
#define SM_API __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
#define SM_BEGIN_DECLS extern "C" {
#define SM_END_DECLS }
#else
#define SM_BEGIN_DECLS
#define SM_END_DECLS
#endif

/** Treat anything but SM_OK as a failure. */
typedef enum sm_status {
    SM_OK = 0,
    SM_ERR_ARGUMENT = 1,        /**< The caller broke the call's contract. */
    SM_ERR_MEMORY = 2,          /**< An allocation failed. */
    SM_ERR_IO = 3,              /**< A file or another process could not be read or written. */
    SM_ERR_MALFORMED = 4,       /**< Bytes that are not what they claim to be. */
    SM_ERR_UNSUPPORTED = 5,     /**< Valid input that this build or machine cannot handle. */
    SM_ERR_LIMIT = 6,           /**< Past a documented limit, or a buffer is too small. */
    SM_ERR_AMBIGUOUS = 7,       /**< The map does not say what a record is, or whose it is. */
    SM_ERR_CONFLICT = 8,        /**< Records disagree with each other or with the code. */
    SM_ERR_NO_MAP = 9,          /**< A stack map was required and none is there. */
    SM_ERR_NO_HANDLER = 10,     /**< A narrow root or stack object, and no handler for it. */
    SM_ERR_NO_UNWIND = 11,      /**< Code without usable unwind data. */
    SM_ERR_UNKNOWN_CODE = 12,   /**< A frame in code that no sync or add has shown to the index. */
    SM_ERR_UNCHECKED = 13,      /**< A frame in a module whose file could not be checked. */
    SM_ERR_NO_RECORD = 14,      /**< A managed function stopped at a call that has no record. */
    SM_ERR_INTERRUPTED = 15,    /**< A managed function interrupted by a signal. */
    SM_ERR_LOST_REGISTER = 16,  /**< A value is in a register that nothing is known to keep. */
    SM_ERR_BAD_STACK = 17,      /**< The stack loops, or leaves the bounds given for it. */
    SM_ERR_VETOED = 18,         /**< The runtime's own check refused a foreign frame. */
    SM_ERR_VERIFY = 19,         /**< Verify mode found a wrong step, or a root that was missed. */
    SM_ERR_UNLISTED_STACK = 20, /**< A stack may have roots, and the world cannot scan it. */
} sm_status;

typedef struct sm_error {
    sm_status status;
    /** The code address concerned; for bad bytes, their offset in the input; otherwise 0. */
    uint64_t address;
    /** One line of UTF-8 for people, free of control characters. Its wording may change. */
    char message[496];
} sm_error;

#endif
