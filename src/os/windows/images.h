/*
 * The library's own list of loaded images, which the loader's notices keep true. So a sync needs
 * none of the loader's locks, which a DllMain that waits for the index would hold.
 */
#ifndef SM_OS_WINDOWS_IMAGES_H
#define SM_OS_WINDOWS_IMAGES_H

#include "os/loader.h"

/* There is one for each base address that has ever had an image, and it is never freed. */
typedef struct sm_image {
    struct sm_image *_Atomic next;
    uint64_t base;
    _Atomic uint64_t size;
    _Atomic uint64_t serial; /* New for each load; 0 while nothing is loaded here. */
    char *name;              /* Needs the lock. */
} sm_image;

/* Takes the lock, which holds up any image's unloading. Returns the first of the list. */
sm_image *sm_images_hold(sm_loader_counts *counts);
void sm_images_release(void);

#endif
