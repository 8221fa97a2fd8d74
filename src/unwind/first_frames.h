/* A *first frame* is the system's own, at the base of a stack, which unwind data does not show as
 * such. */
#ifndef SM_UNWIND_FIRST_FRAMES_H
#define SM_UNWIND_FIRST_FRAMES_H

#include "unwind/unwind.h"

/* One module's. A zeroed one has none. */
typedef struct sm_first_frames {
    sm_span spans[4];    /* A frame with no unwind data is one if it returns into these. */
    bool return_to_zero; /* A frame with unwind data is one if its return address is 0. */
    /* May be NULL. In place of sm_unwind_frame(), where the system has other frames that mislead.
     */
    sm_status (*leave)(const sm_unwind_entry *entry, const sm_registers *regs, sm_exit *exit,
                       sm_error *err);
} sm_first_frames;

/* It drops any that there is no room for, so that a scan refuses them. */
void sm_add_first_frames(sm_first_frames *frames, sm_span span);
bool sm_is_first_frame(const sm_first_frames *frames, uint64_t pc);

/* The dynamic loader's entry code calls constructors, and on x86-64 has no unwind data. */
void sm_add_loader_entry(sm_first_frames *frames, uint64_t entry);

#define SM_THREAD_START_REACH 1024

/* `code` is that many bytes before glibc's pthread_create, and lies at `address`. */
void sm_find_glibc_thread_start(const sm_arch *arch, const uint8_t *code, uint64_t address,
                                sm_first_frames *frames);

#endif
