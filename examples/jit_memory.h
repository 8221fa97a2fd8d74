/* A memory manager for RuntimeDyld that notes where the sections that libstackmap needs are put. */
#ifndef JIT_MEMORY_H
#define JIT_MEMORY_H

#include <llvm-c/LLJIT.h>
#include <stackmap.h>

/*
 * Makes the JIT link with RuntimeDyld. Each object that it links overwrites `*latest`, which must
 * outlive the JIT, so link one object at a time.
 */
void jit_use_rtdyld(LLVMOrcLLJITBuilderRef builder, sm_code *latest);

#endif
