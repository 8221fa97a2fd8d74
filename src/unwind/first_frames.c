#include "unwind/first_frames.h"

#include "base/reader.h"

#define LOADER_ENTRY_SIZE 128

void sm_add_first_frames(sm_first_frames *frames, sm_span span)
{
    for (size_t i = 0; i < SM_COUNT(frames->spans); i++) {
        if (!frames->spans[i].size) {
            frames->spans[i] = span;
            return;
        }
    }
}

bool sm_is_first_frame(const sm_first_frames *frames, uint64_t pc)
{
    bool is_first = false;
    for (size_t i = 0; i < SM_COUNT(frames->spans); i++)
        is_first |= sm_span_has(frames->spans[i], pc);
    return is_first;
}

void sm_add_loader_entry(sm_first_frames *frames, uint64_t entry)
{
    sm_add_first_frames(frames, (sm_span){entry, LOADER_ENTRY_SIZE});
}

/*
 * gcc before 13 gives RISC-V's glibc little unwind data. The only calls through a register in these
 * bytes are start_thread's, of a thread's function.
 */
void sm_find_glibc_thread_start(const sm_arch *arch, const uint8_t *code, uint64_t address,
                                sm_first_frames *frames)
{
    for (size_t at = 0; arch == &sm_arch_riscv64 && at < SM_THREAD_START_REACH; at += 2) {
        uint64_t instruction = sm_load(code + at, 2, false);
        if ((instruction & 0xf07f) == 0x9002 && instruction != 0x9002) /* c.jalr */
            sm_add_first_frames(frames, (sm_span){address + at + 2, 1});
    }
}
