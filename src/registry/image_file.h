/* Only section headers say where a map is, and they are not loaded. This reads them from disk. */
#ifndef SM_REGISTRY_IMAGE_FILE_H
#define SM_REGISTRY_IMAGE_FILE_H

#include "registry/image.h"
#include "registry/module.h"

/*
 * Fills the module's `map_sections`, and `*eh_frame`, with places in memory.
 * Fails with SM_ERR_UNCHECKED unless it finds the very file that was loaded.
 */
sm_status sm_image_read_sections(const sm_image *image, sm_module *module,
                                 sm_unwind_bytes *eh_frame, sm_error *err);

#endif
