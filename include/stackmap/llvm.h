/**
 * @file
 * libstackmap-llvm-N, for programs that use LLVM N's API: the `stackmap` pass as a call, and ORC.
 * `pkg-config stackmap-llvm-N` has its flags.
 *
 * `passes` is a pipeline as `opt -passes` takes it, such as "default<O2>", or NULL for none. The
 * pass must see a module before the optimiser does, so optimise through this argument, or after
 * sm_llvm_prepare().
 */
#ifndef STACKMAP_LLVM_H
#define STACKMAP_LLVM_H

#include <stackmap/index.h>

#include <llvm-c/LLJIT.h>

SM_BEGIN_DECLS

/**
 * Run @p passes and the `stackmap` pass on a module that @p machine will compile.
 *
 * The module gets the machine's triple, and its data layout if it has none. Objects that this
 * process emits from now on need no plain `smprep`. What the pass cannot make right is
 * SM_ERR_UNSUPPORTED, with its function and line, and the module must then not be compiled.
 */
SM_API sm_status sm_llvm_run_pass(LLVMModuleRef module, LLVMTargetMachineRef machine,
                                  const char *passes, sm_error *err);

/**
 * Run only the pass's first stages, for a compiler that has passes of its own. Run those next, and
 * then sm_llvm_run_pass(). They must add no call that collects, and no cast of a GC pointer.
 */
SM_API sm_status sm_llvm_prepare(LLVMModuleRef module, LLVMTargetMachineRef machine, sm_error *err);

/**
 * From now on, each IR module that @p jit compiles goes through @p passes and the `stackmap` pass.
 * Each object that it links is added to @p index with its functions' names, and is removed with its
 * resource tracker. sm_index_module_at() finds its module.
 *
 * Call it once, before adding code. The index must outlive the JIT. It takes the IR transform
 * layer's transform, and under RuntimeDyld the linker's two notifications; if you replace the
 * transform, later modules are refused.
 *
 * A refusal goes to the session's error reporter, and the lookup fails. RuntimeDyld tells of an
 * object only once its symbols are ready, so there a scan fails instead, as it does if another
 * thread runs the code before the one that links it has returned.
 */
SM_API sm_status sm_llvm_attach(LLVMOrcLLJITRef jit, sm_index *index, const char *passes,
                                sm_error *err);

SM_END_DECLS

#endif
