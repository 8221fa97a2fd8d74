#include "compile/roots.h"

#include "format/layout.h"

#define WIDEST_VECTOR 256
#define NARROW 4
#define MOST_WHOLE_RUNS 64 /* Each root is held against each of them. */

/* A place packs a location so that places sort by kind, register, offset and size. */
typedef uint64_t place;

enum {
    IS_BASE,
    IS_DERIVED,
    IS_OBJECT
};

typedef struct sm_role {
    place where;
    place base; /* For a derived pointer. */
    unsigned role;
} sm_role;

static place pack(sm_location location)
{
    uint32_t biased_offset = (uint32_t)location.value ^ 0x80000000U;
    return (place)location.kind << 56 | (place)location.reg << 40 | (place)biased_offset << 8 |
           location.size;
}

static sm_location unpack(place where)
{
    return (sm_location){
        .kind = (sm_location_kind)(where >> 56),
        .reg = (uint16_t)(where >> 40),
        .value = (int32_t)((uint32_t)(where >> 8) ^ 0x80000000U),
        .size = (uint8_t)where,
    };
}

static bool can_be_rewritten(sm_location location)
{
    return location.kind == SM_LOCATION_INDIRECT || location.kind == SM_LOCATION_REGISTER;
}

static sm_status check_register(const sm_arch *arch, sm_location location, sm_error *err)
{
    int column = sm_arch_column(arch, location.reg);
    bool holds_root = location.kind == SM_LOCATION_REGISTER;
    if ((column != SM_NO_COLUMN && column < arch->root_count) ||
        (column == arch->sp_column && !holds_root))
        return SM_OK;
    return SM_FAIL(err, SM_ERR_LOST_REGISTER, 0,
                   "a root is %s %s (DWARF %u), which the callee may destroy; do not combine "
                   "register roots with a convention that saves more registers than C's, such as "
                   "preserve_most",
                   holds_root ? "in" : "addressed through",
                   sm_arch_register_name(arch, location.reg), location.reg);
}

static sm_status check_root(const sm_arch *arch, sm_location root, sm_error *err)
{
    SM_TRY(check_register(arch, root, err));
    bool in_register = root.kind == SM_LOCATION_REGISTER;
    unsigned widest = in_register ? SM_WORD : WIDEST_VECTOR;
    if (root.size != NARROW && (root.size == 0 || root.size % SM_WORD || root.size > widest))
        return SM_FAIL(err, SM_ERR_UNSUPPORTED, 0,
                       "a root of %u bytes: it must be 4, 8, or a vector of 8s up to %d bytes",
                       root.size, WIDEST_VECTOR);
    if (in_register ? root.value != 0 : root.value > INT32_MAX - WIDEST_VECTOR)
        return SM_FAIL(err, SM_ERR_UNSUPPORTED, 0, "a root has the impossible offset %" PRId64,
                       root.value);
    return SM_OK;
}

static unsigned lane_count(sm_location location)
{
    return location.size == NARROW ? 1 : location.size / SM_WORD;
}

/* A scalar stands for every lane. */
static place lane(sm_location location, unsigned index)
{
    if (lane_count(location) > 1) {
        location.value += (int64_t)index * SM_WORD;
        location.size = SM_WORD;
    }
    return pack(location);
}

static sm_status add_role(sm_root_sorter *sorter, place where, place base, unsigned role,
                          sm_error *err)
{
    return SM_APPEND(&sorter->roles, ((sm_role){where, base, role})) ? SM_OK
                                                                     : SM_OUT_OF_MEMORY(err);
}

static sm_status add_object(sm_root_sorter *sorter, sm_location object, sm_error *err)
{
    SM_TRY(check_register(sorter->arch, object, err));
    object.size = object.size ? SM_WORD : 0;
    return add_role(sorter, pack(object), 0, IS_OBJECT, err);
}

static sm_status add_pair(sm_root_sorter *sorter, sm_location base, sm_location derived,
                          sm_error *err)
{
    /* A constant or a stack object never moves, so neither does what is derived from it. */
    if (base.kind == SM_LOCATION_DIRECT)
        return add_object(sorter, base, err);
    if (!can_be_rewritten(base))
        return SM_OK;

    SM_TRY(check_root(sorter->arch, base, err));
    for (unsigned i = 0; i < lane_count(base); i++)
        SM_TRY(add_role(sorter, lane(base, i), 0, IS_BASE, err));
    if (!can_be_rewritten(derived) || memcmp(&base, &derived, sizeof base) == 0)
        return SM_OK;

    SM_TRY(check_root(sorter->arch, derived, err));
    if (base.size != derived.size && (base.size != SM_WORD || derived.size == NARROW))
        return SM_FAIL(err, SM_ERR_UNSUPPORTED, 0,
                       "a base of %u bytes is paired with a derived pointer of %u", base.size,
                       derived.size);
    for (unsigned i = 0; i < lane_count(derived); i++)
        SM_TRY(add_role(sorter, lane(derived, i), lane(base, i), IS_DERIVED, err));
    return SM_OK;
}

