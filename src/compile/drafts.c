#include "compile/drafts.h"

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

static int by_site(const void *left, const void *right)
{
    const sm_site_note *a = left, *b = right;
    if (a->key != b->key)
        return SM_COMPARE(a->key, b->key);
    return a->function != b->function ? SM_COMPARE(a->function, b->function)
                                      : SM_COMPARE(a->record, b->record);
}

uint32_t sm_draft_sort(sm_draft *draft)
{
    SM_SORT(&draft->sites, by_site);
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

static sm_status keep_blobs(const sm_function_list *listed, sm_site_blobs *blobs, sm_error *err)
{
    if (!(blobs->items = malloc(listed->blobs.count * sizeof *blobs->items)))
        return SM_OUT_OF_MEMORY(err);
    for (uint32_t functions = 0; blobs->count < listed->blobs.count; blobs->count++) {
        const sm_blob *blob = &listed->blobs.items[blobs->count];
        blobs->items[blobs->count] = (sm_site_blob){*blob, functions, blobs->words};
        functions += blob->function_count;
        blobs->words += blob->size / SM_WORD;
    }
    return SM_OK;
}

static sm_status finish(sm_draft *draft, const sm_source *source, sm_part *part, sm_error *err)
{
    SM_TRY(sm_table_build(&draft->table, source->is_linked, &part->table, err));
    part->view = sm_table_view_at(part->table, draft->base);
    if (!draft->sites.count)
        return SM_OK;
    sm_site_note *exact = realloc(draft->sites.items, draft->sites.count * sizeof *exact);
    if (!exact)
        return SM_OUT_OF_MEMORY(err);
    part->sites = (sm_site_list){exact, draft->sites.count};
    draft->sites.items = NULL;
    return SM_OK;
}

sm_status sm_drafts_finish(sm_drafts *drafts, const sm_source *source,
                           const sm_function_list *listed, sm_safepoints *made, sm_error *err)
{
    if (drafts->count && !(made->parts = calloc(drafts->count, sizeof *made->parts)))
        return SM_OUT_OF_MEMORY(err);
    for (size_t i = 0; i < drafts->count; i++) {
        sm_part *part = &made->parts[made->part_count++];
        SM_TRY(finish(&drafts->items[i], source, part, err));
        made->count += part->table->safepoint_count;
        made->layout_count += part->table->layout_count;
        made->site_count += part->sites.count;
    }
    return made->site_count ? keep_blobs(listed, &made->blobs, err) : SM_OK;
}

void sm_drafts_fini(sm_drafts *drafts)
{
    for (size_t i = 0; i < drafts->count; i++) {
        sm_table_draft_fini(&drafts->items[i].table);
        free(drafts->items[i].sites.items);
    }
    free(drafts->items);
}
