#include "os/unwinders.h"

#include <dlfcn.h>

SM_IMPORTED sm_find_fde_fn _Unwind_Find_FDE;
SM_IMPORTED __attribute__((weak)) void __gxx_personality_v0(void);
/* Not weak: in the two-file build that would leave sm_call_then() without it in a static link. */
SM_IMPORTED void __gcc_personality_v0(void);

void sm_unwinders_find_others(sm_unwinders *unwinders)
{
    static const char *const names[] = {"libgcc_s.so.1", "libunwind.so.1"};
    /* Naming dlopen would make the linker warn in every static program. */
    __typeof__(dlopen) *open = dlsym(RTLD_DEFAULT, "dlopen");
    for (size_t i = 0; open && i < SM_COUNT(names); i++) {
        unwinders->libraries[i] = open(names[i], RTLD_LAZY | RTLD_NOLOAD);
        if (unwinders->libraries[i])
            unwinders->others[i] = dlsym(unwinders->libraries[i], "_Unwind_Find_FDE");
    }
    unwinders->others[SM_COUNT(names)] = dlsym(RTLD_DEFAULT, "_Unwind_Find_FDE");
    unwinders->has_llvms = unwinders->libraries[1] || dlsym(RTLD_DEFAULT, "__unw_add_dynamic_fde");
    dlerror();
}

void sm_unwinders_fini(sm_unwinders *unwinders)
{
    for (size_t i = 0; i < SM_COUNT(unwinders->libraries); i++) {
        if (unwinders->libraries[i])
            dlclose(unwinders->libraries[i]);
    }
}

const void *sm_unwinders_search(const sm_unwinders *unwinders, uint64_t *address)
{
    uint64_t pc = *address;
    void *bases[3];
    const void *fde = _Unwind_Find_FDE(sm_pointer(pc), bases);
    for (size_t i = 0; !fde && i < SM_COUNT(unwinders->others); i++) {
        if (unwinders->others[i])
            fde = unwinders->others[i](sm_pointer(pc), bases);
    }
    *address = fde ? (uintptr_t)bases[2] : pc;
    return fde;
}

bool sm_is_usual_personality(uint64_t routine)
{
    return routine && (routine == (uintptr_t)__gxx_personality_v0 ||
                       routine == (uintptr_t)__gcc_personality_v0);
}

const char sm_unwinders_call[] = "libgcc's __register_frame";

const char *sm_unwinders_excuse(const sm_unwinders *unwinders)
{
    return unwinders->has_llvms
               ? "its .eh_frame went to the __register_frame of LLVM's libunwind, which "
                 "unlike libgcc's takes one FDE at a time and ignores a whole section"
               : "__register_frame never got its .eh_frame or could not read it, or was "
                 "that of a private copy of libgcc (-static-libgcc)";
}
