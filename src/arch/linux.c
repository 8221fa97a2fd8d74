#include "arch/linux.h"

#include "base/reader.h"

/* Perhaps endbr64, then mov %rbx, %rsp. */
static bool x86_64_starts_context_trampoline(const uint8_t *code, size_t size)
{
    size_t pad = size >= 4 && memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0;
    return size >= pad + 3 && memcmp(code + pad, "\x48\x89\xdc", 3) == 0;
}

/* Only musl's trampoline lacks unwind data. */
static const int8_t x86_64_signal_order[] = {8, 9, 10, 11, 12, 13, 14, 15, 5,  4,  6,  3,  1, 0,
                                             2, 7, 16, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1};

/* mov x0, x19; cbnz x0, setcontext; b exit */
static bool aarch64_starts_context_trampoline(const uint8_t *code, size_t size)
{
    return size >= 12 && sm_load(code, 4, false) == 0xaa1303e0 &&
           (sm_load(code + 4, 4, false) & 0xff00001f) == 0xb5000000 &&
           sm_load(code + 8, 4, false) >> 26 == 0x05;
}

/* The kernel adds a frame record above its own frame, and marks where the vectors are. */
static bool aarch64_is_signal_frame(const sm_memory *memory, uint64_t pc, uint64_t sp, uint64_t fp)
{
    (void)pc;
    const uint32_t fpsimd_magic = 0x46508001;
    uint32_t magic;
    return fp - sp >= 4688 && fp - sp <= 256 * 1024 &&
           sm_memory_read(memory, sp + 592, &magic, sizeof magic) && magic == fpsimd_magic;
}

/* mv a0, s2; beqz s2 */
static bool riscv64_starts_context_trampoline(const uint8_t *code, size_t size)
{
    return size >= 6 && memcmp(code, "\x4a\x85\x63\x04\x09\x00", 6) == 0;
}

/*
 * qemu's trampoline starts a page. The frame has a signal's number, and after the 128 bytes of its
 * siginfo, a ucontext with no flags or link.
 */
static bool riscv64_is_signal_frame(const sm_memory *memory, uint64_t pc, uint64_t sp, uint64_t fp)
{
    (void)fp;
    uint32_t number;
    uint64_t start[2], old_sp;
    return pc && pc % SM_SMALLEST_PAGE == 0 && sm_memory_read(memory, sp, &number, sizeof number) &&
           number <= 64 && sm_memory_read(memory, sp + 128, start, sizeof start) && !start[0] &&
           !start[1] && sm_memory_read(memory, sp + 320, &old_sp, sizeof old_sp) && old_sp &&
           old_sp % 16 == 0;
}

static const sm_linux each_cpu[] = {
    {.arch = &sm_arch_x86_64,
     .elf_machine = 62,
     .distance = {24, 8}, /* R_X86_64_PC64 */
     .syscall = 0x050f,
     .syscall_size = 2,
     .starts_context_trampoline = x86_64_starts_context_trampoline,
     .kernel_registers = {27, 16, {15, 14, 13, 12, 6,  3, 11, 10, 9,  8,  0,  2,  1, 4,
                                   5,  -1, 16, -1, -1, 7, -1, -1, -1, -1, -1, -1, -1}},
     .signal_info_at = 304,
     .fault_address_at = 216,
     .signal_frame = {.code = UINT64_C(0x0f0000000fc0c748), /* mov $15, %rax; syscall */
                      .registers_at = 40,
                      .order = x86_64_signal_order}},
    {.arch = &sm_arch_aarch64,
     .elf_machine = 183,
     .distance = {260, 8}, /* R_AARCH64_PREL64 */
     .syscall = 0xd4000001,
     .syscall_size = 4,
     .starts_context_trampoline = aarch64_starts_context_trampoline,
     .kernel_registers = {34, 32, {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11,
                                   12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23,
                                   24, 25, 26, 27, 28, 29, 30, 31, -1, -1}},
     .first_vector = 64,
     .vector_size = 16,
     /* Linux's rt_sigframe: a 128-byte siginfo, then a ucontext with its registers at 184. */
     .signal_info_at = 0,
     .fault_address_at = 304,
     .signal_frame = {.code = UINT64_C(0xd4000001d2801168), /* mov x8, #139; svc #0 */
                      .is_plausible = aarch64_is_signal_frame,
                      .registers_at = 312,
                      .vectors_at = 608}},
    {.arch = &sm_arch_riscv64,
     .elf_machine = 243,
     .distance = {57, 4}, /* R_RISCV_32_PCREL */
     .syscall = 0x00000073,
     .syscall_size = 4,
     .starts_context_trampoline = riscv64_starts_context_trampoline,
     .kernel_registers = {32, 0, {-1, 1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,
                                  16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31}},
     .first_vector = 32,
     .vector_size = 8,
     .signal_info_at = 0,
     .fault_address_at = 16,
     .signal_frame = {.code = UINT64_C(0x0000007308b00893), /* li a7, 139; ecall */
                      .is_plausible = riscv64_is_signal_frame,
                      .registers_at = 304,
                      .vectors_at = 560}},
};

const sm_linux *sm_linux_on(const sm_arch *arch)
{
    for (size_t i = 0; i < SM_COUNT(each_cpu); i++) {
        if (each_cpu[i].arch == arch)
            return &each_cpu[i];
    }
    return NULL;
}

const sm_arch *sm_arch_for_machine(uint32_t machine)
{
    for (size_t i = 0; i < SM_COUNT(each_cpu); i++) {
        if (each_cpu[i].elf_machine == machine)
            return each_cpu[i].arch;
    }
    return NULL;
}
