/*
 * A JIT on LLVM's ORC C API, with either of its linkers. It compiles binary_trees.ll, runs it with
 * a collection at every allocation, and unloads it, several times over.
 */
#include "jit_memory.h"
#include "semispace.h"

#include <inttypes.h>
#include <llvm-c/Analysis.h>
#include <llvm-c/Core.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <stdio.h>
#include <string.h>

#define ROUNDS 3
#define FIRST_HEIGHT 6
/* Modules that are loaded together would each need a name of their own. */
#define MAP_POINTER "stack_map_pointer"

typedef struct jit {
    bool use_rtdyld;
    sm_index *index;
    LLVMOrcLLJITRef orc;
    LLVMTargetMachineRef machine;
    sm_code latest; /* RuntimeDyld only: the sections of the object that it linked last. */
} jit;

typedef struct loaded_code {
    LLVMOrcResourceTrackerRef tracker;
    sm_module *module;
    uint64_t (*entry)(uint64_t);
} loaded_code;

static void check(LLVMErrorRef error)
{
    if (error)
        gc_die(LLVMGetErrorMessage(error));
}

static uintptr_t look_up(const jit *self, const char *name)
{
    LLVMOrcExecutorAddress address;
    check(LLVMOrcLLJITLookup(self->orc, &address, name));
    return address;
}

static void define_function(const jit *self, const char *name, uintptr_t address)
{
    LLVMOrcCSymbolMapPair symbol = {
        LLVMOrcLLJITMangleAndIntern(self->orc, name),
        {address, {LLVMJITSymbolGenericFlagsExported | LLVMJITSymbolGenericFlagsCallable, 0}}};
    check(LLVMOrcJITDylibDefine(LLVMOrcLLJITGetMainJITDylib(self->orc),
                                LLVMOrcAbsoluteSymbols(&symbol, 1)));
}

static void start_jit(jit *self)
{
    if (LLVMInitializeNativeTarget() || LLVMInitializeNativeAsmPrinter())
        gc_die("this LLVM cannot compile for this machine");

    /* The C API cannot ask for JITLink. It is the default in LLVM 19, but on x86-64 not in 16. */
    LLVMOrcLLJITBuilderRef builder = LLVMOrcCreateLLJITBuilder();
    if (self->use_rtdyld)
        jit_use_rtdyld(builder, &self->latest);
    check(LLVMOrcCreateLLJIT(&self->orc, builder));
    define_function(self, "gc_alloc", (uintptr_t)gc_alloc);

    const char *triple = LLVMOrcLLJITGetTripleString(self->orc);
    LLVMTargetRef target;
    char *message;
    if (LLVMGetTargetFromTriple(triple, &target, &message))
        gc_die(message);
    self->machine = LLVMCreateTargetMachine(target, triple, "", "", LLVMCodeGenLevelDefault,
                                            LLVMRelocPIC, LLVMCodeModelSmall);
}

static void stop_jit(const jit *self)
{
    LLVMDisposeTargetMachine(self->machine);
    check(LLVMOrcDisposeLLJIT(self->orc));
}

static LLVMModuleRef parse(LLVMContextRef context, const char *path)
{
    LLVMMemoryBufferRef text;
    LLVMModuleRef module;
    char *message;
    if (LLVMCreateMemoryBufferWithContentsOfFile(path, &text, &message) ||
        LLVMParseIRInContext(context, text, &module, &message) ||
        LLVMVerifyModule(module, LLVMReturnStatusAction, &message))
        gc_die(message);
    LLVMDisposeMessage(message);
    return module;
}

/*
 * JITLink drops a section that nothing refers to, and the map's own symbol is local. A global that
 * points to it both keeps it and can be looked up. A module without safepoints has no such symbol,
 * and would fail to link.
 */
static void export_map_pointer(LLVMModuleRef module)
{
    LLVMContextRef context = LLVMGetModuleContext(module);
    LLVMValueRef map = LLVMAddGlobal(module, LLVMInt8TypeInContext(context), "__LLVM_StackMaps");
    LLVMSetInitializer(LLVMAddGlobal(module, LLVMTypeOf(map), MAP_POINTER), map);
}

