#include "inspect/unpack_index.h"

#include "format/layout.h"
#include "inspect/file_module.h"

#define MAP_VERSION 3

/* One record that is to be written. */
typedef struct planned_record {
    uint32_t function, key; /* The function's is the key of one past its start. */
    uint32_t site;          /* Its number plus one; 0 for a statepoint with no site. */
    bool is_statepoint;
} planned_record;

typedef struct unpacker {
    const sm_arch *arch;
    const sm_prebuilt *index;
    const sm_part *part;
    SM_VECTOR(planned_record) plan;
    sm_output functions, constants, records, kinds;
    sm_reader stack_sizes;
    uint64_t sized_function, stack_size; /* The last that were read from `stack_sizes`. */
} unpacker;

static int by_key(const void *left, const void *right)
{
    const planned_record *a = left, *b = right;
    return a->key != b->key ? SM_COMPARE(a->key, b->key) : SM_COMPARE(a->site, b->site);
}

static int by_function(const void *left, const void *right)
{
    const planned_record *a = left, *b = right;
    return a->function != b->function ? SM_COMPARE(a->function, b->function) : by_key(a, b);
}

static sm_status plan_statepoints(unpacker *self, sm_error *err)
{
    const sm_table_view *view = &self->part->view;
    for (size_t slot = 0; slot < sm_table_slot_count(view); slot++) {
        uint32_t key = sm_entry_key(sm_load_entry(&view->slots[slot]));
        if (key && !SM_APPEND(&self->plan, ((planned_record){0, key, 0, true})))
            return SM_OUT_OF_MEMORY(err);
    }
    SM_SORT(&self->plan, by_key);

    sm_key_iterator next = sm_keys_of(sm_table_functions(self->part->table));
    bool has_next = sm_next_key(&next);
    uint32_t function = 0;
    for (size_t i = 0; i < self->plan.count; i++) {
        for (; has_next && next.key <= self->plan.items[i].key; has_next = sm_next_key(&next))
            function = (uint32_t)next.key;
        if (!(self->plan.items[i].function = function))
            return SM_FAIL(err, SM_ERR_MALFORMED, 0,
                           "a table is damaged: a safepoint is in none of its functions");
    }
    return SM_OK;
}

static sm_status plan_records(unpacker *self, sm_error *err)
{
    const sm_table *table = self->part->table;
    if (!SM_RESERVE(&self->plan, (size_t)table->safepoint_count + table->site_count + 1))
        return SM_OUT_OF_MEMORY(err);
    SM_TRY(plan_statepoints(self, err));

    sm_site_iterator sites = sm_sites_from_number(self->part->sites, 0);
    planned_record *statepoint = self->plan.items;
    for (uint32_t number = 1; sm_next_site(&sites); number++) {
        uint32_t key = (uint32_t)sites.site.key;
        if (!sites.site.is_statepoint) {
            /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): room was reserved above. */
            self->plan.items[self->plan.count++] =
                (planned_record){key - sites.site.instruction_offset + 1, key, number, false};
            continue;
        }
        while (statepoint->key < key)
            statepoint++;
        statepoint->site = number;
    }
    SM_SORT(&self->plan, by_function);
    return SM_OK;
}

static void put_location(unpacker *self, sm_location location)
{
    if (location.value != (int32_t)location.value) {
        sm_put(&self->constants, SM_CONSTANT_SIZE, (uint64_t)location.value);
        location.kind = SM_LOCATION_CONSTANT_INDEX;
        location.value = (int64_t)(self->constants.count / SM_CONSTANT_SIZE) - 1;
    }
    sm_put(&self->records, 2, location.kind);
    sm_put(&self->records, 2, location.size);
    sm_put(&self->records, 4, location.reg);
    sm_put(&self->records, 4, (uint64_t)location.value);
}

static void put_constant(unpacker *self, uint32_t value)
{
    put_location(self, (sm_location){SM_LOCATION_CONSTANT, SM_WORD, 0, value});
}

static size_t locations_of_runs(const sm_layout *layout)
{
    size_t runs = sm_layout_run_count(layout);
    return runs ? runs * SM_RUN_LOCATIONS + SM_TRAILER_LOCATIONS : 0;
}

static void put_runs(unpacker *self, const sm_layout *layout)
{
    size_t count = sm_layout_run_count(layout);
    if (!count)
        return;
    const sm_general_run *runs = sm_general_runs(layout->general);
    for (size_t i = 0; i < count; i++) {
        put_location(self, (sm_location){SM_LOCATION_DIRECT, SM_WORD, runs[i].reg, runs[i].offset});
        put_constant(self, 0);
        put_constant(self, runs[i].count);
        put_constant(self, runs[i].stride);
    }
    put_constant(self, (uint32_t)count);
    put_constant(self, layout->call->flags & SM_EXPOSES_SLOTS ? SM_RUNS_ARE_EXPOSED : 0);
    put_constant(self, SM_TRAILER_MAGIC_1);
    put_constant(self, SM_TRAILER_MAGIC_2);
}

static void put_roots(unpacker *self, const sm_layout *layout)
{
    sm_location base = {0};
    for (sm_root_iterator roots = {.layout = layout}; sm_next_root(&roots);) {
        base = roots.role == SM_BASE ? roots.location : base;
        if (roots.role == SM_BASE || roots.role == SM_DERIVED)
            put_location(self, base);
        put_location(self, roots.location);
    }
}

