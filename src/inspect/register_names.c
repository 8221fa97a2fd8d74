/* DWARF register numbers, from each psABI. */
#include "base/common.h"

#include <stackmap/inspect.h>
#include <stdio.h>
#include <string.h>

/* `names` lists `count` of them; or it is one prefix, and they are numbered from `number`. */
static const struct {
    sm_cpu cpu;
    uint16_t first, count;
    const char *names;
    int number;
} runs[] = {
    {SM_CPU_X86_64, 0, 8, "rax rdx rcx rbx rsi rdi rbp rsp", -1},
    {SM_CPU_X86_64, 8, 8, "r", 8},
    {SM_CPU_X86_64, 16, 1, "rip", -1},
    {SM_CPU_X86_64, 17, 16, "xmm", 0},
    {SM_CPU_X86_64, 33, 8, "st", 0},
    {SM_CPU_X86_64, 41, 8, "mm", 0},
    {SM_CPU_X86_64, 67, 16, "xmm", 16},
    {SM_CPU_X86_64, 118, 8, "k", 0},
    {SM_CPU_X86_64, 130, 16, "r", 16},
    {SM_CPU_I386, 0, 9, "eax ecx edx ebx esp ebp esi edi eip", -1},
    {SM_CPU_I386, 21, 8, "xmm", 0},
    {SM_CPU_AARCH64, 0, 31, "x", 0},
    {SM_CPU_AARCH64, 31, 1, "sp", -1},
    {SM_CPU_AARCH64, 48, 16, "p", 0},
    {SM_CPU_AARCH64, 64, 32, "v", 0},
    {SM_CPU_AARCH64, 96, 32, "z", 0},
    {SM_CPU_RISCV, 0, 10, "zero ra sp gp tp t0 t1 t2 s0 s1", -1},
    {SM_CPU_RISCV, 10, 8, "a", 0},
    {SM_CPU_RISCV, 18, 10, "s", 2},
    {SM_CPU_RISCV, 28, 4, "t", 3},
    {SM_CPU_RISCV, 32, 32, "f", 0},
    {SM_CPU_RISCV, 96, 32, "v", 0},
    {SM_CPU_POWERPC, 0, 32, "r", 0},
    {SM_CPU_POWERPC, 32, 32, "f", 0},
    {SM_CPU_POWERPC, 65, 2, "lr ctr", -1},
    {SM_CPU_POWERPC, 77, 32, "v", 0},
    {SM_CPU_S390X, 0, 16, "r", 0},
    {SM_CPU_S390X, 16, 16, "f0 f2 f4 f6 f1 f3 f5 f7 f8 f10 f12 f14 f9 f11 f13 f15", -1},
    {SM_CPU_LOONGARCH, 0, 4, "zero ra tp sp", -1},
    {SM_CPU_LOONGARCH, 4, 8, "a", 0},
    {SM_CPU_LOONGARCH, 12, 9, "t", 0},
    {SM_CPU_LOONGARCH, 21, 2, "r21 fp", -1},
    {SM_CPU_LOONGARCH, 23, 9, "s", 0},
    {SM_CPU_LOONGARCH, 32, 32, "f", 0},
};

sm_register_name sm_cpu_register_name(sm_cpu cpu, uint16_t reg)
{
    sm_register_name name = {0};
    for (size_t i = 0; i < SM_COUNT(runs); i++) {
        int within = reg - runs[i].first;
        if (runs[i].cpu != cpu || within < 0 || within >= runs[i].count)
            continue;
        const char *text = runs[i].names;
        if (runs[i].number >= 0) {
            snprintf(name.text, sizeof name.text, "%s%d", text, runs[i].number + within);
            return name;
        }
        while (within--)
            text += strcspn(text, " ") + 1;
        memcpy(name.text, text, strcspn(text, " "));
        return name;
    }
    snprintf(name.text, sizeof name.text, "R#%u", reg);
    return name;
}
