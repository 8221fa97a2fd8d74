/* An object file's stack map sections, whatever its format. */
#ifndef SM_OBJECT_OBJECT_H
#define SM_OBJECT_OBJECT_H

#include "base/reader.h"
#include "base/vector.h"
#include "object/identify.h"

#include <stackmap/inspect.h>

struct sm_object {
    sm_object_info info;
    sm_bytes file;
    SM_VECTOR(sm_map_section) maps;
    uint64_t map_bytes;
};

/* A CPU as a format numbers it, with LLVM's names. Machine 0 stands for any other. */
typedef struct sm_target_name {
    uint32_t machine;
    uint8_t bits;
    bool big_endian;
    const char *format, *arch;
} sm_target_name;

void sm_object_set_target(sm_object *object, const sm_target_name *names, uint32_t machine,
                          unsigned bits, bool big_endian);

sm_status sm_object_add_map(sm_object *object, const char *name, uint64_t offset, uint64_t size,
                            uint64_t address, sm_error *err);

/* A file for each format. */
sm_status sm_read_elf(sm_object *object, sm_error *err);
sm_status sm_read_mach_o(sm_object *object, sm_error *err);
sm_status sm_read_coff(sm_object *object, sm_file_type type, sm_error *err);

#endif
