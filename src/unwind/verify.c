/*
 * libunwind is loaded at run time and privately. Debian's exports _Unwind_* symbols, which break
 * pthread_exit and C++ clean-ups in any program that links it. It is never unloaded, as each load
 * opens a pipe that nothing closes.
 */
#include "unwind/verify.h"

#include "arch/native.h"

#include <dlfcn.h>

#define UNW_LOCAL_ONLY
#include <libunwind.h>

#define LIBRARY "libunwind.so.8"
#define QUOTE(name) #name
#define SYMBOL(name) QUOTE(name)

struct sm_verifier {
    void *library;
    __typeof__(unw_init_local2) *init;
    __typeof__(unw_step) *step;
    __typeof__(unw_get_reg) *get_register;
    __typeof__(unw_get_save_loc) *get_save_location;
    __typeof__(unw_flush_cache) *flush_cache;
    unw_addr_space_t *space;
};

/* Naming dlopen would make the linker warn in every static program. */
static void *open_library(void)
{
    __typeof__(dlopen) *open = dlsym(RTLD_DEFAULT, "dlopen");
    return open ? open(LIBRARY, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE) : NULL;
}

sm_status sm_verifier_create(sm_verifier **out, sm_error *err)
{
    sm_verifier *verifier = *out = calloc(1, sizeof *verifier);
    if (!verifier)
        return SM_OUT_OF_MEMORY(err);
    void *library = verifier->library = open_library();
    if (library && (verifier->init = dlsym(library, SYMBOL(unw_init_local2))) &&
        (verifier->step = dlsym(library, SYMBOL(unw_step))) &&
        (verifier->get_register = dlsym(library, SYMBOL(unw_get_reg))) &&
        (verifier->get_save_location = dlsym(library, SYMBOL(unw_get_save_loc))) &&
        (verifier->flush_cache = dlsym(library, SYMBOL(unw_flush_cache))) &&
        (verifier->space = dlsym(library, SYMBOL(unw_local_addr_space)))) {
        sm_verifier_forget_code(verifier);
        return SM_OK;
    }

    const char *cause = dlerror();
    sm_error_set(err, SM_ERR_UNSUPPORTED, 0,
                 "verify mode needs a dynamically linked program and " LIBRARY ": %s",
                 cause ? cause : "not found");
    sm_verifier_destroy(verifier);
    *out = NULL;
    return SM_ERR_UNSUPPORTED;
}

void sm_verifier_destroy(sm_verifier *verifier)
{
    if (verifier && verifier->library)
        dlclose(verifier->library);
    free(verifier);
}

void sm_verifier_forget_code(const sm_verifier *verifier)
{
    verifier->flush_cache(*verifier->space, 0, 0);
}

#if defined(__x86_64__)
static void set_register(unw_context_t *context, unsigned dwarf, uint64_t value)
{
    static const int place[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    context->uc_mcontext.gregs[place[dwarf]] = (greg_t)value;
}
#define PC_REGISTER 16
#else
/* x0 to x30, sp and pc lie in a row. */
static void set_register(unw_context_t *context, unsigned dwarf, uint64_t value)
{
    if (dwarf <= 32)
        memcpy((char *)context->uc_mcontext.regs + dwarf * sizeof value, &value, sizeof value);
}
#define PC_REGISTER 32
#endif

static void fill_context(unw_context_t *context, const sm_registers *regs)
{
    memset(context, 0, sizeof *context);
    for (int column = 0; column < regs->arch->column_count; column++) {
        uint64_t value;
        if (sm_registers_get(regs, column, &value))
            set_register(context, regs->arch->register_of[column], value);
    }
    set_register(context, PC_REGISTER, regs->pc);
}

/* It misses JIT code, code without unwind data and copied stacks; and before 1.7, signing. */
static bool libunwind_can_see(const sm_registers *callee, bool is_loaded, const sm_exit *exit)
{
    if (!is_loaded || exit->kind == SM_EXIT_BY_LINK || callee->delta)
        return false;
    if (exit->kind != SM_EXIT_BY_RULE)
        return sm_native_pc_mask() == UINT64_MAX;
    return !exit->rule.signed_return_address && exit->rule.lost != sm_arch_preserved(callee->arch);
}

sm_status sm_verify_exit(const sm_verifier *verifier, const sm_registers *callee, bool is_loaded,
                         bool is_interrupted, const sm_exit *exit, const sm_registers *caller,
                         sm_error *err)
{
    if (!libunwind_can_see(callee, is_loaded, exit))
        return SM_OK;
    unw_context_t context;
    unw_cursor_t cursor;
    unw_word_t pc, sp;
    fill_context(&context, callee);
    int status = verifier->init(&cursor, &context, is_interrupted ? UNW_INIT_SIGNAL_FRAME : 0);
    /* On x86-64 it cannot read unwind data that saves vector registers, as preserve_all's does. */
    if (status >= 0 && (status = verifier->step(&cursor)) == -UNW_EBADREG)
        return SM_OK;
    if (status < 0 || verifier->get_register(&cursor, UNW_REG_IP, &pc) < 0 ||
        verifier->get_register(&cursor, UNW_REG_SP, &sp) < 0)
        return SM_FAIL(err, SM_ERR_VERIFY, 0, "verify: libunwind cannot step this frame");
    SM_TRY(sm_verify_place("libunwind", "code", caller->pc, pc, err));
    SM_TRY(sm_verify_place("libunwind", "frame", caller->sp, sp, err));

    const sm_arch *arch = caller->arch;
    uint64_t placed = caller->known & ~caller->by_value & (SM_BIT(arch->root_count) - 1);
    while (placed) {
        unsigned column = sm_pop_bit(&placed);
        unw_save_loc_t theirs;
        if (verifier->get_save_location(&cursor, arch->register_of[column], &theirs) < 0 ||
            theirs.type != UNW_SLT_MEMORY)
            continue;
        /* A register that the frame left alone is still in the context. */
        bool untouched = theirs.u.addr - (uintptr_t)&context < sizeof context;
        SM_TRY(sm_verify_place("libunwind", arch->column_names[column], caller->at[column],
                               untouched ? callee->at[column] : theirs.u.addr, err));
    }
    return SM_OK;
}
