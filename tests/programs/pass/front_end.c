/* A front end on LLVM's C API: front_end IN.ll OUT.o [PASSES] */
#include <llvm-c/Core.h>
#include <llvm-c/IRReader.h>
#include <stackmap/llvm.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    LLVMMemoryBufferRef text;
    LLVMModuleRef module;
    LLVMTargetRef target;
    char *message, *triple = LLVMGetDefaultTargetTriple();
    if (argc < 3 || LLVMInitializeNativeTarget() || LLVMInitializeNativeAsmPrinter() ||
        LLVMInitializeNativeAsmParser() || LLVMGetTargetFromTriple(triple, &target, &message) ||
        LLVMCreateMemoryBufferWithContentsOfFile(argv[1], &text, &message) ||
        LLVMParseIRInContext(LLVMContextCreate(), text, &module, &message))
        return 2;
    LLVMTargetMachineRef machine = LLVMCreateTargetMachine(
        target, triple, "", "", LLVMCodeGenLevelDefault, LLVMRelocPIC, LLVMCodeModelDefault);

    sm_error err;
    if (sm_llvm_run_pass(module, machine, argv[3], &err) != SM_OK) {
        printf("refused %d: %s\n", err.status, err.message);
        return 3;
    }
    return LLVMTargetMachineEmitToFile(machine, module, argv[2], LLVMObjectFile, &message);
}
