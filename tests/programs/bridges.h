/* C frames to stand between managed ones. Each bridge returns `callee(object, number)`. */
#ifndef TESTS_BRIDGES_H
#define TESTS_BRIDGES_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef uint64_t managed_fn(void *object, uint64_t number);
typedef uint64_t bridge_fn(managed_fn *callee, void *object, uint64_t number);

bridge_fn through_c;           /* Saves no register. */
bridge_fn through_saving_c;    /* Saves and overwrites every callee-saved register. */
bridge_fn through_realigned_c; /* gcc describes this frame with expressions on x86-64. */
bridge_fn through_qsort;
bridge_fn through_raise; /* These three call from a signal handler. */
bridge_fn through_alternate_stack;
bridge_fn through_fault;
bridge_fn through_scope;  /* It adds what the object holds, after the call. */
bridge_fn through_setjmp; /* The callee may leave by leave_by_longjmp(). */
bridge_fn through_catch;  /* The callee may leave by collect_and_throw(). */

void leave_by_longjmp(uint64_t result);
void collect_and_throw(uint64_t result);

/* These hide things from the optimiser. */
void escape(void *memory);
uint64_t opaque(uint64_t number);

#ifdef __cplusplus
}
#endif

#endif
