/*
 * Links each OBJECT into one JIT, and then for each NAME adds the blob that map_NAME points to.
 * Prints the sum of the NAME functions' results. Usage: jit_host OBJECT... -- NAME...
 */
#include "support/collector.h"

#include <inttypes.h>
#include <llvm-c/Core.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/Target.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static LLVMOrcLLJITRef jit;

static void require(LLVMErrorRef error)
{
    if (error) {
        fprintf(stderr, "jit_host: %s\n", LLVMGetErrorMessage(error));
        exit(EXIT_FAILURE);
    }
}

static void *look_up(const char *prefix, const char *name)
{
    char symbol[64];
    LLVMOrcExecutorAddress address;
    snprintf(symbol, sizeof symbol, "%s%s", prefix, name);
    require(LLVMOrcLLJITLookup(jit, &address, symbol));
    return (void *)address;
}

int main(int argc, char **argv)
{
    LLVMInitializeNativeTarget();
    LLVMInitializeNativeAsmPrinter();
    require(LLVMOrcCreateLLJIT(&jit, NULL));
    gc_start((sm_index_options){0}, true);

    int names = 1;
    for (; strcmp(argv[names], "--") != 0; names++) {
        LLVMMemoryBufferRef object;
        char *message;
        if (LLVMCreateMemoryBufferWithContentsOfFile(argv[names], &object, &message))
            return EXIT_FAILURE;
        require(LLVMOrcLLJITAddObjectFile(jit, LLVMOrcLLJITGetMainJITDylib(jit), object));
    }
    for (int i = names + 1; i < argc; i++) {
        sm_error err;
        gc_require(sm_index_add_blob(gc_index, *(void **)look_up("map_", argv[i]), NULL, &err),
                   &err);
    }
    uint64_t sum = 0;
    for (int i = names + 1; i < argc; i++)
        sum += ((uint64_t(*)(void))look_up("", argv[i]))();
    printf("%" PRIu64 "\n", sum);
    return 0;
}
