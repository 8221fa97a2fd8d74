#include "registry/registry.h"

#define PREFETCH_DISTANCE 16

static sm_table *current_table(sm_registry *registry)
{
    return atomic_load_explicit(&registry->table, memory_order_relaxed);
}

static sm_range_map *ranges_for(sm_registry *registry, const sm_module *module)
{
    return module->is_loaded ? &registry->loaded : &registry->added;
}

static struct sm_module_list *list_for(sm_registry *registry, const sm_module *module)
{
    return module->is_loaded ? &registry->loaded_modules : &registry->added_modules;
}

static void forget_other_threads(void *data)
{
    sm_epoch_forget_readers(&((sm_registry *)data)->epoch);
}

sm_status sm_registry_init(sm_registry *registry, const sm_arch *arch,
                           const sm_index_options *options, sm_error *err)
{
    sm_table *table = sm_table_resize(NULL, 0, 0);
    if (!table)
        return SM_OUT_OF_MEMORY(err);
    atomic_init(&registry->table, table);
    atomic_init(&registry->generation, 1);
    registry->arch = arch;
    registry->options = *options;
    TAILQ_INIT(&registry->added_modules);
    TAILQ_INIT(&registry->loaded_modules);
    TAILQ_INIT(&registry->retired_modules);
    sm_lock_init(&registry->lock, SM_OUTER_LOCK, forget_other_threads, registry);
    return SM_OK;
}

static void free_retired_before(sm_registry *registry, uint64_t epoch)
{
    sm_module *module = TAILQ_FIRST(&registry->retired_modules);
    while (module && module->retired_in < epoch) {
        sm_module *next = TAILQ_NEXT(module, link);
        TAILQ_REMOVE(&registry->retired_modules, module, link);
        sm_module_destroy(module, &registry->pool);
        module = next;
    }
    for (sm_table **link = &registry->retired_tables; *link;) {
        sm_table *table = *link;
        if (table->retired_in < epoch) {
            *link = table->next_retired;
            sm_table_destroy(table);
        } else {
            link = &table->next_retired;
        }
    }
}

void sm_registry_fini(sm_registry *registry)
{
    sm_lock_fini(&registry->lock);
    TAILQ_CONCAT(&registry->retired_modules, &registry->added_modules, link);
    TAILQ_CONCAT(&registry->retired_modules, &registry->loaded_modules, link);
    free_retired_before(registry, UINT64_MAX);
    sm_table_destroy(current_table(registry));
    sm_shape_pool_fini(&registry->pool);
}

void sm_registry_reclaim(sm_registry *registry)
{
    if (registry->retired_tables || !TAILQ_EMPTY(&registry->retired_modules))
        free_retired_before(registry, sm_epoch_advance(&registry->epoch));
}

static bool fit_table(sm_registry *registry, size_t more_entries)
{
    sm_table *old = current_table(registry);
    size_t entries = old->count + more_entries;
    if (sm_table_suits(old, entries, registry->pool.slots.count))
        return true;
    sm_table *table = sm_table_resize(old, entries, registry->pool.slots.count);
    if (!table)
        return false;

    atomic_store(&registry->table, table);
    old->retired_in = atomic_load(&registry->epoch.now);
    old->next_retired = registry->retired_tables;
    registry->retired_tables = old;
    return true;
}

void sm_registry_trim(sm_registry *registry)
{
    fit_table(registry, 0);
}

static int entry_after(const void *address, const void *entry)
{
    return *(const uint64_t *)address >= ((const sm_entry *)entry)->address ? 1 : -1;
}