/* Sets `*stack_size` to what the record shows of its function's. */
static sm_status put_record(unpacker *self, const planned_record *planned, uint64_t *stack_size,
                            sm_error *err)
{
    sm_site_iterator sites = {.site.id = SM_DEFAULT_STATEPOINT_ID};
    const sm_site_record *site = &sites.site;
    if (planned->site) {
        sites = sm_sites_from_number(self->part->sites, planned->site - 1);
        sm_next_site(&sites);
    }
    sm_layout layout = {0};
    size_t count = site->location_count;
    *stack_size = site->stack_size;
    if (planned->is_statepoint) {
        const sm_table_view *view = &self->part->view;
        sm_layout_read(&layout, self->arch, view, sm_table_find_key(view, planned->key));
        layout = sm_layout_without_runs(&layout);
        count += SM_LEADING_CONSTANTS + locations_of_runs(&layout) +
                 2 * sm_layout_location_count(&layout) - layout.object_count;
        *stack_size = (uint64_t)layout.frame_size - self->arch->call_pushes;
    }
    if (count > UINT16_MAX)
        return SM_FAIL(err, SM_ERR_LIMIT, 0,
                       "a safepoint of the prebuilt index has more roots than a map can show");

    sm_output *out = &self->records;
    sm_put(&self->kinds, 1, planned->is_statepoint ? SM_RECORD_STATEPOINT : SM_RECORD_OTHER);
    sm_put(out, 8, site->id);
    sm_put(out, 4, planned->key + 1 - planned->function);
    sm_put(out, 4, count << 16);
    if (planned->is_statepoint) {
        put_constant(self, layout.call->calling_convention);
        put_constant(self, layout.call->flags & SM_STATEPOINT_FLAGS);
        put_constant(self, site->location_count + (uint32_t)locations_of_runs(&layout));
    }
    sm_site_values values;
    sm_open_site_values(&values, (sm_lent_blobs){0}, site);
    for (uint32_t i = 0; i < site->location_count; i++)
        put_location(self, sm_next_site_location(&values));
    put_runs(self, &layout);
    put_roots(self, &layout);
    sm_put_padding(out, SM_WORD);
    sm_put(out, 4, site->live_out_count << 16);
    for (uint32_t i = 0; i < site->live_out_count; i++) {
        sm_live_out live = sm_next_site_live_out(&values);
        sm_put(out, 4, (uint32_t)live.size << 24 | live.reg);
    }
    sm_put_padding(out, SM_WORD);
    return SM_OK;
}

/* Functions must be asked for in order. */
static uint64_t true_stack_size(unpacker *self, uint32_t function, uint64_t shown)
{
    while (self->sized_function < function && sm_reader_left(&self->stack_sizes)) {
        self->sized_function += sm_read_uleb(&self->stack_sizes);
        self->stack_size = sm_read_uleb(&self->stack_sizes) - 1;
    }
    return self->sized_function == function ? self->stack_size : shown;
}

static sm_status put_functions(unpacker *self, sm_error *err)
{
    const planned_record *plan = self->plan.items;
    for (size_t first = 0, next; first < self->plan.count; first = next) {
        uint32_t function = plan[first].function;
        uint64_t stack_size = 0;
        for (next = first; next < self->plan.count && plan[next].function == function; next++)
            SM_TRY(put_record(self, &plan[next], &stack_size, err));
        sm_put(&self->functions, 8, self->index->base + function - 1);
        sm_put(&self->functions, 8, true_stack_size(self, function, stack_size));
        sm_put(&self->functions, 8, next - first);
    }
    return SM_OK;
}

/* The blob's start goes in front of the records, which are most of it. */
static sm_status join(unpacker *self, sm_error *err)
{
    sm_output start = {0}, *records = &self->records;
    sm_put(&start, 4, MAP_VERSION);
    sm_put(&start, 4, self->functions.count / sm_function_entry_size(MAP_VERSION));
    sm_put(&start, 4, self->constants.count / SM_CONSTANT_SIZE);
    sm_put(&start, 4, self->plan.count);
    sm_put_bytes(&start, self->functions.items, self->functions.count);
    sm_put_bytes(&start, self->constants.items, self->constants.count);
    records->is_out_of_memory |= start.is_out_of_memory || self->functions.is_out_of_memory ||
                                 self->constants.is_out_of_memory || self->kinds.is_out_of_memory;
    if (sm_output_reserve(records, start.count)) {
        memmove(records->items + start.count, records->items, records->count);
        memcpy(records->items, start.items, start.count);
        records->count += start.count;
    }
    free(start.items);
    return sm_output_status(records, err);
}

sm_status sm_object_unpack_index(sm_object *object, sm_error *err)
{
    const sm_prebuilt *index = sm_object_prebuilt(object);
    sm_bytes sizes = sm_prebuilt_stack_sizes(index);
    sm_safepoints safepoints = {0};
    sm_status status = sm_prebuilt_place(index, 0, &safepoints, err);
    unpacker self = {sm_object_arch(object), index, safepoints.parts,
                     .stack_sizes = sm_reader_at(sizes.data, sizes.size, 0, false)};
    if (status == SM_OK)
        status = plan_records(&self, err);
    if (status == SM_OK)
        status = put_functions(&self, err);
    if (status == SM_OK)
        status = join(&self, err);
    object->unpacked_map = self.records.items;
    object->record_classes = self.kinds.items;

    sm_map_section map = {"prebuilt index", self.records.items, self.records.count, 0};
    object->maps.count = object->map_sections.count = 0;
    object->is_compacted = false;
    if (status == SM_OK && !SM_APPEND(&object->maps, map))
        status = SM_OUT_OF_MEMORY(err);
    object->info.prebuilt_index_size = object->room.size;
    free(self.plan.items);
    free(self.functions.items);
    free(self.constants.items);
    sm_safepoints_fini(&safepoints);
    return status;
}
