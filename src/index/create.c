/* The public calls that make and free an index. */
#include "base/options.h"
#include "index/descriptor.h"
#include "index/index.h"
#include "marks/ledger.h"
#include "marks/relay_pool.h"
#include "os/thread.h"

#define KNOWN_FLAGS (2 * SM_INDEX_MAP_COMES_LATER - 1)

/* With cold caches, leaving a mark and returning through it cost as much as scanning this. */
#define MARK_SPACING 4096

static sm_status read_debug_variable(uint32_t *flags, sm_error *err)
{
    const char *text = sm_read_environment("STACKMAP_DEBUG");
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
    SM_TRY(sm_options_copy(options, sizeof *options, given, err));
    if (options->flags & ~(uint32_t)KNOWN_FLAGS)
        return SM_FAIL(err, SM_ERR_UNSUPPORTED, 0, "the flags 0x%x need a newer libstackmap",
                       options->flags & ~(uint32_t)KNOWN_FLAGS);
    if (options->flags & SM_INDEX_TRUST_STACK_SIZES && !SM_NATIVE_RA_IS_PUSHED)
        return SM_FAIL(err, SM_ERR_UNSUPPORTED, 0,
                       "on %s a stack size does not place the return address, so it cannot be "
                       "trusted; give managed functions the uwtable attribute",
                       SM_NATIVE_ARCH->name);
    if (!options->profile_path)
        options->profile_path = sm_read_environment("STACKMAP_PROFILE");
    if (options->profile_path && !*options->profile_path)
        options->profile_path = NULL;
    return read_debug_variable(&options->flags, err);
}

/* Memcheck would report look-ahead's compares of words that nobody has written. */
static bool under_memcheck(void)
{
    const char *preloaded = sm_read_environment("LD_PRELOAD");
    return preloaded && strstr(preloaded, "vgpreload_memcheck");
}

static sm_status choose_kernel(sm_index_options *options, sm_error *err)
{
    if (options->flags & (SM_INDEX_VERIFY | SM_INDEX_TRACE))
        options->kernel = SM_KERNEL_STEPPER;
    else if (options->kernel == SM_KERNEL_AUTO)
        options->kernel = under_memcheck() ? SM_KERNEL_STEPPER : sm_native_best_kernel();
    if (!sm_native_has_kernel(options->kernel))
        return SM_FAIL(err, SM_ERR_UNSUPPORTED, 0, "this CPU cannot run kernel %u",
                       (unsigned)options->kernel);
    return SM_OK;
}

sm_status sm_index_create(const sm_index_options *options, sm_index **out, sm_error *err)
{
    *out = NULL;
    sm_index_options chosen;
    SM_TRY(read_options(&chosen, options, err));
    SM_TRY(choose_kernel(&chosen, err));
    sm_index *index = sm_index_allocate(SM_NATIVE_ARCH, &chosen);
    if (!index)
        return SM_OUT_OF_MEMORY(err);
    index->kernel = (uint8_t)chosen.kernel;
    index->pc_mask = sm_native_pc_mask();
    index->has_memory_tags = sm_native_has_memory_tags();
    index->vets_foreign_frames = chosen.vet_foreign;
    index->stack_ends[0] = (uintptr_t)sm_enter_return;
    index->stack_ends[1] = sm_context_end_address() ?: index->stack_ends[0];
    index->reenter_return = (uintptr_t)sm_reenter_return;
    index->relays_start = (uintptr_t)sm_relay_code;
    index->relays_size = (uintptr_t)sm_relay_code_end - index->relays_start;
    index->owner = sm_new_owner();
    index->lacks_map = !(chosen.flags & SM_INDEX_MAP_COMES_LATER);
    index->is_under_memcheck = under_memcheck();
    index->mark_spacing = MARK_SPACING;
    index->is_audited = chosen.flags & SM_INDEX_VERIFY;
    sm_vet_cpu_for_marks();
    sm_vet_thread_for_marks();

    sm_status status = SM_OK;
    if (chosen.flags & SM_INDEX_VERIFY)
        status = sm_verifier_create(&index->verifier, err);
    if (status == SM_OK && index->is_audited && !(index->ledger = sm_ledger_create()))
        status = SM_OUT_OF_MEMORY(err);
    if (status == SM_OK && chosen.profile_path)
        status = sm_recorder_open(chosen.profile_path, &index->recorder, err);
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
    if (index->recorder)
        sm_recorder_close(index->recorder);
    SM_FOR_EACH (sm_module, module, &index->registry.added_modules)
        sm_withdraw(&((sm_added_module *)module)->link);
    sm_verifier_destroy(index->verifier);
    sm_ledger_destroy(index->ledger);
    sm_globals_forget_loaded(&index->globals, &index->registry);
    sm_index_free(index);
}

sm_status sm_index_write_profile(sm_index *index, sm_error *err)
{
    return index->recorder ? sm_recorder_write(index->recorder, err) : SM_OK;
}

void sm_index_get_stats(sm_index *index, sm_index_stats *stats)
{
    sm_index_measure(index, stats);
}
