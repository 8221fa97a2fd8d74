/* Small things that every folder uses. */
#ifndef SM_BASE_COMMON_H
#define SM_BASE_COMMON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SM_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define SM_BIT(n) (UINT64_C(1) << (n))
#define SM_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define SM_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
/* On a declaration of another library's function, which must never count as hidden. */
#define SM_IMPORTED __attribute__((visibility("default")))
/* On a declaration of the library's own data, so that code reaches it directly. */
#ifdef __ELF__
#define SM_HIDDEN __attribute__((visibility("hidden")))
#else
#define SM_HIDDEN
#endif

/* Mach-O's sections are each in a segment. */
#ifdef __MACH__
#define SM_DATA_SECTION(name) "__DATA," name
#else
#define SM_DATA_SECTION(name) name
#endif

/* Starts a function that runs before the program's own constructors, and on Windows Microsoft's. */
#ifdef _WIN32
#define SM_AT_START(name)                                                                        \
    static void name(void);                                                                      \
    static int run_##name(void)                                                                  \
    {                                                                                            \
        name();                                                                                  \
        return 0;                                                                                \
    }                                                                                            \
    static int (*const to_##name)(void) __attribute__((used, section(".CRT$XIU"))) = run_##name; \
    static void name(void)
#else
#define SM_AT_START(name) static __attribute__((constructor(101))) void name(void)
#endif

#define SM_INLINE static inline __attribute__((always_inline))
/* Keeps the functions of every scan together, so that a cold one waits for fewer pages. */
#define SM_HOT __attribute__((hot))
/* For a function whose locals must lie in its frame, or that reads frames which may be dead. */
#define SM_RAW_STACK __attribute__((no_sanitize("address")))
#define SM_CACHE_LINE 64
#define SM_SMALLEST_PAGE 4096

/* Repeats a system call that a signal has interrupted. It needs <errno.h>. */
#define SM_RETRY(call)                         \
    ({                                         \
        __typeof__(call) result_;              \
        do                                     \
            result_ = (call);                  \
        while (result_ < 0 && errno == EINTR); \
        result_;                               \
    })

/* For sorting: -1, 0 or 1. */
#define SM_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static inline uint64_t sm_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t sm_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* `alignment` is a power of two. */
static inline uint64_t sm_align_up(uint64_t value, uint64_t alignment)
{
    return (value + alignment - 1) & ~(alignment - 1);
}

/* Whether [offset, offset + length) lies in [0, size), without overflow. */
static inline bool sm_fits(uint64_t offset, uint64_t length, uint64_t size)
{
    return offset <= size && length <= size - offset;
}

/* Addresses are 64-bit numbers everywhere, since they may be another machine's. */
static inline void *sm_pointer(uint64_t address)
{
    return (void *)(uintptr_t)address;
}

/* The builtin would be a call into libgcc, on a CPU that may lack the instruction. */
static inline uint32_t sm_count_bits(uint32_t bits)
{
    bits -= bits >> 1 & 0x55555555;
    bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333);
    return ((bits + (bits >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24;
}

/* The struct that has `member` at `pointer`. */
#define SM_CONTAINER(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* Removes the lowest set bit of a non-zero mask, and returns its position. */
static inline unsigned sm_pop_bit(uint64_t *mask)
{
    unsigned position = (unsigned)__builtin_ctzll(*mask);
    *mask &= *mask - 1;
    return position;
}

#endif
