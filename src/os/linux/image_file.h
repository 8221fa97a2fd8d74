/* Section headers, which say where a map is, and symbols are not loaded. This reads them from disk.
 */
#ifndef SM_OS_LINUX_IMAGE_FILE_H
#define SM_OS_LINUX_IMAGE_FILE_H

#include "os/linux/image.h"
#include "os/loader.h"

/* Fills the maps, and the unwind data if the program headers did not give it. */
sm_status sm_image_read_sections(const sm_image *image, const char *given_name,
                                 sm_loaded_sections *sections, sm_error *err);

sm_status sm_image_read_symbols(const sm_image *image, const char *given_name,
                                sm_loaded_symbols *symbols);

#endif
