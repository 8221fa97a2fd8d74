/* A front end on LLVM's C API: front_end IN.ll OUT.o [PASSES [PASSES THAT IT RUNS ITSELF]] */
#include <llvm-c/Core.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <stackmap/llvm.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    LLVMMemoryBufferRef text;
    LLVMModuleRef module;
    LLVMTargetRef target;
    char *message, *triple = LLVMGetDefaultTargetTriple();
    if (argc < 3 || LLVMInitializeNativeTarget() || LLVMInitializeNativeAsmPrinter() ||
        LLVMGetTargetFromTriple(triple, &target, &message) ||
        LLVMCreateMemoryBufferWithContentsOfFile(argv[1], &text, &message) ||
        LLVMParseIRInContext(LLVMContextCreate(), text, &module, &message))
        return 2;
    LLVMTargetMachineRef machine = LLVMCreateTargetMachine(
        target, triple, "", "", LLVMCodeGenLevelDefault, LLVMRelocPIC, LLVMCodeModelDefault);

    sm_error err;
    sm_status status = argc > 4 ? sm_llvm_prepare(module, machine, &err) : SM_OK;
    if (argc > 4 && status == SM_OK &&
        LLVMRunPasses(module, argv[4], machine, LLVMCreatePassBuilderOptions()))
        return 2;
    if (status != SM_OK || sm_llvm_run_pass(module, machine, argv[3], &err) != SM_OK) {
        printf("refused %d: %s\n", err.status, err.message);
        return 3;
    }
    return LLVMTargetMachineEmitToFile(machine, module, argv[2], LLVMObjectFile, &message);
}