static int by_place(const void *left, const void *right)
{
    const sm_role *a = left;
    const sm_role *b = right;
    if (a->where != b->where)
        return SM_COMPARE(a->where, b->where);
    return a->role != b->role ? SM_COMPARE(a->role, b->role) : SM_COMPARE(a->base, b->base);
}

static int by_role(const void *left, const void *right)
{
    const sm_role *a = left;
    const sm_role *b = right;
    if (a->role != b->role)
        return SM_COMPARE(a->role, b->role);
    return a->base != b->base ? SM_COMPARE(a->base, b->base) : SM_COMPARE(a->where, b->where);
}

/* qsort is slow for a handful. */
SM_INLINE void sort_roles(sm_role *roles, size_t count, int (*compare)(const void *, const void *))
{
    if (count > 16) {
        qsort(roles, count, sizeof *roles, compare);
        return;
    }
    for (size_t i = 1; i < count; i++) {
        sm_role moving = roles[i];
        size_t at = i;
        for (; at > 0 && compare(&roles[at - 1], &moving) > 0; at--)
            roles[at] = roles[at - 1];
        roles[at] = moving;
    }
}

static sm_status refuse_overlap(sm_location root, sm_error *err)
{
    return SM_FAIL(err, SM_ERR_CONFLICT, 0, "two roots overlap at offset %" PRId64, root.value);
}

/* A place that is a base anywhere is a base, so it is updated once, by the collector. */
static sm_status keep_one_role_each(sm_root_sorter *sorter, sm_error *err)
{
    sm_role *roles = sorter->roles.items;
    sort_roles(roles, sorter->roles.count, by_place);
    size_t kept = 0;
    for (size_t i = 0; i < sorter->roles.count; i++) {
        if (kept && roles[i].where == roles[kept - 1].where)
            continue;
        if (kept && roles[i].role != IS_OBJECT) {
            sm_location last = unpack(roles[kept - 1].where);
            sm_location next = unpack(roles[i].where);
            if (last.kind == next.kind && last.reg == next.reg &&
                last.value + last.size > next.value)
                return refuse_overlap(next, err);
        }
        roles[kept++] = roles[i];
    }
    sorter->roles.count = kept;
    sort_roles(roles, kept, by_role);
    return SM_OK;
}

/* Whether one of the run's slots overlaps these bytes. */
static bool meets_run(const sm_general_run *run, int64_t offset, int64_t size)
{
    int64_t last = offset + size - 1 - run->offset;
    if (last < 0)
        return false;
    int64_t slot = (int64_t)sm_min((uint64_t)last / run->stride, run->count - 1);
    return run->offset + slot * run->stride + SM_WORD > offset;
}

static int64_t end_of(const sm_general_run *run)
{
    return run->offset + (int64_t)(run->count - 1) * run->stride + SM_WORD;
}

/* Two fields of one array's elements have the same stride, so only their first slots can tell. */
static bool are_surely_apart(const sm_general_run *a, const sm_general_run *b)
{
    return a->reg != b->reg || end_of(a) <= b->offset || end_of(b) <= a->offset ||
           (a->stride == b->stride && !meets_run(a, b->offset, SM_WORD) &&
            !meets_run(b, a->offset, SM_WORD));
}

/* A short run is spelt out, so that the kernel can take its frame. */
static sm_status add_run(sm_root_sorter *sorter, sm_run run, sm_error *err)
{
    if (!run.count)
        return add_object(
            sorter, (sm_location){SM_LOCATION_DIRECT, 0, run.first.reg, run.first.value}, err);
    SM_TRY(check_root(sorter->arch, run.first, err));
    sm_general_run whole = {(int32_t)run.first.value, run.count, run.stride, run.first.reg, 0};
    bool stays_whole = run.count > SM_MOST_PACKED_SLOTS && sorter->runs.count < MOST_WHOLE_RUNS;
    for (size_t i = 0; stays_whole && i < sorter->runs.count; i++)
        stays_whole = are_surely_apart(&whole, &sorter->runs.items[i]);
    if (stays_whole)
        return SM_APPEND(&sorter->runs, whole) ? SM_OK : SM_OUT_OF_MEMORY(err);
    for (sm_location slot = run.first; run.count--; slot.value += run.stride)
        SM_TRY(add_pair(sorter, slot, slot, err));
    return SM_OK;
}

