/* The public calls that make, fill and free an index. */
#include "walk/index.h"

#include "base/options.h"
#include "profile/recorder.h"
#include "registry/descriptor.h"
#include "walk/kernel.h"
#include "walk/native.h"
#include "walk/verify.h"

#define KNOWN_FLAGS (2 * SM_INDEX_TRACE - 1)

static sm_status read_debug_variable(uint32_t *flags, sm_error *err)
{
    const char *text = secure_getenv("STACKMAP_DEBUG");
    while (text && *(text += strspn(text, ", \t\r\n"))) {
        size_t length = strcspn(text, ", \t\r\n");
        if (length == strlen("verify") && strncasecmp(text, "verify", length) == 0)
            *flags |= SM_INDEX_VERIFY;
        else if (length == strlen("trace") && strncasecmp(text, "trace", length) == 0)
            *flags |= SM_INDEX_TRACE;
        else
            return SM_FAIL(err, SM_ERR_ARGUMENT, 0,
                           "STACKMAP_DEBUG has the unknown word \"%.*s\"; it takes verify, trace, "
                           "or both with a comma",
                           (int)sm_min(length, 64), text);
        text += length;
    }
    return SM_OK;
}

static sm_status read_options(sm_index_options *options, const sm_index_options *given,
                              sm_error *err)
{
    SM_TRY(sm_options_copy(options, sizeof *options, given,
                           SM_SIZE_THROUGH(sm_index_options, profile_path), err));
    if (options->flags & ~(uint32_t)KNOWN_FLAGS)
        return SM_FAIL(err, SM_ERR_UNSUPPORTED, 0, "the flags 0x%x need a newer libstackmap",
                       options->flags & ~(uint32_t)KNOWN_FLAGS);
    if (options->flags & SM_INDEX_TRUST_STACK_SIZES && !SM_NATIVE_RA_IS_PUSHED)
        return SM_FAIL(err, SM_ERR_UNSUPPORTED, 0,
                       "on %s a stack size does not place the return address, so it cannot be "
                       "trusted; give managed functions the uwtable attribute",
                       SM_NATIVE_ARCH->name);
    if (!options->profile_path)
        options->profile_path = secure_getenv("STACKMAP_PROFILE");
    if (options->profile_path && !*options->profile_path)
        options->profile_path = NULL;
    return read_debug_variable(&options->flags, err);
}

static void never_called(void)
{
}

/* The C library does not export its trampoline, but it will put the address in a context. */
static uint64_t find_makecontext_return(void)
{
    _Alignas(16) char stack[512];
    ucontext_t context = {.uc_stack = {.ss_sp = stack, .ss_size = sizeof stack}};
    makecontext(&context, never_called, 0);
    return sm_native_first_return(&context);
}

sm_status sm_index_create(const sm_index_options *options, sm_index **out, sm_error *err)
{
    *out = NULL;
    sm_index_options chosen;
    SM_TRY(read_options(&chosen, options, err));
    if (chosen.flags & (SM_INDEX_VERIFY | SM_INDEX_TRACE) || chosen.profile_path)
        chosen.kernel = SM_KERNEL_STEPPER;
    sm_kernel_fn *kernel;
    SM_TRY(sm_choose_kernel(&chosen.kernel, &kernel, err));

    sm_index *index = sm_index_allocate();
    if (!index)
        return SM_OUT_OF_MEMORY(err);
    index->kernel = kernel;
    index->pc_mask = sm_native_pc_mask();
    index->has_memory_tags = sm_native_has_memory_tags();
    index->stack_ends[0] = (uintptr_t)sm_enter_return;
    index->reenter_return = (uintptr_t)sm_reenter_return;
    index->stack_ends[1] = find_makecontext_return();

    if (sm_registry_init(&index->registry, SM_NATIVE_ARCH, &chosen, err) != SM_OK) {
        free(index);
        return SM_ERR_MEMORY;
    }
    sm_status status = SM_OK;
    if (chosen.flags & SM_INDEX_VERIFY)
        status = sm_verifier_create(&index->verifier, err);
    if (status == SM_OK && chosen.profile_path)
        status = sm_recorder_attach(&index->registry, chosen.profile_path, err);
    if (status != SM_OK) {
        sm_index_destroy(index);
        return status;
    }
    sm_describe_index(index->stack_ends, &chosen);
    *out = index;
    return SM_OK;
}

void sm_index_destroy(sm_index *index)
{
    if (!index)
        return;
    if (index->registry.recorder)
        sm_recorder_detach(&index->registry);
    sm_module *module;
    TAILQ_FOREACH (module, &index->registry.added_modules, link)
        sm_withdraw_module(module);
    sm_registry_fini(&index->registry);
    sm_verifier_destroy(index->verifier);
    free(index);
}

sm_status sm_index_sync(sm_index *index, sm_error *err)
{
    return sm_registry_sync(&index->registry, err);
}

static sm_status refuse_addition(sm_module **out, sm_error *err, const char *cause)
{
    if (out)
        *out = NULL;
    return SM_FAIL(err, SM_ERR_ARGUMENT, 0, "%s", cause);
}

sm_status sm_index_add(sm_index *index, const sm_code *code, sm_module **out, sm_error *err)
{
    if (out)
        *out = NULL;
    sm_code ours;
    SM_TRY(sm_options_copy(&ours, sizeof ours, code, SM_SIZE_THROUGH(sm_code, stub_count), err));
    if ((ours.map_size && !ours.map) || (ours.stub_count && !ours.stubs) ||
        !ours.eh_frame != !ours.eh_frame_size)
        return refuse_addition(out, err, "the code's pointers and sizes do not go together");
    if (ours.map_size >= SM_ONE_BLOB)
        return SM_FAIL(err, SM_ERR_LIMIT, 0, "a stack map section must be smaller than 2^40 bytes");
    return sm_registry_add(&index->registry, &ours, out, err);
}

sm_status sm_index_add_section(sm_index *index, const void *start, size_t size, sm_module **out,
                               sm_error *err)
{
    sm_code code = {.size = sizeof code, .map = size ? start : NULL, .map_size = size};
    return sm_index_add(index, &code, out, err);
}

sm_status sm_index_add_blob(sm_index *index, const void *start, sm_module **out, sm_error *err)
{
    if (!start)
        return refuse_addition(out, err, "the blob's address is null; did the JIT drop the map?");
    return sm_index_add(index, &(sm_code){.size = sizeof(sm_code), .map = start}, out, err);
}

void sm_index_remove(sm_index *index, sm_module *module)
{
    if (module)
        sm_registry_remove(&index->registry, module);
}

sm_status sm_index_write_profile(sm_index *index, sm_error *err)
{
    return index->registry.recorder ? sm_recorder_write(&index->registry, err) : SM_OK;
}

void sm_index_get_stats(sm_index *index, sm_index_stats *stats)
{
    sm_index_measure(index, stats);
}
