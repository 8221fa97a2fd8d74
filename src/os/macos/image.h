/* What a loaded Mach-O image's own header says. */
#ifndef SM_OS_MACOS_IMAGE_H
#define SM_OS_MACOS_IMAGE_H

#include "os/listed_images.h"

#include <mach-o/loader.h>
#include <mach-o/nlist.h>

typedef struct sm_mach_o_image {
    uint64_t slide;
    uint64_t text_size; /* Of the segment that starts with the header. */
    uint64_t code_start, code_end;
    sm_bytes map, managed, globals, unwind_info, eh_frame, function_starts, uuid, symbols;
    const char *symbol_texts;
} sm_mach_o_image;

sm_mach_o_image sm_read_loaded_header(uint64_t base);

/* system_frames.c. It adds those that are in this object. */
void sm_find_system_frames(sm_loaded_object *object);

#endif
