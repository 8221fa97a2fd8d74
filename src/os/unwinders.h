/*
 * Finding unwind data that a JIT gave to the system. On Linux a process can hold several unwinders
 * (libgcc_s, a static libgcc, LLVM's libunwind), and each knows only what it was given itself.
 */
#ifndef SM_OS_UNWINDERS_H
#define SM_OS_UNWINDERS_H

#include "base/common.h"

typedef const void *sm_find_fde_fn(void *pc, void *bases[3]);

/* A zeroed set has only the unwinder that this library was linked with. */
typedef struct sm_unwinders {
    sm_find_fde_fn *others[3];
    void *libraries[2];
    bool has_llvms;
} sm_unwinders;

/* Adds those that are loaded. It takes the loader's lock, so hold none of the library's. */
void sm_unwinders_find_others(sm_unwinders *unwinders);
void sm_unwinders_fini(sm_unwinders *unwinders);

/* The handle of the entry that one of them has for `*address`, which becomes its start; or NULL. */
const void *sm_unwinders_search(const sm_unwinders *unwinders, uint64_t *address);

/* Those of C and C++ never catch where a call site has only a clean-up. Another routine might. */
bool sm_is_usual_personality(uint64_t routine);

/* For messages: the call that takes a JIT's unwind data, and why a search may have missed some. */
extern const char sm_unwinders_call[];
const char *sm_unwinders_excuse(const sm_unwinders *unwinders);

#endif
