#include "compile/drafts.h"
#include "os/memory.h"

/* Functions come in order of address, so the search is short. */
sm_draft *sm_draft_for(sm_drafts *drafts, const sm_source *source, sm_return_address address)
{
    uint64_t base = sm_table_base_for(address, source->origin);
    size_t at = drafts->count;
    for (; at && drafts->items[at - 1].base + 1 >= base + 1; at--) {
        if (drafts->items[at - 1].base == base)
            return &drafts->items[at - 1];
    }
    if (!SM_RESERVE(drafts, 1))
        return NULL;
    memmove(&drafts->items[at + 1], &drafts->items[at], (drafts->count++ - at) * sizeof(sm_draft));
    drafts->items[at] = (sm_draft){.base = base};
    return &drafts->items[at];
}

static int by_entry_key(const void *a, const void *b)
{
    return SM_COMPARE(sm_entry_key(*(const sm_entry *)a), sm_entry_key(*(const sm_entry *)b));
}

static int by_key(const void *a, const void *b)
{
    return SM_COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

uint32_t sm_draft_sort(sm_draft *draft)
{
    if (!draft->is_out_of_order)
        return 0;
    SM_SORT(&draft->table.functions, by_key);
    SM_SORT(&draft->table.entries, by_entry_key);
    sm_entry *entries = draft->table.entries.items;
    uint32_t repeated = 0;
    size_t kept = 1;
    for (size_t i = 1; i < draft->table.entries.count; i++) {
        if (sm_entry_key(entries[i]) != sm_entry_key(entries[kept - 1]))
            entries[kept++] = entries[i];
        else if (!repeated)
            repeated = sm_entry_key(entries[i]);
    }
    draft->table.entries.count = kept;
    return repeated;
}

static sm_status borrow_blobs(const sm_function_list *listed, sm_lent_blobs *lent, sm_error *err)
{
    size_t size = listed->blobs.count * sizeof *lent->items;
    if (!(lent->items = malloc(size)))
        return SM_OUT_OF_MEMORY(err);
    memcpy(lent->items, listed->blobs.items, size);
    lent->count = listed->blobs.count;
    return SM_OK;
}

sm_status sm_drafts_finish(sm_drafts *drafts, sm_compilation *job, sm_error *err)
{
    sm_safepoints *made = &job->safepoints;
    if (drafts->count && !(made->parts = calloc(drafts->count, sizeof *made->parts)))
        return SM_OUT_OF_MEMORY(err);
    for (size_t i = 0; i < drafts->count; i++) {
        sm_table *table;
        sm_status status = sm_table_build(
            &drafts->items[i].table, job->wanted_size ? job->wanted_size : SIZE_MAX, &table, err);
        if (status != SM_OK) {
            sm_free_for_scans(table);
            return status;
        }
        SM_TRY(sm_safepoints_add_part(made, table, drafts->items[i].base, err));
    }
    return made->site_count && job->source->lends_sections
               ? borrow_blobs(&job->listed, &made->lent, err)
               : SM_OK;
}

void sm_drafts_fini(sm_drafts *drafts)
{
    for (size_t i = 0; i < drafts->count; i++)
        sm_table_draft_fini(&drafts->items[i].table);
    free(drafts->items);
}
