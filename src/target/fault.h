/* The signals that end a process, as the kernel describes them. */
#ifndef SM_TARGET_FAULT_H
#define SM_TARGET_FAULT_H

#include "base/reader.h"

#include <signal.h>
#include <stackmap/snapshot.h>

/* The start of a siginfo_t: the signal, an error number, a code, padding, and an address. */
#define SM_SIGNAL_INFO_SIZE 24

static inline sm_fault sm_fault_from_info(const uint8_t info[SM_SIGNAL_INFO_SIZE])
{
    int signal = (int)sm_load(info, 4, false), code = (int)sm_load(info + 8, 4, false);
    bool has_address = (signal == SIGSEGV || signal == SIGBUS) && code > 0 && code != SI_KERNEL;
    return (sm_fault){signal, has_address, has_address ? sm_load(info + 16, 8, false) : 0};
}

/* A debugger's own signals are not. */
static inline bool sm_is_crash(int signal)
{
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE ||
           signal == SIGABRT || signal == SIGSYS;
}

#endif