static sm_status check_against_runs(const sm_root_sorter *sorter, sm_error *err)
{
    for (size_t i = 0; i < sorter->runs.count; i++) {
        const sm_general_run *run = &sorter->runs.items[i];
        for (size_t j = 0; j < sorter->roles.count; j++) {
            sm_location root = unpack(sorter->roles.items[j].where);
            if (root.kind == SM_LOCATION_INDIRECT && root.reg == run->reg &&
                meets_run(run, root.value, root.size))
                return refuse_overlap(root, err);
        }
    }
    return SM_OK;
}

static sm_status collect_roles(sm_root_sorter *sorter, const sm_call_site *site, sm_error *err)
{
    const sm_statepoint *parts = site->statepoint;
    sorter->roles.count = sorter->runs.count = 0;
    for (size_t i = parts->first_pair; i < parts->first_object; i += 2)
        SM_TRY(add_pair(sorter, sm_location_at(site->record, i),
                        sm_location_at(site->record, i + 1), err));
    for (size_t i = 0; i < parts->object_count; i++)
        SM_TRY(add_object(sorter, sm_location_at(site->record, parts->first_object + i), err));
    sm_run run;
    for (uint32_t i = 0; sm_record_run(site->record, parts, i, &run); i++)
        SM_TRY(add_run(sorter, run, err));
    SM_TRY(check_against_runs(sorter, err));
    return keep_one_role_each(sorter, err);
}

static void fill_layout(const sm_root_sorter *sorter, sm_general_layout *layout)
{
    const sm_role *roles = sorter->roles.items;
    uint32_t base = 0;
    *layout = (sm_general_layout){0};
    for (size_t i = 0; i < sorter->roles.count; i++) {
        sm_location location = unpack(roles[i].where);
        bool is_derived = roles[i].role == IS_DERIVED;
        while (is_derived && roles[base].where != roles[i].base)
            base++;
        layout->roots[i] =
            (sm_general_root){(int32_t)location.value, is_derived ? base : 0, location.reg,
                              (uint8_t)location.kind, (uint8_t)location.size};
        layout->base_count += roles[i].role == IS_BASE;
        layout->derived_count += is_derived;
        layout->object_count += roles[i].role == IS_OBJECT;
    }
    for (; layout->run_count < sorter->runs.count; layout->run_count++)
        ((sm_general_run *)sm_general_runs(layout))[layout->run_count] =
            sorter->runs.items[layout->run_count];
}

enum {
    NEAR_WORDS = 64,
    NEAR_BYTES = NEAR_WORDS * SM_WORD
};

/* A site's roots if all are whole words, counted from one register, in one run of NEAR_BYTES. */
typedef struct near_slots {
    uint16_t reg;
    int32_t start;
    uint64_t bases, derived; /* A bit for each word. */
    uint8_t base_of[NEAR_WORDS];
} near_slots;

/* Nearly all sites are like this, and sets of bits put their roots in order with no sorting. */
static bool collect_near_slots(const sm_arch *arch, const sm_call_site *site, near_slots *near)
{
    const sm_statepoint *parts = site->statepoint;
    const sm_record *record = site->record;
    near->bases = near->derived = near->reg = 0;
    near->start = 0;
    if (parts->object_count || sm_has_runs(parts) || record->version != 3 || record->big_endian)
        return false;
    if (!parts->pair_count)
        return true;
    const uint8_t *at =
        record->data + SM_RECORD_HEAD_SIZE + parts->first_pair * sm_location_size(3);
    sm_location first = sm_decode_location(at, 3, false);
    near->reg = first.reg;
    near->start = (int32_t)(first.value & -NEAR_BYTES);
    if (first.kind != SM_LOCATION_INDIRECT || first.size != SM_WORD ||
        near->start > INT32_MAX / 2 || check_register(arch, first, NULL) != SM_OK)
        return false;

    /* A location's first 8 bytes are its kind, size and register, and its offset follows. */
    uint64_t head = sm_load(at, 8, false), misfits = 0;
    for (size_t i = 0; i < parts->pair_count; i++, at += 2 * sm_location_size(3)) {
        const uint8_t *second = at + sm_location_size(3);
        uint32_t base = (uint32_t)sm_load(at + 8, 4, false) - (uint32_t)near->start;
        uint32_t derived = (uint32_t)sm_load(second + 8, 4, false) - (uint32_t)near->start;
        misfits |= (sm_load(at, 8, false) ^ head) | (sm_load(second, 8, false) ^ head) |
                   ((base | derived) & ~(uint32_t)(NEAR_BYTES - SM_WORD));
        base = base / SM_WORD % NEAR_WORDS;
        derived = derived / SM_WORD % NEAR_WORDS;
        near->bases |= SM_BIT(base);
        if (derived == base)
            continue;
        if (!(near->derived & SM_BIT(derived)) || base < near->base_of[derived])
            near->base_of[derived] = (uint8_t)base;
        near->derived |= SM_BIT(derived);
    }
    near->derived &= ~near->bases;
    return !misfits;
}

