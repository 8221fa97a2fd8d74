/**
 * @file
 * A zero-copy parser for LLVM's stack map section, versions 1 to 3, in either byte order.
 *
 * It needs no index, allocates nothing and keeps no state of its own, so any thread may use it.
 * The structs point into the caller's bytes, which need no alignment and must outlive them.
 * sm_parser_next() checks a whole blob, so the accessors after it cannot fail; an index passed to
 * one must be below the matching count.
 */
#ifndef STACKMAP_FORMAT_H
#define STACKMAP_FORMAT_H

#include <stackmap/error.h>

SM_BEGIN_DECLS

/** The ID that LLVM's rewrite-statepoints-for-gc pass gives every statepoint. */
#define SM_DEFAULT_STATEPOINT_ID 0xABCDEF00UL
/** Reserved: a statepoint like the default one, which coverage reports leave out. */
#define SM_UNPROFILED_STATEPOINT_ID 0xABCDEF01UL
/** The stack size of a function with a variable alloca or a realigned frame. */
#define SM_DYNAMIC_STACK_SIZE 0xFFFFFFFFFFFFFFFFUL
/** The function index of a version 1 record whose owner is not certain. */
#define SM_UNKNOWN_FUNCTION UINT32_MAX

typedef enum sm_byte_order {
    SM_ORDER_NATIVE = 0,
    SM_ORDER_LITTLE = 1,
    SM_ORDER_BIG = 2,
    SM_ORDER_DETECT = 3, /**< For a bare section: the order in which the first blob is valid. */
} sm_byte_order;

typedef struct sm_parser {
    const uint8_t *data;
    size_t size;
    size_t offset;
    sm_byte_order order;
} sm_parser;

/** One compiled module's map. A linked section is a sequence of these. */
typedef struct sm_blob {
    const uint8_t *data;
    size_t size;
    size_t offset;       /**< From the start of the section. */
    sm_byte_order order; /**< Little or big. */
    uint32_t version;
    uint32_t function_count;
    uint32_t constant_count;
    uint32_t record_count;
} sm_blob;

typedef struct sm_function {
    uint64_t address; /**< As stored: the parser applies no relocation. */
    uint64_t stack_size;
    uint64_t record_count; /**< 0 in version 1, which does not store it. */
    size_t offset;         /**< Of this entry, from the start of the section. */
} sm_function;

typedef struct sm_record {
    uint64_t id;
    uint32_t instruction_offset; /**< From the function's address. */
    uint32_t function;           /**< An index for sm_blob_function(), or SM_UNKNOWN_FUNCTION. */
    uint32_t index;              /**< Among the blob's records. */
    uint16_t location_count;
    uint16_t live_out_count;
    size_t offset; /**< From the start of the section. */
    /* The rest is the parser's own. */
    const uint8_t *data;
    uint32_t left_in_function;
    uint8_t version;
    bool big_endian;
} sm_record;

typedef enum sm_location_kind {
    SM_LOCATION_REGISTER = 1,       /**< The content of `reg`; `value` is a bit position in it. */
    SM_LOCATION_DIRECT = 2,         /**< The address `reg` + `value`. */
    SM_LOCATION_INDIRECT = 3,       /**< The memory at `reg` + `value`. */
    SM_LOCATION_CONSTANT = 4,       /**< `value` itself. */
    SM_LOCATION_CONSTANT_INDEX = 5, /**< sm_blob_constant(blob, `value`). */
} sm_location_kind;

typedef struct sm_location {
    sm_location_kind kind;
    uint16_t size; /**< In bytes. */
    uint16_t reg;  /**< A DWARF register number. */
    int64_t value;
} sm_location;

typedef struct sm_live_out {
    uint16_t reg;
    uint16_t size;
} sm_live_out;

/** How a statepoint divides its record's locations. Each `first_*` is a location index. */
typedef struct sm_statepoint {
    uint32_t calling_convention; /**< LLVM's number for the call's convention. */
    uint32_t flags;              /**< 1: a GC transition. 2: the deopt values are live-in. */
    uint32_t first_deopt, deopt_count;
    uint32_t first_pair, pair_count; /**< Two locations each: the base, then the derived. */
    uint32_t first_object, object_count;
} sm_statepoint;

/** Start at the first of the @p size bytes of a section. */
SM_API void sm_parser_init(sm_parser *parser, const void *section, size_t size,
                           sm_byte_order order);

/** Skip zero padding, and say whether anything follows it. */
SM_API bool sm_parser_more(sm_parser *parser);

/**
 * Check the next blob and describe it in @p blob.
 * On failure `err->address` is the offset of the bad bytes, and the parser does not advance.
 */
SM_API sm_status sm_parser_next(sm_parser *parser, sm_blob *blob, sm_error *err);

/** @p index is below the blob's `function_count`. */
SM_API sm_function sm_blob_function(const sm_blob *blob, uint32_t index);
/** @p index is below the blob's `constant_count`. */
SM_API uint64_t sm_blob_constant(const sm_blob *blob, uint32_t index);

/** Start a loop over the records. False if the blob has none. */
SM_API bool sm_blob_first_record(const sm_blob *blob, sm_record *record);
/** Replace @p record by the one after it. False after the last. */
SM_API bool sm_blob_next_record(const sm_blob *blob, sm_record *record);

/** @p index is below the record's `location_count`. */
SM_API sm_location sm_record_location(const sm_record *record, uint32_t index);
/** @p index is below the record's `live_out_count`. */
SM_API sm_live_out sm_record_live_out(const sm_record *record, uint32_t index);

/**
 * Divide the record as a statepoint, if it has the shape of one.
 * The shape is no proof: a plain stackmap of small integers can have it too.
 */
SM_API bool sm_record_as_statepoint(const sm_record *record, sm_statepoint *statepoint);

/** Evenly spaced base pointers in one alloca, as the `stackmap` pass lists them. */
typedef struct sm_run {
    sm_location first; /**< An Indirect one. */
    uint32_t count;    /**< If 0, `first` is the head of a chain of runs, as docs/format.md says. */
    uint32_t stride;   /**< In bytes. */
} sm_run;

/**
 * Read one of a statepoint's runs, which stand between its deopt values and its pairs.
 * @return False if it has no more than @p index of them.
 */
SM_API bool sm_record_run(const sm_record *record, const sm_statepoint *statepoint, uint32_t index,
                          sm_run *run);

SM_END_DECLS

#endif
