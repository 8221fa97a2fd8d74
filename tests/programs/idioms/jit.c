/* Prints the result of a program that ORC compiles: jit PASSES FILE.ll... */
#define GC
#include "idioms/heap.h"

#include <llvm-c/Core.h>
#include <llvm-c/IRReader.h>
#include <stackmap/llvm.h>
#include <stdio.h>
#include <stdlib.h>

static void require(bool is_done, const char *message)
{
    if (is_done)
        return;
    puts(message);
    exit(EXIT_FAILURE);
}

static void check(LLVMErrorRef error)
{
    require(!error, error ? LLVMGetErrorMessage(error) : "");
}

static void add_file(LLVMOrcLLJITRef jit, const char *path)
{
    LLVMMemoryBufferRef text;
    LLVMModuleRef module;
    char *message;
    require(!LLVMCreateMemoryBufferWithContentsOfFile(path, &text, &message) &&
                !LLVMParseIRInContext(LLVMContextCreate(), text, &module, &message),
            path);
    check(LLVMOrcLLJITAddLLVMIRModule(
        jit, LLVMOrcLLJITGetMainJITDylib(jit),
        LLVMOrcCreateNewThreadSafeModule(module, LLVMOrcCreateNewThreadSafeContext())));
}

int main(int argc, char **argv)
{
    sm_error err;
    sm_index *index = make_index();
    LLVMOrcLLJITRef jit;
    LLVMOrcDefinitionGeneratorRef process;
    LLVMOrcExecutorAddress entry;
    require(!LLVMInitializeNativeTarget() && !LLVMInitializeNativeAsmPrinter(), "no target");
    check(LLVMOrcCreateLLJIT(&jit, NULL));
    check(LLVMOrcCreateDynamicLibrarySearchGeneratorForProcess(&process, 0, NULL, NULL));
    LLVMOrcJITDylibAddGenerator(LLVMOrcLLJITGetMainJITDylib(jit), process);
    require(sm_llvm_attach(jit, index, argv[1], &err) == SM_OK, err.message);
    for (int i = 2; i < argc; i++)
        add_file(jit, argv[i]);
    check(LLVMOrcLLJITLookup(jit, &entry, "run"));
    printf("%lu\n", run_and_collect((word(*)(void))entry, index));
    return 0;
}
