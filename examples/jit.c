/*
 * A JIT on LLVM's ORC C API, with either of its linkers. It compiles binary_trees.ll, runs it with
 * a collection at every allocation, and unloads it, several times over.
 */
#include "semispace.h"

#include <inttypes.h>
#include <llvm-c/Core.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/OrcEE.h>
#include <stackmap/llvm.h>
#include <stdio.h>
#include <string.h>

#define ROUNDS 3
#define FIRST_HEIGHT 6

static void check(LLVMErrorRef error)
{
    if (error)
        gc_die(LLVMGetErrorMessage(error));
}

static LLVMOrcObjectLayerRef create_rtdyld(void *unused, LLVMOrcExecutionSessionRef session,
                                           const char *triple)
{
    (void)unused, (void)triple;
    return LLVMOrcCreateRTDyldObjectLinkingLayerWithSectionMemoryManager(session);
}

static LLVMOrcLLJITRef start_jit(sm_index *index, bool use_rtdyld)
{
    if (LLVMInitializeNativeTarget() || LLVMInitializeNativeAsmPrinter())
        gc_die("this LLVM cannot compile for this machine");
    /* The C API cannot ask for JITLink. It is the default in LLVM 19, but on x86-64 not in 16. */
    LLVMOrcLLJITBuilderRef builder = LLVMOrcCreateLLJITBuilder();
    if (use_rtdyld)
        LLVMOrcLLJITBuilderSetObjectLinkingLayerCreator(builder, create_rtdyld, NULL);
    LLVMOrcLLJITRef jit;
    check(LLVMOrcCreateLLJIT(&jit, builder));

    /* This is all that libstackmap needs. To optimise, pass "default<O2>" in place of NULL. */
    sm_error err;
    if (sm_llvm_attach(jit, index, NULL, &err) != SM_OK)
        gc_die(err.message);

    LLVMOrcCSymbolMapPair allocator = {
        LLVMOrcLLJITMangleAndIntern(jit, "gc_alloc"),
        {(uintptr_t)gc_alloc, {LLVMJITSymbolGenericFlagsExported, 0}}};
    check(LLVMOrcJITDylibDefine(LLVMOrcLLJITGetMainJITDylib(jit),
                                LLVMOrcAbsoluteSymbols(&allocator, 1)));
    return jit;
}

static LLVMOrcResourceTrackerRef add_file(LLVMOrcLLJITRef jit, const char *path)
{
    LLVMMemoryBufferRef text;
    LLVMModuleRef module;
    char *message;
    if (LLVMCreateMemoryBufferWithContentsOfFile(path, &text, &message) ||
        LLVMParseIRInContext(LLVMGetGlobalContext(), text, &module, &message))
        gc_die(message);

    /* One thread does all the compiling here, so the wrapper's context is only a lock. */
    LLVMOrcThreadSafeContextRef lock = LLVMOrcCreateNewThreadSafeContext();
    LLVMOrcResourceTrackerRef tracker =
        LLVMOrcJITDylibCreateResourceTracker(LLVMOrcLLJITGetMainJITDylib(jit));
    check(LLVMOrcLLJITAddLLVMIRModuleWithRT(jit, tracker,
                                            LLVMOrcCreateNewThreadSafeModule(module, lock)));
    LLVMOrcDisposeThreadSafeContext(lock);
    return tracker;
}

static size_t count_safepoints(sm_index *index)
{
    sm_index_stats stats = {.size = sizeof stats};
    sm_index_get_stats(index, &stats);
    return stats.safepoints;
}

static uint64_t tree_sum(uint64_t height)
{
    return (UINT64_C(2) << height) - height - 2;
}

static bool run_round(LLVMOrcLLJITRef jit, sm_index *index, const char *path, uint64_t tallest)
{
    size_t before = count_safepoints(index);
    LLVMOrcResourceTrackerRef tracker = add_file(jit, path);
    LLVMOrcExecutorAddress entry;
    check(LLVMOrcLLJITLookup(jit, &entry, "binary_trees"));
    size_t loaded = count_safepoints(index);
    uint64_t checksum = ((uint64_t(*)(uint64_t))entry)(tallest);
    check(LLVMOrcResourceTrackerRemove(tracker));
    LLVMOrcReleaseResourceTracker(tracker);

    uint64_t expected = tree_sum(tallest);
    for (uint64_t height = 1; height <= tallest; height++)
        expected += tree_sum(height);
    printf("height %" PRIu64 ": checksum %" PRIu64 " (%s), safepoints %zu -> %zu -> %zu\n", tallest,
           checksum, checksum == expected ? "right" : "WRONG", before, loaded,
           count_safepoints(index));
    return checksum == expected;
}

int main(int argc, char **argv)
{
    if (argc != 3 || (strcmp(argv[1], "rtdyld") != 0 && strcmp(argv[1], "jitlink") != 0)) {
        fputs("Usage: jit rtdyld|jitlink binary_trees.ll\n", stderr);
        return 2;
    }
    sm_index *index = gc_start((gc_config){.space_bytes = 1 << 16, .stress = true});
    LLVMOrcLLJITRef jit = start_jit(index, strcmp(argv[1], "rtdyld") == 0);
    bool right = true;
    for (uint64_t round = 0; round < ROUNDS; round++)
        right &= run_round(jit, index, argv[2], FIRST_HEIGHT + round);
    check(LLVMOrcDisposeLLJIT(jit));

    gc_totals totals = gc_stop();
    printf("%" PRIu64 " collections, %" PRIu64 " stack roots\n", totals.collections, totals.roots);
    return !right;
}
