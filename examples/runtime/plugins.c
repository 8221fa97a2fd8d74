/* The JIT. The main thread, which is no mutator, loads and unloads code while the tasks run. */
#include "runtime.h"

#include <llvm-c/Core.h>
#include <llvm-c/IRReader.h>
#include <stackmap/llvm.h>
#include <stdio.h>
#include <unistd.h>

typedef struct plugin {
    LLVMOrcResourceTrackerRef tracker;
    LLVMOrcExecutorAddress entry;
    bool is_on_a_stack;
} plugin;

_Atomic uintptr_t rt_plugin;
static LLVMOrcLLJITRef jit;
static plugin latest;

static void check(LLVMErrorRef error)
{
    if (error)
        rt_die(LLVMGetErrorMessage(error));
}

static void start_jit(void)
{
    if (LLVMInitializeNativeTarget() || LLVMInitializeNativeAsmPrinter())
        rt_die("this LLVM cannot compile for this machine");
    check(LLVMOrcCreateLLJIT(&jit, NULL));
    LLVMOrcDefinitionGeneratorRef own_symbols;
    check(LLVMOrcCreateDynamicLibrarySearchGeneratorForProcess(&own_symbols, 0, NULL, NULL));
    LLVMOrcJITDylibAddGenerator(LLVMOrcLLJITGetMainJITDylib(jit), own_symbols);
    sm_error err;
    rt_require(sm_llvm_attach(jit, rt_index, "default<O2>", &err), &err);
}

static plugin load(const char *path)
{
    LLVMMemoryBufferRef text;
    LLVMModuleRef module;
    char *message, name[32];
    if (LLVMCreateMemoryBufferWithContentsOfFile(path, &text, &message) ||
        LLVMParseIRInContext(LLVMGetGlobalContext(), text, &module, &message))
        rt_die(message);
    /* The old version is still there, so each needs a name of its own. */
    LLVMValueRef function = LLVMGetNamedFunction(module, "plugin_weigh");
    if (!function)
        rt_die("the plug-in has no function plugin_weigh");
    int length = snprintf(name, sizeof name, "plugin_weigh_%lu", ++rt_count.plugins);
    LLVMSetValueName2(function, name, (size_t)length);

    plugin loaded = {.tracker =
                         LLVMOrcJITDylibCreateResourceTracker(LLVMOrcLLJITGetMainJITDylib(jit))};
    LLVMOrcThreadSafeContextRef lock = LLVMOrcCreateNewThreadSafeContext();
    check(LLVMOrcLLJITAddLLVMIRModuleWithRT(jit, loaded.tracker,
                                            LLVMOrcCreateNewThreadSafeModule(module, lock)));
    LLVMOrcDisposeThreadSafeContext(lock);
    check(LLVMOrcLLJITLookup(jit, &loaded.entry, name));
    return loaded;
}

static void search_stacks(void *data)
{
    plugin *old = data;
    const sm_module *module = sm_index_module_at(rt_index, old->entry);
    sm_error err;
    rt_require(sm_world_holds_module(rt_world, rt_index, module, &old->is_on_a_stack, &err), &err);
}

/* No task can start a call of it any more, but some may still be inside one. */
static void unload(plugin *old)
{
    while (sm_world_stop(rt_world, search_stacks, old), old->is_on_a_stack) {
        rt_count.removals_put_off++;
        usleep(100);
    }
    check(LLVMOrcResourceTrackerRemove(old->tracker));
    LLVMOrcReleaseResourceTracker(old->tracker);
}

void rt_replace_plugin(const char *path)
{
    if (!jit)
        start_jit();
    plugin old = latest;
    latest = load(path);
    rt_plugin = latest.entry;
    if (old.tracker)
        unload(&old);
}

void rt_stop_plugins(void)
{
    unload(&latest);
    check(LLVMOrcDisposeLLJIT(jit));
}
