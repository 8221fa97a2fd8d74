/* --stats */
#include "tools/cli.h"
#include "tools/json.h"
#include "tools/locations.h"
#include "tools/views.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define LARGEST_FRAMES 5
#define SINGLE_BINS 8 /* Past these, each bin reaches to the next power of two. */
#define BINS 32
#define BAR_WIDTH 40

/* X(JSON key, text) */
/* clang-format off */
#define COUNTS(X)                                                                                  \
    X(blobs, "blobs") X(functions, "functions") X(records, "records")                              \
    X(statepoints, "statepoints") X(roots, "roots") X(derived, "derived pointers")                 \
    X(deopt_values, "deopt values") X(constants, "pooled constants")                 \
    X(discarded, "discarded functions")
#define FEATURES(X)                                                                                \
    X(derived, "derived pointers") X(register_roots, "register roots")                             \
    X(vector_roots, "vector roots") X(narrow_roots, "narrow roots")                                \
    X(stack_objects, "stack objects") X(deopt_values, "deopt values")                              \
    X(custom_ids, "custom IDs, by shape") X(dynamic_frames, "dynamic frames")                      \
    X(other_conventions, "non-C conventions") X(gc_transitions, "GC transitions")                  \
    X(old_versions, "version 1 or 2")
/* clang-format on */
#define MEMBER(key, text) size_t key;

typedef struct features {
    FEATURES(MEMBER)
} features;

typedef struct stats {
    COUNTS(MEMBER)
    features used; /* By how many statepoints. */
    size_t histogram[BINS];
    sm_function largest[LARGEST_FRAMES];
    size_t largest_count;
    size_t section_bytes;
    size_t table_bytes; /* 0 if there is no table, for the reason in `no_table`. */
    sm_error no_table;
} stats;

static size_t bin_end(size_t bin)
{
    return bin <= SINGLE_BINS ? bin : (size_t)SINGLE_BINS << (bin - SINGLE_BINS);
}

static size_t bin_start(size_t bin)
{
    return bin ? bin_end(bin - 1) + 1 : 0;
}

static void count_statepoint(const subject *shown, const site *at, stats *all)
{
    size_t word = shown->info->address_bits / 8;
    size_t places[3];
    for (role_kind kind = ROLE_ROOT; kind <= ROLE_OBJECT; kind++)
        places[kind] = count_places(shown, at, kind);
    bool in_register = false, is_vector = false, is_narrow = false;
    const role *roles;
    for (size_t i = 0, count = site_roles(at, &roles); i < count; i++) {
        size_t size = roles[i].where.size;
        in_register |= roles[i].where.kind == SM_LOCATION_REGISTER;
        is_vector |= size > 8;
        is_narrow |= size < word;
    }
    size_t bin = 0;
    while (bin_end(bin) < places[ROLE_ROOT])
        bin++;
    all->histogram[bin]++;
    all->statepoints++;
    all->roots += places[ROLE_ROOT];
    all->derived += places[ROLE_DERIVED];
    all->deopt_values += at->statepoint->deopt_count;

    features *used = &all->used;
    used->derived += places[ROLE_DERIVED] > 0;
    used->register_roots += in_register;
    used->vector_roots += is_vector;
    used->narrow_roots += is_narrow;
    used->stack_objects += places[ROLE_OBJECT] > 0;
    used->deopt_values += at->statepoint->deopt_count > 0;
    used->custom_ids += !has_known_id(at->record);
    used->dynamic_frames += at->function && at->function->stack_size == SM_DYNAMIC_STACK_SIZE;
    used->other_conventions += at->statepoint->calling_convention != 0;
    used->gc_transitions += at->statepoint->flags & 1;
    used->old_versions += at->blob->version < 3;
}

static void rank_frame(stats *all, sm_function function)
{
    size_t at = all->largest_count;
    while (at && all->largest[at - 1].stack_size < function.stack_size)
        at--;
    if (at == LARGEST_FRAMES || function.stack_size == SM_DYNAMIC_STACK_SIZE)
        return;
    all->largest_count += all->largest_count < LARGEST_FRAMES;
    memmove(&all->largest[at + 1], &all->largest[at],
            (all->largest_count - 1 - at) * sizeof function);
    all->largest[at] = function;
}

static void count_blob(subject *shown, const sm_map_section *section, const sm_blob *blob,
                       void *data)
{
    (void)shown, (void)section;
    stats *all = data;
    all->blobs++;
    all->functions += blob->function_count;
    all->constants += blob->constant_count;
}

