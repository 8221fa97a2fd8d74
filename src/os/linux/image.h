/* A loaded object as it lies in memory. Valid only inside dl_iterate_phdr's callback. */
#ifndef SM_OS_LINUX_IMAGE_H
#define SM_OS_LINUX_IMAGE_H

#include "object/room.h"
#include "os/linux/mapped_paths.h"
#include "unwind/unwind.h"

#include <link.h>

typedef struct sm_image {
    const struct dl_phdr_info *info;
    bool is_program;
    uint64_t code_start, code_end; /* Around all executable segments. Empty if there is none. */
    const Elf64_Ehdr *header;      /* NULL if no segment maps it. */
    sm_bytes build_id;
    const Elf64_Phdr *build_id_segment;
    sm_room room;
    sm_span managed;
    bool has_globals;
    sm_unwind_bytes eh_frame_hdr;
    const Elf64_Dyn *dynamic;
    size_t last_relocation;
    sm_mapped_paths *paths; /* Shared by all the objects of one pass. */
} sm_image;

void sm_image_init(sm_image *image, const struct dl_phdr_info *info, bool is_program);

/* How many bytes from `address` on lie in one readable segment. */
size_t sm_image_bytes_at(const sm_image *image, uint64_t address);

/* The value of a dynamic tag, or 0. */
uint64_t sm_image_tag(const sm_image *image, int64_t tag);

/* The .eh_frame that the header's table searches, to the end of its segment; or nothing. */
sm_unwind_bytes sm_image_eh_frame(const sm_image *image);

/* Its dynamic relocations, other than the PLT's. */
const Elf64_Rela *sm_image_relocations(const sm_image *image, size_t *count);

/*
 * The object's own definition of the symbol by which the word at `field` was relocated, or 0.
 * `*hint` starts at 0, and makes a run of rising fields cheap.
 */
uint64_t sm_image_own_definition(const sm_image *image, uint64_t field, size_t *hint);

#endif
