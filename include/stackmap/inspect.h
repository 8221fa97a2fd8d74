/*
 * libstackmap-inspect: stack maps in object files. Link with `pkg-config stackmap-inspect`.
 *
 * Handles point into the caller's bytes, which must outlive them. They never change once open, so
 * any number of threads may read them. `*out` is NULL after a failure, and NULL may be closed.
 */
#ifndef STACKMAP_INSPECT_H
#define STACKMAP_INSPECT_H

#include <stackmap/format.h>

SM_BEGIN_DECLS

typedef struct sm_file sm_file;
typedef struct sm_object sm_object;

/** The bytes of one object in a file. */
typedef struct sm_member {
    const char *name; /**< In an archive; otherwise NULL. It may hold any bytes. */
    const void *data;
    size_t size;
} sm_member;

/**
 * List the objects of an ar archive or a fat Mach-O file, which may hold archives. Any other file
 * is its own single member. Archive members of no known kind are left out.
 */
SM_API sm_status sm_file_open(const void *bytes, size_t size, sm_file **out, sm_error *err);
SM_API void sm_file_close(sm_file *file);

/** Valid until the file is closed. */
SM_API const sm_member *sm_file_get_members(const sm_file *file, size_t *count);

/** One stack map section, as it is stored. */
typedef struct sm_map_section {
    const char *name; /**< The format's usual name for it. */
    const void *data;
    size_t size;
    uint64_t address; /**< In a PE image, relative to its base. */
} sm_map_section;

typedef enum sm_object_kind {
    SM_OBJECT_ELF = 1,
    SM_OBJECT_MACH_O = 2,
    SM_OBJECT_COFF = 3, /**< An object, or a linked PE image. */
} sm_object_kind;

/** The strings are those that LLVM's tools print. Later releases may add members at the end. */
typedef struct sm_object_info {
    sm_object_kind kind;
    const char *format;    /**< Such as "elf64-x86-64". */
    const char *arch;      /**< Such as "x86_64". */
    const char *load_name; /**< An ELF shared object's own name, or NULL. It may hold any bytes. */
    unsigned address_bits;
    sm_byte_order order;
    const sm_map_section *maps;
    size_t map_count;
} sm_object_info;

/** Read the headers of an ELF, Mach-O, COFF or PE file. */
SM_API sm_status sm_object_open(const void *bytes, size_t size, sm_object **out, sm_error *err);
SM_API void sm_object_close(sm_object *object);

/** Valid until the object is closed. */
SM_API const sm_object_info *sm_object_get_info(const sm_object *object);

SM_END_DECLS

#endif