static void count_site(subject *shown, const site *at, void *data)
{
    stats *all = data;
    all->records++;
    if (at->starts_function && at->function)
        rank_frame(all, *at->function);
    if (at->statepoint)
        count_statepoint(shown, at, all);
}

static void put_histogram(const stats *all)
{
    size_t tallest = 0, bins = 0;
    for (size_t bin = 0; bin < BINS; bin++) {
        tallest = all->histogram[bin] > tallest ? all->histogram[bin] : tallest;
        bins = all->histogram[bin] ? bin + 1 : bins;
    }
    if (tallest)
        puts("\nRoots per statepoint");
    for (size_t bin = 0; tallest && bin < bins; bin++) {
        int used = printf("  %zu", bin_start(bin));
        if (bin > SINGLE_BINS)
            used += printf(" to %zu", bin_end(bin));
        printf("%*zu%s", 34 - used, all->histogram[bin], all->histogram[bin] ? " " : "");
        for (size_t i = 0; i * tallest < all->histogram[bin] * BAR_WIDTH; i++)
            putchar('#');
        putchar('\n');
    }
}

static void put_size(const char *what, size_t bytes, size_t statepoints)
{
    printf("  %-22s%10zu", what, bytes);
    if (statepoints)
        printf(", %.1f a statepoint", (double)bytes / (double)statepoints);
    putchar('\n');
}

static void put_stats(subject *shown, const stats *all)
{
    put_heading(shown);
#define PUT_COUNT(key, text) printf("  %-22s%10zu\n", text, all->key);
    COUNTS(PUT_COUNT)
    if (memcmp(&all->used, &(features){0}, sizeof all->used) != 0)
        puts("\nStatepoints with");
#define PUT_FEATURE(key, text) \
    if (all->used.key)         \
        printf("  %-22s%10zu\n", text, all->used.key);
    FEATURES(PUT_FEATURE)
    put_histogram(all);

    if (all->largest_count)
        puts("\nLargest frames, in bytes");
    for (size_t i = 0; i < all->largest_count; i++) {
        label function = label_function(shown, &all->largest[i]);
        printf("  %32" PRIu64 " ", all->largest[i].stack_size);
        put_name(function.name, stdout);
        putchar('\n');
        free(function.name);
    }
    puts("\nBytes");
    put_size(shown->info->prebuilt_index_size ? "prebuilt index" : "section", all->section_bytes,
             all->statepoints);
    if (all->table_bytes)
        put_size("table, as an index", all->table_bytes, all->statepoints);
    else
        printf("  no table: %s\n", all->no_table.message);
    putchar('\n');
}

static void json_stats(subject *shown, const stats *all)
{
#define JSON_COUNT(key, text) json_number(#key, (int64_t)all->key);
#define JSON_FEATURE(key, text) json_number(#key, (int64_t)all->used.key);
    json_object("counts");
    COUNTS(JSON_COUNT)
    json_close();
    json_object("features");
    FEATURES(JSON_FEATURE)
    json_close();

    json_array("roots_histogram");
    for (size_t bin = 0; bin < BINS; bin++) {
        if (!all->histogram[bin])
            continue;
        json_object(NULL);
        json_number("from", (int64_t)bin_start(bin));
        json_number("to", (int64_t)bin_end(bin));
        json_number("statepoints", (int64_t)all->histogram[bin]);
        json_close();
    }
    json_close();
    json_array("largest_frames");
    for (size_t i = 0; i < all->largest_count; i++)
        json_function_entry(shown, &all->largest[i]);
    json_close();
    json_number("section_bytes", (int64_t)all->section_bytes);
    json_bool("prebuilt_index", shown->info->prebuilt_index_size);
    if (all->table_bytes)
        json_number("table_bytes", (int64_t)all->table_bytes);
    else
        json_text("table_bytes", NULL);
}

void show_stats(subject *shown)
{
    stats all = {0};
    all.discarded = each_site(shown, count_site, &all);
    if (shown->failed)
        return;
    each_blob(shown, false, count_blob, &all);
    all.functions -= all.discarded;
    for (size_t i = 0; i < shown->info->map_count; i++)
        all.section_bytes += shown->info->maps[i].size;
    if (shown->info->prebuilt_index_size)
        all.section_bytes = shown->info->prebuilt_index_size;
    sm_index_stats index = {.size = sizeof index};
    if (sm_object_measure(shown->object, &index, &all.no_table) == SM_OK)
        all.table_bytes = index.bytes;
    (shown->asked->json ? json_stats : put_stats)(shown, &all);
}
