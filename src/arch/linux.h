/* What Linux, glibc and ELF add to each CPU. Every table is built on every host. */
#ifndef SM_ARCH_LINUX_H
#define SM_ARCH_LINUX_H

#include "arch/arch.h"

typedef struct sm_linux {
    const sm_arch *arch;
    uint16_t elf_machine;
    /* The relocation for the distance to a symbol, and the bytes that it fills. */
    struct {
        uint16_t type;
        uint8_t size;
    } distance;

    /* The instruction that makes a system call. */
    uint32_t syscall;
    uint8_t syscall_size;

    /* Whether code starts as glibc's makecontext trampoline does. */
    bool (*starts_context_trampoline)(const uint8_t *code, size_t size);

    /* The general registers as ptrace and cores give them: each word's DWARF number, or -1. */
    struct {
        uint8_t count, pc;
        int8_t dwarf[34];
    } kernel_registers;
    /* Likewise the others: the first one's DWARF number, and the size of each. */
    uint8_t first_vector, vector_size;

    /* From a signal frame's sp: its siginfo_t, and the context's copy of a bad address. */
    uint16_t signal_info_at, fault_address_at;

    /*
     * For a signal trampoline that has no unwind data: its code, and where the kernel's frame keeps
     * the interrupted registers, from the stack pointer on entry to the handler.
     */
    struct {
        uint64_t code;
        /* Whether a pc outside all modules may be read as one. `fp` may be 0, and this NULL. */
        bool (*is_plausible)(const sm_memory *memory, uint64_t pc, uint64_t sp, uint64_t fp);
        uint16_t registers_at, vectors_at;
        const int8_t *order; /* As `kernel_registers.dwarf`; NULL if it is the same. */
    } signal_frame;
} sm_linux;

/* NULL for Windows' convention. */
const sm_linux *sm_linux_on(const sm_arch *arch);

/* NULL for an ELF machine that has no table. */
const sm_arch *sm_arch_for_machine(uint32_t machine);

#define SM_ELF_CPUS "x86-64, AArch64 or RISC-V 64"

#endif
