/*
 * libstackmap-inspect: stack maps in object files. Link with `pkg-config stackmap-inspect`.
 * An sm_object never changes once open, so any number of threads may read it.
 */
#ifndef STACKMAP_INSPECT_H
#define STACKMAP_INSPECT_H

#include <stackmap/format.h>

SM_BEGIN_DECLS

typedef struct sm_object sm_object;

/** One stack map section, as it is stored. */
typedef struct sm_map_section {
    const char *name;
    const void *data;
    size_t size;
    uint64_t address;
} sm_map_section;

/** The strings are those that LLVM's tools print. Later releases may add members at the end. */
typedef struct sm_object_info {
    const char *format;    /**< Such as "elf64-x86-64". */
    const char *arch;      /**< Such as "x86_64". */
    const char *load_name; /**< A shared object's own name, or NULL. It may hold any bytes. */
    unsigned address_bits;
    sm_byte_order order;
    const sm_map_section *maps;
    size_t map_count;
} sm_object_info;

/** Read an ELF file's headers. The bytes must outlive the object. `*out` is NULL on failure. */
SM_API sm_status sm_object_open(const void *bytes, size_t size, sm_object **out, sm_error *err);

/** NULL is allowed. */
SM_API void sm_object_close(sm_object *object);

/** Valid until the object is closed. */
SM_API const sm_object_info *sm_object_get_info(const sm_object *object);

SM_END_DECLS

#endif
