/* The images of a process on Windows, and what is in their headers. */
#ifndef SM_OS_WINDOWS_IMAGES_H
#define SM_OS_WINDOWS_IMAGES_H

#include "os/listed_images.h"

/* Holds the list, and with it any image's unloading. */
sm_loader_counts sm_images_hold(void);
void sm_images_release(void);

/* ntdll.c */
sm_status sm_leave_ntdll(const sm_unwind_entry *entry, const sm_registers *regs, sm_exit *exit,
                         sm_error *err);

#endif