static LLVMMemoryBufferRef compile(const jit *self, const char *path)
{
    LLVMContextRef context = LLVMContextCreate();
    LLVMModuleRef module = parse(context, path);
    LLVMSetTarget(module, LLVMOrcLLJITGetTripleString(self->orc));
    LLVMSetDataLayout(module, LLVMOrcLLJITGetDataLayoutStr(self->orc));

    /* LLJIT runs no IR passes itself. Any optimisation belongs before this one. */
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    check(LLVMRunPasses(module, "rewrite-statepoints-for-gc", self->machine, options));
    LLVMDisposePassBuilderOptions(options);
    if (!self->use_rtdyld)
        export_map_pointer(module);

    LLVMMemoryBufferRef object;
    char *message;
    if (LLVMTargetMachineEmitToMemoryBuffer(self->machine, module, LLVMObjectFile, &message,
                                            &object))
        gc_die(message);
    LLVMDisposeModule(module);
    LLVMContextDispose(context);
    return object;
}

static loaded_code load(const jit *self, LLVMMemoryBufferRef object, const char *entry)
{
    loaded_code code = {
        .tracker = LLVMOrcJITDylibCreateResourceTracker(LLVMOrcLLJITGetMainJITDylib(self->orc))};
    check(LLVMOrcLLJITAddObjectFileWithRT(self->orc, code.tracker, object));

    /* The first lookup links the object. Only after it does the map hold the code's addresses. */
    code.entry = (uint64_t(*)(uint64_t))look_up(self, entry);

    sm_error err;
    sm_status status;
    if (self->use_rtdyld) {
        status = sm_index_add(self->index, &self->latest, &code.module, &err);
    } else {
        /* No size and no .eh_frame are known, but LLJIT has given that to __register_frame. */
        const void *map = *(const void **)look_up(self, MAP_POINTER);
        status = sm_index_add_blob(self->index, map, &code.module, &err);
    }
    if (status != SM_OK)
        gc_die(err.message);
    return code;
}

/* The index goes first: it may point into the unwind data, which the tracker frees. */
static void unload(const jit *self, loaded_code code)
{
    sm_index_remove(self->index, code.module);
    check(LLVMOrcResourceTrackerRemove(code.tracker));
    LLVMOrcReleaseResourceTracker(code.tracker);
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

static bool run_round(const jit *self, const char *path, uint64_t tallest)
{
    size_t before = count_safepoints(self->index);
    loaded_code code = load(self, compile(self, path), "binary_trees");
    size_t loaded = count_safepoints(self->index);
    uint64_t checksum = code.entry(tallest);
    unload(self, code);

    uint64_t expected = tree_sum(tallest);
    for (uint64_t height = 1; height <= tallest; height++)
        expected += tree_sum(height);
    printf("height %" PRIu64 ": checksum %" PRIu64 " (%s), safepoints %zu -> %zu -> %zu\n", tallest,
           checksum, checksum == expected ? "right" : "WRONG", before, loaded,
           count_safepoints(self->index));
    return checksum == expected;
}

int main(int argc, char **argv)
{
    if (argc != 3 || (strcmp(argv[1], "rtdyld") != 0 && strcmp(argv[1], "jitlink") != 0)) {
        fputs("Usage: jit rtdyld|jitlink binary_trees.ll\n", stderr);
        return 2;
    }
    jit self = {.use_rtdyld = strcmp(argv[1], "rtdyld") == 0,
                .index =
                    gc_start((gc_config){.space_bytes = 1 << 16, .stress = true, .is_jit = true})};
    start_jit(&self);
    bool right = true;
    for (uint64_t round = 0; round < ROUNDS; round++)
        right &= run_round(&self, argv[2], FIRST_HEIGHT + round);
    stop_jit(&self);

    gc_totals totals = gc_stop();
    printf("%" PRIu64 " collections, %" PRIu64 " stack roots\n", totals.collections, totals.roots);
    return !right;
}
