/* The JIT. The main thread, which is no mutator, loads and unloads code while the tasks run. */
#include "runtime.h"

#include <llvm-c/Core.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <unistd.h>

typedef struct plugin {
    LLVMOrcLLJITRef jit;
    sm_module *module;
    bool is_on_a_stack;
} plugin;

_Atomic uintptr_t rt_plugin;
static plugin latest;

static void check(LLVMErrorRef error)
{
    if (error)
        rt_die(LLVMGetErrorMessage(error));
}

static uintptr_t look_up(const plugin *loaded, const char *name)
{
    LLVMOrcExecutorAddress address;
    check(LLVMOrcLLJITLookup(loaded->jit, &address, name));
    return address;
}

static plugin load(const char *path)
{
    plugin loaded = {0};
    if (LLVMInitializeNativeTarget() || LLVMInitializeNativeAsmPrinter())
        rt_die("this LLVM cannot compile for this machine");
    check(LLVMOrcCreateLLJIT(&loaded.jit, NULL));

    LLVMOrcThreadSafeContextRef shared = LLVMOrcCreateNewThreadSafeContext();
    LLVMContextRef context = LLVMOrcThreadSafeContextGetContext(shared);
    LLVMMemoryBufferRef text;
    LLVMModuleRef module;
    char *message;
    if (LLVMCreateMemoryBufferWithContentsOfFile(path, &text, &message) ||
        LLVMParseIRInContext(context, text, &module, &message))
        rt_die(message);
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    check(LLVMRunPasses(module, "rewrite-statepoints-for-gc", NULL, options));
    LLVMDisposePassBuilderOptions(options);
    LLVMValueRef map = LLVMAddGlobal(module, LLVMInt8TypeInContext(context), "__LLVM_StackMaps");
    LLVMSetInitializer(LLVMAddGlobal(module, LLVMTypeOf(map), "map"), map);
    check(LLVMOrcLLJITAddLLVMIRModule(loaded.jit, LLVMOrcLLJITGetMainJITDylib(loaded.jit),
                                      LLVMOrcCreateNewThreadSafeModule(module, shared)));
    LLVMOrcDisposeThreadSafeContext(shared);

    sm_function_name name = {look_up(&loaded, "plugin_weigh"), "plugin_weigh"};
    sm_code code = {.size = sizeof code,
                    .map = *(void **)look_up(&loaded, "map"),
                    .names = &name,
                    .name_count = 1};
    sm_error err;
    rt_require(sm_index_add(rt_index, &code, &loaded.module, &err), &err);
    rt_plugin = name.address;
    return loaded;
}

static void search_stacks(void *data)
{
    plugin *old = data;
    sm_error err;
    rt_require(sm_world_holds_module(rt_world, rt_index, old->module, &old->is_on_a_stack, &err),
               &err);
}

/* No task can start a call of it any more, but some may still be inside one. */
static void unload(plugin *old)
{
    while (sm_world_stop(rt_world, search_stacks, old), old->is_on_a_stack) {
        rt_count.removals_put_off++;
        usleep(100);
    }
    sm_index_remove(rt_index, old->module);
    check(LLVMOrcDisposeLLJIT(old->jit));
}

void rt_replace_plugin(const char *path)
{
    plugin old = latest;
    latest = load(path);
    rt_count.plugins++;
    if (old.jit)
        unload(&old);
}

void rt_stop_plugins(void)
{
    unload(&latest);
}
