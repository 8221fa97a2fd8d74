/* Merged profiles, and which file each of their modules is. */
#include "base/hex.h"
#include "inspect/file_module.h"
#include "inspect/profile_reader.h"

#include <pthread.h>
#include <search.h>
#include <zlib.h>

/* A merge takes time in proportion to the new file, so the list is sorted only when it is read. */
struct sm_profile {
    void *tree; /* Of the modules, by key. Each key is there once. */
    SM_VECTOR(sm_profile_module *) modules;
    pthread_mutex_t sorting;
    bool is_sorted;
};

sm_status sm_profile_create(sm_profile **out, sm_error *err)
{
    if (!(*out = malloc(sizeof **out)))
        return SM_OUT_OF_MEMORY(err);
    **out = (sm_profile){.sorting = PTHREAD_MUTEX_INITIALIZER};
    return SM_OK;
}

static void free_modules(sm_profile_modules *modules)
{
    for (size_t i = 0; i < modules->count; i++)
        sm_profile_module_fini(&modules->items[i]);
    free(modules->items);
}

static void destroy_module(void *module)
{
    sm_profile_module_fini(module);
    free(module);
}

void sm_profile_destroy(sm_profile *profile)
{
    if (!profile)
        return;
    tdestroy(profile->tree, destroy_module);
    free(profile->modules.items);
    free(profile);
}

static int by_key(const void *a, const void *b)
{
    return sm_compare_profile_keys(a, b);
}

static int by_key_of_pointer(const void *a, const void *b)
{
    return by_key(*(sm_profile_module *const *)a, *(sm_profile_module *const *)b);
}

static void add_counts(sm_profile_module *sum, sm_profile_count *counts, size_t total)
{
    sm_sort(counts, total, sizeof *counts, sm_compare_profile_counts);
    for (size_t i = 0; i < total; i++) {
        sm_profile_count *last = sum->safepoint_count ? &counts[sum->safepoint_count - 1] : NULL;
        if (!last || last->address != counts[i].address)
            counts[sum->safepoint_count++] = counts[i];
        else if (__builtin_add_overflow(last->frames, counts[i].frames, &last->frames))
            last->frames = UINT64_MAX;
    }
}

/*
 * Appends the sum of modules that have one key, and of `old`, which may be NULL. It has the first
 * of their names, so that the order of the files does not matter.
 */
static bool append_sum(sm_profile_modules *sums, const sm_profile_module *old,
                       const sm_profile_module *parts, size_t part_count)
{
    size_t total = old ? old->safepoint_count : 0, at = total;
    const char *name = old ? old->name : parts->name;
    for (size_t i = 0; i < part_count; i++) {
        total += parts[i].safepoint_count;
        name = strcmp(parts[i].name, name) < 0 ? parts[i].name : name;
    }
    if (!SM_RESERVE(sums, 1))
        return false;
    uint8_t *key = malloc(parts->key_size);
    sm_profile_count *counts = calloc(total + 1, sizeof *counts);
    sm_profile_module *sum = &sums->items[sums->count++];
    *sum = (sm_profile_module){strdup(name), key, parts->key_size, parts->key_kind, counts, 0};
    if (!sum->name || !key || !counts)
        return false;

    memcpy(key, parts->key, parts->key_size);
    if (old)
        memcpy(counts, old->safepoints, at * sizeof *counts);
    for (size_t i = 0; i < part_count; at += parts[i++].safepoint_count)
        memcpy(counts + at, parts[i].safepoints, parts[i].safepoint_count * sizeof *counts);
    add_counts(sum, counts, total);
    return true;
}

static sm_profile_module *find_module(const sm_profile *profile, const sm_profile_module *wanted)
{
    sm_profile_module *const *found = tfind(wanted, &profile->tree, by_key);
    return found ? *found : NULL;
}

static bool add_up(const sm_profile *profile, sm_profile_modules *read, sm_profile_modules *sums)
{
    SM_SORT(read, by_key);
    for (size_t first = 0, next = 0; first < read->count; first = next) {
        const sm_profile_module *parts = &read->items[first];
        while (next < read->count && !by_key(parts, &read->items[next]))
            next++;
        if (!append_sum(sums, find_module(profile, parts), parts, next - first))
            return false;
    }
    return true;
}

/* Gives each new key a place in the profile, which borrows the sum's memory. All or none. */
static bool make_places(sm_profile *profile, const sm_profile_modules *sums)
{
    size_t before = profile->modules.count;
    bool fits = SM_RESERVE(&profile->modules, sums->count);
    for (size_t i = 0; fits && i < sums->count; i++) {
        if (find_module(profile, &sums->items[i]))
            continue;
        sm_profile_module *place = malloc(sizeof *place);
        fits =
            place && tsearch(memcpy(place, &sums->items[i], sizeof *place), &profile->tree, by_key);
        if (fits)
            profile->modules.items[profile->modules.count++] = place;
        else
            free(place);
    }
    while (!fits && profile->modules.count > before) {
        sm_profile_module *place = profile->modules.items[--profile->modules.count];
        tdelete(place, &profile->tree, by_key);
        free(place);
    }
    return fits;
}

