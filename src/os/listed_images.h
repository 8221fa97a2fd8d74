/*
 * The library's own list of loaded images, for a system whose loader sends notices. So a sync needs
 * none of the loader's locks, which a constructor that waits for the index would hold. It answers
 * those calls of os/loader.h that a scan makes.
 */
#ifndef SM_OS_LISTED_IMAGES_H
#define SM_OS_LISTED_IMAGES_H

#include "os/loader.h"

/* There is one for each base address that has ever had an image, and it is never freed. */
typedef struct sm_image {
    struct sm_image *_Atomic next;
    uint64_t base;
    _Atomic uint64_t size;
    _Atomic uint64_t serial; /* New for each load; 0 while nothing is loaded here. */
    char *name;              /* Needs the lock. */
} sm_image;

/* These two need the system's lock on the list. */

/* Adds one if there is none, from zeroes that `allocate` gives. NULL when out of memory. */
sm_image *sm_image_at(uint64_t base, void *(*allocate)(size_t size));

/* `describe` is given an object with all that the list knows. */
void sm_visit_listed_images(sm_object_visitor *visitor, sm_loader_counts counts,
                            void (*describe)(sm_loaded_object *object));

#endif
