#include "os/listed_images.h"

static sm_image *_Atomic first_image;

sm_image *sm_image_at(uint64_t base, void *(*allocate)(size_t size))
{
    sm_image *_Atomic *link = &first_image;
    while (*link && (*link)->base != base)
        link = &(*link)->next;
    sm_image *made = *link ? NULL : allocate(sizeof *made);
    if (made) {
        made->base = base;
        *link = made;
    }
    return *link;
}

void sm_visit_listed_images(sm_object_visitor *visitor, sm_loader_counts counts,
                            void (*describe)(sm_loaded_object *object))
{
    if (!visitor->start(visitor, counts))
        return;
    for (sm_image *image = first_image; image; image = image->next) {
        sm_loaded_object object = {.name = image->name ? image->name : "",
                                   .bias = image->base,
                                   .is_code_readable = true,
                                   .is_ready = true,
                                   .lends_maps = true,
                                   .image = image};
        /* The library's own image lasts as long as any index. */
        if ((uintptr_t)sm_visit_listed_images - image->base >= image->size)
            object.fingerprint = (sm_fingerprint){
                (uintptr_t)image, image->serial, {(uintptr_t)&image->serial, image->serial}};
        if (image->serial)
            describe(&object);
        if (object.code_start < object.code_end)
            visitor->visit(visitor, &object);
    }
}

uint64_t sm_loaded_identity(const sm_loaded_object *object, const sm_bytes *maps, size_t map_count)
{
    (void)maps, (void)map_count;
    return object->image->serial;
}

bool sm_find_mapping(uint64_t address, sm_span *found)
{
    for (const sm_image *image = first_image; image; image = image->next) {
        *found = (sm_span){image->base, image->serial ? image->size : 0};
        if (sm_span_has(*found, address))
            return true;
    }
    return false;
}

/* A fingerprint is an image's record, and the serial number that it had. */
bool sm_is_still_loaded(sm_fingerprint fingerprint, uint64_t address)
{
    (void)address;
    return !fingerprint.place ||
           ((const sm_image *)sm_pointer(fingerprint.place))->serial == fingerprint.value;
}
