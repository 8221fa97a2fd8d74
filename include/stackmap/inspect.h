/**
 * @file
 * libstackmap-inspect: stack maps in object files. Link with `pkg-config stackmap-inspect`.
 *
 * Handles point into the caller's bytes, which must outlive them. `*out` is NULL after a failure,
 * and NULL may be closed. Files and objects never change once open, so any number of threads may
 * read them. Names come from the file, and may hold any bytes.
 *
 * An *address* is one that the file was linked for. The sections of a relocatable ELF or COFF
 * object all start at 0, so the library lays them out; sm_object_section_at() undoes that.
 */
#ifndef STACKMAP_INSPECT_H
#define STACKMAP_INSPECT_H

#include <stackmap/index.h>

SM_BEGIN_DECLS

typedef struct sm_file sm_file;
typedef struct sm_object sm_object;

/** The bytes of one object in a file. */
typedef struct sm_member {
    const char *name; /**< In an archive; otherwise NULL. */
    const void *data;
    size_t size;
} sm_member;

/**
 * List the objects of an ar archive or a fat Mach-O file, which may hold archives. Any other file
 * is its own single member. Archive members of no known kind are left out.
 */
SM_API sm_status sm_file_open(const void *bytes, size_t size, sm_file **out, sm_error *err);

/** Likewise, but it reads the files that a thin archive names, from the folder of @p path. */
SM_API sm_status sm_file_open_with_path(const void *bytes, size_t size, const char *path,
                                        sm_file **out, sm_error *err);

/** Free it, and with it its members' names and any files that it read. NULL is allowed. */
SM_API void sm_file_close(sm_file *file);

/** Valid until the file is closed. */
SM_API const sm_member *sm_file_get_members(const sm_file *file, size_t *count);

/** One stack map section, as it is stored. */
typedef struct sm_map_section {
    const char *name; /**< The format's usual name for it. */
    const void *data;
    size_t size;
    uint64_t address;
} sm_map_section;

typedef enum sm_object_kind {
    SM_OBJECT_ELF = 1,
    SM_OBJECT_MACH_O = 2,
    SM_OBJECT_COFF = 3, /**< An object, or a linked PE image. */
    SM_OBJECT_RAW = 4,  /**< A bare section. */
} sm_object_kind;

/** A family of CPUs that number their registers alike. */
typedef enum sm_cpu {
    SM_CPU_UNKNOWN = 0,
    SM_CPU_X86_64 = 1,
    SM_CPU_AARCH64 = 2,
    SM_CPU_I386 = 3,
    SM_CPU_RISCV = 4,
    SM_CPU_POWERPC = 5,
    SM_CPU_S390X = 6,
    SM_CPU_LOONGARCH = 7,
} sm_cpu;

typedef struct sm_object_info {
    sm_object_kind kind;
    sm_cpu cpu;
    const char *format;    /**< As LLVM's tools print it, such as "elf64-x86-64". */
    const char *arch;      /**< Likewise, such as "x86_64". */
    const char *load_name; /**< An ELF shared object's own name, or NULL. */
    unsigned address_bits;
    sm_byte_order order; /**< For sm_parser_init(). */
    const sm_map_section *maps;
    size_t map_count;
    /** The ELF note, Mach-O UUID or PE CodeView GUID. An ID of all zeros is none, of size 0. */
    const uint8_t *build_id;
    size_t build_id_size;
    bool is_relocatable; /**< Not yet linked. */
    /**
     * The room that a prebuilt index takes, or 0. With one, the only map is rebuilt from the index:
     * it has each root once, and vectors as lanes.
     */
    uint64_t prebuilt_index_size;
    /** For a core or a separate debug file, which have no map to show: a message. */
    const char *wrong_kind;
} sm_object_info;

/** Read the headers of an ELF, Mach-O, COFF or PE file. A prebuilt index is read and checked. */
SM_API sm_status sm_object_open(const void *bytes, size_t size, sm_object **out, sm_error *err);

/** Take a bare stack map section, of either byte order, for an object. */
SM_API sm_status sm_object_open_raw(const void *bytes, size_t size, sm_object **out, sm_error *err);

/** Free it, and all that it has handed out. NULL is allowed. */
SM_API void sm_object_close(sm_object *object);

/** Valid until the object is closed. */
SM_API const sm_object_info *sm_object_get_info(const sm_object *object);

/**
 * Copy `maps[map]` into @p buffer, which has room for it, and apply its relocations.
 * In a linked file, a function that the linker discarded may have the address 0.
 */
SM_API sm_status sm_object_relocate_map(const sm_object *object, size_t map, void *buffer,
                                        sm_error *err);

/** Names a function entry by the index of its map and its sm_function's `offset`. */
typedef void sm_discarded_fn(size_t map, size_t offset, void *data);

/**
 * Report the function entries that describe code which the linker discarded, such as the other
 * copies of an inline function. Their records can look true, and are not. Copies that disagree and
 * cannot be told apart are not reported: sm_object_check() finds those.
 */
SM_API sm_status sm_object_find_discarded(const sm_object *object, sm_discarded_fn *report,
                                          void *data, sm_error *err);

/**
 * The name of the code section that holds @p address, or NULL. It is valid until the object is
 * closed. `*listed` is set to the address as nm and objdump list it.
 */
SM_API const char *sm_object_section_at(const sm_object *object, uint64_t address,
                                        uint64_t *listed);

typedef struct sm_register_name {
    char text[16];
} sm_register_name;

/** The name of a DWARF register, such as "rbx"; for one that has none, its number as in "R#99". */
SM_API sm_register_name sm_cpu_register_name(sm_cpu cpu, uint16_t reg);

/** Something that registration would refuse, or that is known to go wrong. */
typedef struct sm_finding {
    const char *code;    /**< A stable word for its kind, such as "no-unwind". See smdump(1). */
    const char *message; /**< The cause and the remedy. Its wording may change. */
    uint64_t function;   /**< The function's address. */
    uint64_t address;    /**< The place in it. */
    bool has_function;   /**< If not, it concerns the whole object, and the two above are 0. */
    bool is_error;       /**< If not, it is harmless given the right sm_index_options. */
} sm_finding;

/** The finding is valid only during the call. */
typedef void sm_finding_fn(const sm_finding *finding, void *data);

/**
 * Report the findings in an object, taking every record of a statepoint's shape for one.
 * It fails only if the object cannot be read.
 */
SM_API sm_status sm_object_check(const sm_object *object, sm_finding_fn *report, void *data,
                                 sm_error *err);

/**
 * Fill @p stats, whose `size` is set, as for an index that holds only this object. It fails as
 * registration would, and with SM_ERR_UNSUPPORTED for code that the library does not walk.
 */
SM_API sm_status sm_object_measure(const sm_object *object, sm_index_stats *stats, sm_error *err);

SM_END_DECLS

#endif