/* Whether the new module says of a function just what the module that has it does. */
static bool agree(sm_registry *registry, const sm_compiler *compiler, const sm_range *known)
{
    const sm_entry *entries = compiler->entries.items;
    size_t count = compiler->entries.count;
    size_t at = sm_lower_bound(&known->start, entries, count, sizeof *entries, entry_after);
    sm_address_iterator theirs = sm_address_set_iterate(&known->module->safepoints);
    while (sm_address_next(&theirs) && theirs.address <= known->end) {
        if (theirs.address <= known->start)
            continue;
        if (at == count || entries[at].address != theirs.address ||
            registry->pool.slots.items[entries[at++].shape].shape !=
                sm_table_find(current_table(registry), theirs.address)->shape ||
            !sm_sites_agree(&compiler->module->sites, &known->module->sites, theirs.address))
            return false;
    }
    return at == count || entries[at].address > known->end;
}

static sm_status check_unclaimed(sm_registry *registry, const sm_compiler *compiler, sm_error *err)
{
    sm_module *module = compiler->module;
    const sm_range *other = NULL;
    bool is_all_known = true, meets_own_map = false;
    for (const sm_range *range = module->ranges; range; range = range->next_in_module) {
        other = sm_range_map_overlap(ranges_for(registry, module), range->start, range->end);
        is_all_known &= other != NULL;
        if (!other)
            continue;
        meets_own_map |= other->module->map_address == module->map_address;
        bool is_added_twice = !range->next_in_module && is_all_known && meets_own_map;
        bool is_same_code = !module->is_loaded && other->start == range->start &&
                            other->end == range->end &&
                            (other->fde == range->fde || module->has_parsed_fdes);
        if (is_same_code && agree(registry, compiler, other) && !is_added_twice)
            continue;
        sm_error_set(err, SM_ERR_CONFLICT, 0,
                     "this code belongs to %s already; remove that module first, or if the two "
                     "share an inline function, compile its copies alike",
                     other->module->name);
        sm_module_blame(module, range->start, err);
        return SM_ERR_CONFLICT;
    }

    /* Added code can lie in a loaded object, but only one of the two may give it safepoints. */
    sm_range_map *others = module->is_loaded ? &registry->added : &registry->loaded;
    for (const sm_range *range = module->ranges; range; range = range->next_in_module) {
        other = sm_range_map_overlap(others, range->start, range->end);
        for (; other; other = sm_range_map_overlap(others, other->end, range->end)) {
            const sm_range *inner = module->is_loaded ? other : range;
            const sm_module *outer = module->is_loaded ? module : other->module;
            if (sm_address_set_meets(&outer->safepoints, inner->start, inner->end)) {
                sm_error_set(err, SM_ERR_CONFLICT, 0, SM_SYNCED_AND_ADDED);
                sm_module_blame(module, inner->start, err);
                module->worth_retrying = true;
                return SM_ERR_CONFLICT;
            }
        }
    }
    return SM_OK;
}

static void publish(sm_registry *registry, const sm_compiler *compiler)
{
    sm_module *module = compiler->module;
    sm_table *table = current_table(registry);
    for (size_t i = 0; i < module->shapes.held.count; i++) {
        sm_shape_id id = module->shapes.held.items[i];
        sm_pooled_shape *pooled = &registry->pool.slots.items[id];
        if (!pooled->has_step)
            sm_step_from_shape(&table->steps[id], registry->arch, pooled->shape);
        pooled->has_step = true;
    }

    /* Ranges go first, so that whoever finds an entry can find its module. */
    bool shares = false;
    for (sm_range *range = module->ranges; range; range = range->next_in_module) {
        shares |= sm_range_map_overlap(ranges_for(registry, module), range->start, range->end) != 0;
        sm_range_map_link(ranges_for(registry, module), range);
    }
    const sm_entry *entries = compiler->entries.items;
    size_t count = compiler->entries.count;
    for (size_t i = 0; i < count + PREFETCH_DISTANCE; i++) {
        if (i < count)
            sm_table_prefetch(table, entries[i].address);
        if (i >= PREFETCH_DISTANCE) {
            const sm_entry *entry = &entries[i - PREFETCH_DISTANCE];
            if (!shares || !sm_table_search(table, entry->address))
                sm_table_insert(table, entry->address, entry->shape);
        }
    }
    TAILQ_INSERT_TAIL(list_for(registry, module), module, link);
    sm_registry_trim(registry);
    atomic_fetch_add(&registry->generation, 1);
}