static sm_general_root near_root(const near_slots *near, unsigned word, uint32_t base)
{
    return (sm_general_root){near->start + (int32_t)word * SM_WORD, base, near->reg,
                             SM_LOCATION_INDIRECT, SM_WORD};
}

static void fill_layout_from_near(const near_slots *near, sm_general_layout *layout)
{
    uint32_t count = 0;
    for (uint64_t bases = near->bases; bases;)
        layout->roots[count++] = near_root(near, sm_pop_bit(&bases), 0);
    *layout = (sm_general_layout){.base_count = count};

    uint64_t bases = near->derived ? near->bases : 0;
    for (uint32_t number = 0; bases; number++) {
        unsigned base = sm_pop_bit(&bases);
        for (uint64_t derived = near->derived; derived;) {
            unsigned word = sm_pop_bit(&derived);
            if (near->base_of[word] == base)
                layout->roots[count + layout->derived_count++] = near_root(near, word, number);
        }
    }
}

static bool meets_saves(const sm_general_run *run, const sm_rule *rule)
{
    bool meets = meets_run(run, (int64_t)rule->cfa_offset + rule->ra_offset, 1);
    for (uint64_t left = rule->saved; left;)
        meets |= meets_run(run, (int64_t)rule->cfa_offset + rule->saved_at[sm_pop_bit(&left)], 1);
    return meets;
}

/* A root on top of the return address or of a saved register shows a map of some other code. */
static sm_status check_against_rule(const sm_arch *arch, const sm_rule *rule,
                                    const sm_general_layout *layout, sm_error *err)
{
    int64_t lowest_save = rule->ra_offset;
    for (uint64_t left = rule->saved; left;) {
        int32_t offset = rule->saved_at[sm_pop_bit(&left)];
        lowest_save = offset < lowest_save ? offset : lowest_save;
    }

    uint16_t cfa_register = arch->register_of[rule->cfa_column];
    bool clash = false;
    for (size_t i = 0; i < (size_t)layout->base_count + layout->derived_count; i++) {
        const sm_general_root *root = &layout->roots[i];
        if (root->reg == cfa_register &&
            (root->kind == SM_LOCATION_REGISTER ||
             (int64_t)root->offset - rule->cfa_offset + root->size > lowest_save))
            clash |= root->kind == SM_LOCATION_REGISTER ||
                     meets_saves(&(sm_general_run){root->offset, 1, SM_WORD, root->reg, 0}, rule);
    }
    for (size_t i = 0; i < layout->run_count; i++) {
        const sm_general_run *run = sm_general_runs(layout) + i;
        clash |= run->reg == cfa_register && meets_saves(run, rule);
    }
    if (clash)
        return SM_FAIL(err, SM_ERR_CONFLICT, 0,
                       "a root lies where the unwind data has the return address or a saved "
                       "register, so the map does not describe this code");
    return SM_OK;
}

sm_status sm_sort_roots(sm_root_sorter *sorter, const sm_call_site *site,
                        sm_general_layout **layout, sm_error *err)
{
    near_slots near;
    bool is_near = collect_near_slots(sorter->arch, site, &near);
    if (!is_near)
        SM_TRY(collect_roles(sorter, site, err));
    size_t most_roots = is_near ? NEAR_WORDS : sorter->roles.count;
    size_t bytes = sizeof **layout + most_roots * sizeof(sm_general_root) +
                   sorter->runs.count * sizeof(sm_general_run);
    if (!SM_RESERVE(&sorter->storage, bytes / sizeof *sorter->storage.items))
        return SM_OUT_OF_MEMORY(err);
    *layout = (sm_general_layout *)sorter->storage.items;
    if (is_near)
        fill_layout_from_near(&near, *layout);
    else
        fill_layout(sorter, *layout);
    return check_against_rule(sorter->arch, site->rule, *layout, err);
}

void sm_root_sorter_fini(sm_root_sorter *sorter)
{
    free(sorter->roles.items);
    free(sorter->runs.items);
    free(sorter->storage.items);
}

bool sm_has_narrow_root(const sm_general_layout *layout)
{
    bool found = false;
    for (size_t i = 0; i < layout->base_count; i++)
        found |= layout->roots[i].size == NARROW;
    return found;
}

bool sm_has_stack_object(const sm_general_layout *layout)
{
    const sm_general_root *objects = layout->roots + layout->base_count + layout->derived_count;
    bool found = false;
    for (size_t i = 0; i < layout->object_count; i++)
        found |= objects[i].size != 0;
    return found;
}
