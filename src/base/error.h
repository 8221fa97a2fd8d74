#ifndef SM_BASE_ERROR_H
#define SM_BASE_ERROR_H

#include <inttypes.h>
#include <stackmap/error.h>

#ifndef SM_PRINTF_STYLE
#define SM_PRINTF_STYLE printf
#endif

/* Fills `err`, which may be NULL. Allocates nothing, so a scan may use it. */
void sm_error_set(sm_error *err, sm_status status, uint64_t address, const char *format, ...)
    __attribute__((cold, format(SM_PRINTF_STYLE, 4, 5)));

/* Puts the place in front of the cause, as each caller learns it. */
void sm_error_prefix(sm_error *err, const char *format, ...)
    __attribute__((cold, format(SM_PRINTF_STYLE, 2, 3)));

/* A macro, so that compilers and analysers see that the result is never SM_OK. */
#define SM_FAIL(err, status, ...) (sm_error_set(err, status, __VA_ARGS__), (status))

#define SM_OUT_OF_MEMORY(err) SM_FAIL(err, SM_ERR_MEMORY, 0, "out of memory")

/* Only for code with nothing to release on the way out. */
#define SM_TRY(call)               \
    do {                           \
        sm_status tried_ = (call); \
        if (tried_ != SM_OK)       \
            return tried_;         \
    } while (0)

/* Passes on a failure that was kept for later. */
sm_status sm_error_copy(sm_error *err, const sm_error *kept);

#endif
