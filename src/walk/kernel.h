#ifndef SM_WALK_KERNEL_H
#define SM_WALK_KERNEL_H

#include "walk/index.h"

sm_kernel_fn sm_kernel_portable;
sm_kernel_fn sm_kernel_avx2;
sm_kernel_fn sm_kernel_avx512;

/* Resolves SM_KERNEL_AUTO, and refuses a kernel that this CPU cannot run. */
sm_status sm_choose_kernel(sm_kernel *kernel, sm_kernel_fn **function, sm_error *err);

#endif
