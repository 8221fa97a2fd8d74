/*
 * Roots for C. They are found from the stack itself, like a managed frame's, so no list has to be
 * put right after an exception, a longjmp or a switch of fibers.
 */
#include "arch/native.h"

#include <string.h>

typedef struct scope {
    sm_scope_link link;
    sm_scope_fn *fn;
    void *value; /* Its data, and then its result. */
} scope;

static void run_scope(void *data)
{
    scope *self = data;
    self->value = self->fn(sm_pointer(self->link.slots), self->value);
}

static void enter_scope(sm_context *context, void *data)
{
    scope *self = data;
    self->link.older = context;
    sm_reenter(sm_pointer((uintptr_t)&self->link + 2), run_scope, self);
}

SM_RAW_STACK void *sm_with_roots(size_t count, sm_scope_fn *fn, void *data)
{
    void *slots = memset(__builtin_alloca(count * SM_WORD), 0, count * SM_WORD);
    scope self = {{NULL, (uintptr_t)slots, count}, fn, data};
    sm_capture(enter_scope, &self);
    return self.value;
}
