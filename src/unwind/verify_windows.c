/* Takes the place of verify.c on Windows, where RtlVirtualUnwind is the second opinion. */
#include "arch/native.h"
#include "unwind/verify.h"

#include <windows.h>

#define UNWINDER "RtlVirtualUnwind"

struct sm_verifier {
    char unused;
};

sm_status sm_verifier_create(sm_verifier **out, sm_error *err)
{
    (void)err;
    static sm_verifier only;
    *out = &only;
    return SM_OK;
}

void sm_verifier_destroy(sm_verifier *verifier)
{
    (void)verifier;
}

void sm_verifier_forget_code(const sm_verifier *verifier)
{
    (void)verifier;
}

/* Windows numbers the general registers as instructions do. */
static unsigned number_of(unsigned column)
{
    static const uint8_t by_dwarf[] = {0, 2, 1, 3, 6, 7, 5, 4, 8, 9, 10, 11, 12, 13, 14, 15};
    return by_dwarf[SM_NATIVE_ARCH->register_of[column]];
}

sm_status sm_verify_exit(const sm_verifier *verifier, const sm_registers *callee, bool is_loaded,
                         bool is_interrupted, const sm_exit *exit, const sm_registers *caller,
                         sm_error *err)
{
    (void)verifier, (void)is_loaded, (void)is_interrupted;
    DWORD64 base, frame;
    RUNTIME_FUNCTION *row = RtlLookupFunctionEntry(callee->pc - 1, &base, NULL);
    if (!row || exit->kind != SM_EXIT_BY_RULE || callee->delta)
        return SM_OK;

    CONTEXT context = {.Rip = callee->pc, .Rsp = callee->sp};
    KNONVOLATILE_CONTEXT_POINTERS places = {0};
    void *handler_data;
    for (unsigned column = 0; column < SM_NATIVE_ROOT_COLUMNS; column++) {
        uint64_t value = 0;
        sm_registers_get(callee, (int)column, &value);
        memcpy((char *)&context + offsetof(CONTEXT, Rax) + number_of(column) * SM_WORD, &value,
               SM_WORD);
    }
    RtlVirtualUnwind(UNW_FLAG_NHANDLER, base, callee->pc, row, &context, &handler_data, &frame,
                     &places);
    SM_TRY(sm_verify_place(UNWINDER, "code", caller->pc, context.Rip, err));
    SM_TRY(sm_verify_place(UNWINDER, "frame", caller->sp, context.Rsp, err));

    uint64_t placed = caller->known & ~caller->by_value & (SM_BIT(SM_NATIVE_ROOT_COLUMNS) - 1);
    while (placed) {
        unsigned column = sm_pop_bit(&placed);
        uint64_t theirs = (uintptr_t)places.IntegerContext[number_of(column)];
        SM_TRY(sm_verify_place(UNWINDER, SM_NATIVE_ARCH->column_names[column], caller->at[column],
                               theirs ? theirs : callee->at[column], err));
    }
    return SM_OK;
}