sm_status sm_profile_merge(sm_profile *profile, const void *bytes, size_t size, sm_error *err)
{
    sm_profile_modules read = {0}, sums = {0};
    sm_status status = sm_read_profile((sm_bytes){bytes, size}, &read, err);
    if (status == SM_OK && !(add_up(profile, &read, &sums) && make_places(profile, &sums)))
        status = SM_OUT_OF_MEMORY(err);
    for (; status == SM_OK && sums.count; profile->is_sorted = false) {
        const sm_profile_module *sum = &sums.items[--sums.count];
        sm_profile_module *place = find_module(profile, sum);
        if (place->key != sum->key)
            sm_profile_module_fini(place);
        *place = *sum;
    }
    free_modules(&read);
    free_modules(&sums);
    return status;
}

const sm_profile_module *sm_profile_get_module(const sm_profile *profile, size_t index)
{
    sm_profile *shared = (sm_profile *)profile;
    pthread_mutex_lock(&shared->sorting);
    if (!shared->is_sorted)
        SM_SORT(&shared->modules, by_key_of_pointer);
    shared->is_sorted = true;
    pthread_mutex_unlock(&shared->sorting);
    return index < profile->modules.count ? profile->modules.items[index] : NULL;
}

static bool deflate_section(sm_bytes plain, sm_bytes *packed)
{
    uLongf size = compressBound(plain.size);
    uint8_t *bytes = malloc(size);
    bool is_done = bytes && compress(bytes, &size, plain.data, plain.size) == Z_OK;
    *packed = (sm_bytes){bytes, size};
    return is_done;
}

sm_status sm_profile_write(const sm_profile *profile, const char *path, sm_error *err)
{
    sm_profile_writer writer = {0};
    for (size_t i = 0; i < profile->modules.count; i++)
        sm_profile_writer_add(&writer, sm_profile_get_module(profile, i));
    sm_status status = sm_profile_writer_save(&writer, deflate_section, path, err);
    sm_profile_writer_fini(&writer);
    return status;
}

static sm_status hash_object(const sm_object *object, uint8_t hash[SM_MAP_HASH_SIZE], sm_error *err)
{
    if (sm_object_prebuilt(object)) {
        sm_store(hash, SM_MAP_HASH_SIZE, false, sm_object_prebuilt(object)->body_checksum);
        return SM_OK;
    }
    sm_file_module file;
    sm_status status = sm_file_module_init(&file, object, 0, err);
    sm_function_list listed = {0};
    if (status == SM_OK)
        status = sm_list_functions(&listed, &file.source, err);
    sm_hash_map(&listed, 0, hash);
    sm_function_list_fini(&listed);
    sm_file_module_fini(&file);
    return status;
}

static const char *kind_of(const sm_profile_module *module)
{
    return module->key_kind == SM_PROFILE_KEY_BUILD_ID ? "build ID" : "map hash";
}

static sm_status refuse(const sm_profile *profile, const sm_profile_module *wanted, sm_error *err)
{
    sm_hex ours = sm_hex_of((sm_bytes){wanted->key, wanted->key_size});
    for (size_t i = 0; wanted->name && i < profile->modules.count; i++) {
        const sm_profile_module *other = sm_profile_get_module(profile, i);
        if (strcmp(basename(other->name), basename(wanted->name)) == 0)
            return SM_FAIL(err, SM_ERR_CONFLICT, 0,
                           "it was rebuilt, or is another file of that name: it has the %s %s, and "
                           "the profile has the %s %s; "
                           "profile it again",
                           kind_of(wanted), ours.text, kind_of(other),
                           sm_hex_of((sm_bytes){other->key, other->key_size}).text);
    }
    return SM_FAIL(err, SM_ERR_CONFLICT, 0,
                   "the profile has nothing with its %s, %s; it was rebuilt, or no run loaded and "
                   "synced it",
                   kind_of(wanted), ours.text);
}

sm_status sm_profile_find(const sm_profile *profile, const sm_object *object, const char *path,
                          const sm_profile_module **out, sm_error *err)
{
    *out = NULL;
    if (object->info.is_relocatable || object->info.kind != SM_OBJECT_ELF ||
        !sm_object_arch(object))
        return SM_FAIL(err, SM_ERR_UNSUPPORTED, 0,
                       "coverage needs the linked ELF program or library that ran");
    if (!object->maps.count)
        return SM_FAIL(err, SM_ERR_NO_MAP, 0, "it has no stack map, and so nothing to cover");

    uint8_t hash[SM_MAP_HASH_SIZE];
    sm_profile_module wanted = {
        path, object->info.build_id, object->info.build_id_size, SM_PROFILE_KEY_BUILD_ID, NULL, 0};
    if (!wanted.key_size) {
        SM_TRY(hash_object(object, hash, err));
        wanted = (sm_profile_module){path, hash, sizeof hash, SM_PROFILE_KEY_MAP_HASH, NULL, 0};
    }
    *out = find_module(profile, &wanted);
    return *out ? SM_OK : refuse(profile, &wanted, err);
}
