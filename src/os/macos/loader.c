/* Loaded images on macOS. Their own headers say where everything is, so no file is opened. */
#include "arch/native.h"
#include "os/macos/image.h"

#include <dlfcn.h>
#include <mach-o/dyld.h>
#include <pthread.h>

const sm_unwind_format *const sm_added_unwind_format = &sm_eh_frame_format;

/* No fork can strand it: that first takes each index's lock and dyld's, which its holders have. */
static pthread_mutex_t list_mutex = PTHREAD_MUTEX_INITIALIZER;
static sm_loader_counts image_counts;

static void *allocate(size_t size)
{
    return calloc(1, size);
}

/* Without memory the image stays unknown, and a scan refuses its frames. */
static void note_load(const struct mach_header *header, intptr_t slide)
{
    (void)slide;
    Dl_info info;
    char *name = dladdr(header, &info) && info.dli_fname ? strdup(info.dli_fname) : NULL;
    pthread_mutex_lock(&list_mutex);
    sm_image *image = sm_image_at((uintptr_t)header, allocate);
    if (image && name && !image->serial) {
        free(image->name);
        image->name = name;
        image->size = sm_read_loaded_header(image->base).text_size;
        image->serial = ++image_counts.loads;
    } else {
        free(name);
    }
    pthread_mutex_unlock(&list_mutex);
}

static void note_unload(const struct mach_header *header, intptr_t slide)
{
    (void)slide;
    pthread_mutex_lock(&list_mutex);
    sm_image *image = sm_image_at((uintptr_t)header, allocate);
    if (image)
        image->serial = 0;
    image_counts.unloads++;
    pthread_mutex_unlock(&list_mutex);
}

/*
 * The second call reports the images that are there already. From here on dyld never unloads this
 * library's own image, so no mark can outlive its code.
 */
static void watch_images(void)
{
    _dyld_register_func_for_remove_image(note_unload);
    _dyld_register_func_for_add_image(note_load);
}

/* Mach-O has no priorities between objects, so a program's own constructor may sync first. */
static void start_watching(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_images);
}

/* dyld sends no notice of itself, but it is what calls a constructor. */
static __attribute__((constructor, noinline)) void find_dyld(void)
{
    start_watching();
    Dl_info info;
    if (dladdr(__builtin_return_address(0), &info))
        note_load(info.dli_fbase, 0);
}

static void describe(sm_loaded_object *object)
{
    sm_mach_o_image image = sm_read_loaded_header(object->image->base);
    object->bias = image.slide;
    object->code_start = image.code_start;
    object->code_end = image.code_end;
    object->build_id = image.uuid;
    object->managed = (sm_span){(uintptr_t)image.managed.data, image.managed.size};
    sm_find_system_frames(object);
}

void sm_visit_loaded_objects(sm_object_visitor *visitor)
{
    start_watching();
    pthread_mutex_lock(&list_mutex);
    sm_visit_listed_images(visitor, image_counts, describe);
    pthread_mutex_unlock(&list_mutex);
}

sm_status sm_find_loaded_sections(const sm_loaded_object *object, bool may_open_files,
                                  sm_loaded_sections *sections, sm_error *err)
{
    uint64_t base = object->image->base;
    sm_mach_o_image image = sm_read_loaded_header(base);
    sections->globals = image.globals;
    sections->unwind = (sm_unwind_data){
        &sm_compact_format,
        .section = {image.eh_frame.data, image.eh_frame.size, (uintptr_t)image.eh_frame.data},
        .compact = {SM_NATIVE_ARCH, image.unwind_info, .base = base}};
    if (!image.map.size && !image.managed.size)
        return SM_OK;
    if (!image.function_starts.size)
        return SM_FAIL(err, SM_ERR_UNSUPPORTED, 0, SM_NO_FUNCTION_STARTS);
    sections->unwind.compact.function_starts = image.function_starts;
    /* A runtime that forbids files adds its maps itself, on every system alike. */
    return !may_open_files || !image.map.size || SM_APPEND(&sections->maps, image.map)
               ? SM_OK
               : SM_OUT_OF_MEMORY(err);
}

static sm_status list_symbols(sm_bytes table, const char *texts, uint64_t slide, bool are_exported,
                              sm_loaded_symbols *symbols)
{
    for (const struct nlist_64 *each = (const void *)table.data;
         (const uint8_t *)each < table.data + table.size; each++) {
        const char *text = texts + each->n_un.n_strx;
        sm_function_name name = {each->n_value + slide, text + 1};
        if ((each->n_type & (N_STAB | N_TYPE)) == N_SECT && text[0] == '_' &&
            (each->n_type & N_EXT) == are_exported && !SM_APPEND(&symbols->functions, name))
            return SM_ERR_MEMORY;
    }
    return SM_OK;
}

sm_status sm_find_loaded_symbols(const sm_loaded_object *object, sm_loaded_symbols *symbols)
{
    sm_mach_o_image image = sm_read_loaded_header(object->image->base);
    SM_TRY(list_symbols(image.symbols, image.symbol_texts, image.slide, true, symbols));
    return list_symbols(image.symbols, image.symbol_texts, image.slide, false, symbols);
}

/* The pass gives each record a local symbol. One from llc may be bound to another image's copy. */
uint64_t sm_loaded_own_definition(const sm_loaded_object *object, const uint8_t *field)
{
    (void)object, (void)field;
    return 0;
}