sm_status sm_registry_install(sm_registry *registry, sm_module *module, const sm_source *source,
                              sm_error *err)
{
    sm_compiler compiler = {
        .arch = registry->arch,
        .options = &registry->options,
        .pool = &registry->pool,
        .module = module,
        .source = source,
    };
    sm_status status = sm_compile(&compiler, err);
    if (status == SM_OK && source->finish)
        status = source->finish(source->data, compiler.blobs.items, compiler.blobs.count, err);
    if (status == SM_OK)
        status = check_unclaimed(registry, &compiler, err);
    if (status == SM_OK && !fit_table(registry, compiler.entries.count))
        status = SM_OUT_OF_MEMORY(err);
    if (status == SM_OK && registry->give_counters)
        status = registry->give_counters(registry, &compiler, err);

    if (status == SM_OK)
        publish(registry, &compiler);
    else
        sm_module_forget_map(module, &registry->pool);
    sm_compiler_fini(&compiler);
    return status;
}

void sm_registry_retire(sm_registry *registry, sm_module *module)
{
    sm_range_map *ranges = ranges_for(registry, module);
    bool shares = false;
    for (sm_range *range = module->ranges; range; range = range->next_in_module)
        shares |= sm_range_map_unlink(ranges, range);
    sm_address_iterator safepoint = sm_address_set_iterate(&module->safepoints);
    while (sm_address_next(&safepoint)) {
        if (!shares || !sm_range_map_overlap(ranges, safepoint.address - 1, safepoint.address))
            sm_table_erase(current_table(registry), safepoint.address);
    }
    atomic_fetch_add(&registry->generation, 1);

    TAILQ_REMOVE(list_for(registry, module), module, link);
    module->retired_in = atomic_load(&registry->epoch.now);
    TAILQ_INSERT_TAIL(&registry->retired_modules, module, link);
}

const sm_range *sm_registry_range_at(sm_registry *registry, uint64_t pc)
{
    const sm_range *range = sm_range_map_overlap(&registry->added, pc, pc + 1);
    return range ? range : sm_range_map_overlap(&registry->loaded, pc, pc + 1);
}

void sm_registry_find_id(sm_registry *registry, const sm_module *module, uint64_t id,
                         sm_site_results *results)
{
    if (module) {
        sm_sites_find_id(&module->sites, id, results);
        return;
    }
    SM_HOLD(&registry->lock);
    TAILQ_FOREACH (module, &registry->loaded_modules, link)
        sm_sites_find_id(&module->sites, id, results);
    TAILQ_FOREACH (module, &registry->added_modules, link)
        sm_sites_find_id(&module->sites, id, results);
}

void sm_registry_measure(sm_registry *registry, sm_index_stats *stats)
{
    SM_HOLD(&registry->lock);
    const sm_table *table = current_table(registry);
    stats->safepoints = table->count;
    stats->shapes = registry->pool.count;
    stats->bytes += table->bytes + sm_shape_pool_bytes(&registry->pool);
    for (table = registry->retired_tables; table; table = table->next_retired)
        stats->bytes += table->bytes;

    const struct sm_module_list *lists[] = {&registry->loaded_modules, &registry->added_modules,
                                            &registry->retired_modules};
    for (size_t i = 0; i < SM_COUNT(lists); i++) {
        bool live = lists[i] != &registry->retired_modules;
        const sm_module *module;
        TAILQ_FOREACH (module, lists[i], link) {
            stats->modules += live;
            stats->unchecked_modules += live && module->problem;
            stats->bytes += sm_module_bytes(module);
        }
    }
}
