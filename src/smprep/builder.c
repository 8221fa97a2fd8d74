#include "smprep/builder.h"

#include "base/hash.h"
#include "compile/roots.h"

static sm_record_class classify(const sm_record *record, void *data)
{
    const reading *options = data;
    for (size_t i = options->ids.count; i--;) {
        const id_range *range = &options->ids.items[i];
        if (record->id >= range->low && record->id <= range->high)
            return (sm_record_class)range->class;
    }
    return SM_RECORD_UNDECIDED;
}

uint64_t hash_of_reading(const reading *options)
{
    uint64_t hash =
        sm_fnv_1a(SM_FNV_START, (const uint8_t *)&options->flags, sizeof options->flags);
    return sm_fnv_1a(hash, (const uint8_t *)options->ids.items,
                     options->ids.count * sizeof(id_range));
}

static void note_statepoint(sm_observer *observer, const sm_call_site *site,
                            const sm_general_layout *layout)
{
    builder *self = (builder *)observer;
    const sm_source *source = &self->file.source;
    self->flags |= (sm_has_narrow_root(layout) ? SM_PREBUILT_HAS_NARROW_ROOTS : 0) |
                   (sm_has_stack_object(layout) ? SM_PREBUILT_HAS_OBJECTS : 0);
    uint64_t key = site->function + 2 - source->origin;
    bool rule_shows_size = site->rule->cfa_column == source->arch->sp_column &&
                           layout->frame_size == site->stack_size + source->arch->call_pushes;
    if (!rule_shows_size && key != self->last_sized) {
        size_t before = self->stack_sizes.count;
        sm_put_uleb(&self->stack_sizes, key - self->last_sized);
        sm_put_uleb(&self->stack_sizes, site->stack_size + 1);
        self->last_sized = key;
        size_t *left = &self->compilation.wanted_size;
        *left -= sm_min(*left, self->stack_sizes.count - before);
    }
    self->next->accepted(self->next, site, layout);
}

static void pass_refusal(sm_observer *observer, uint64_t function, uint64_t address,
                         const sm_error *refusal)
{
    sm_observer *next = ((builder *)observer)->next;
    next->refused(next, function, address, refusal);
}

/* Keys count from here, so that any 2 GB of code make one table. */
static uint64_t start_of_code(const sm_object *object)
{
    return object->code.count ? object->code.items[0]->address : 0;
}

sm_status build_index(builder *self, const sm_object *object, const reading *options,
                      sm_observer *next, size_t wanted_size, sm_error *err)
{
    *self = (builder){{note_statepoint, pass_refusal}, .next = next};
    SM_TRY(sm_file_module_init(&self->file, object, 0, err));
    sm_source *source = &self->file.source;
    source->origin = start_of_code(object);
    source->check_calls = true;
    source->lends_sections = false;
    self->file.options.flags = options->flags;
    self->file.options.classify = options->ids.count ? classify : NULL;
    self->file.options.data = (void *)options;
    if (options->flags & SM_INDEX_TRUST_STACK_SIZES)
        self->flags |= SM_PREBUILT_TRUSTS_STACK_SIZES;

    self->compilation =
        (sm_compilation){source, .observer = &self->observer, .wanted_size = wanted_size};
    SM_TRY(sm_compile(&self->compilation, err));
    const sm_safepoints *made = &self->compilation.safepoints;
    if (made->part_count > 1 || (made->part_count && made->parts->view.base + 1 != source->origin))
        return SM_FAIL(err, SM_ERR_LIMIT, 0,
                       "managed code must lie in the first 2 GB of a prebuilt file's code; use "
                       "plain smprep");
    return sm_output_status(&self->stack_sizes, err);
}

void builder_fini(builder *self)
{
    sm_compilation_fini(&self->compilation);
    sm_file_module_fini(&self->file);
    free(self->stack_sizes.items);
}
