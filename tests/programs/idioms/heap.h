/*
 * The heap of the programs that tests/system/support/idioms.py writes. With GC defined as nothing,
 * and no collection, the same source gives the result to expect.
 */
#ifndef TESTS_IDIOMS_HEAP_H
#define TESTS_IDIOMS_HEAP_H

#ifndef GC
#define GC __attribute__((address_space(1)))
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef __UINT64_TYPE__ word;

/* An object is a header, and then `count` elements. A bit of `mask` marks a word as a GC value. */
#define HEADER(mask, words, count) \
    ((word)(count) << 40 | (word)(words) << 32 | (word)(mask) << 16 | 0xb0b1)
#define COUNT(header) ((header) >> 40)
#define WORDS(header) ((header) >> 32 & 0xff)
#define BYTES(header) (8 + 8 * COUNT(header) * WORDS(header))

/* An odd GC value is an integer, and one of over 48 bits a double. Bits 1 and 2 of others are a
 * tag. */
typedef struct {
    word header, number;
} Box;
typedef Box GC *Ref;

typedef struct {
    word header, is_ref;
    union {
        word number;
        Ref ref;
    };
} Variant;
#define VARIANT_HEADER HEADER(0xffff, 2, 1)

/* A collection takes the rest of this buffer away. */
typedef struct {
    union {
        word next;
        word GC *cursor;
    };
    word limit;
} Buffer;
extern Buffer buffer;
extern __thread Buffer *own_buffer;

/* Whoever changes a GC value in an object that has survived a collection must mark its card. */
extern unsigned char cards[1 << 12];
#define MARK(object) (cards[(word)(object) >> 4 & 0xfff] = 1)

extern Ref global_refs[4];
extern Variant global_variant;
extern word total;
extern int stop_wanted;
extern int takes_interior_pointers;

void collect(void);
void collect_knowing(word GC *deopt_value);

/* It collects, and perhaps throws, while C holds the object in a scope. */
word hold_in_c(word address, word thrown);

/* Each collects, and gives an object whose elements are rubbish. */
void GC *new_ref(word header);
void *new_plain(word header);
word new_word(word header);
void *new_in_c(word header) __attribute__((malloc));

/* It collects, and adds `count` pairs of a word and a double. */
word add_pairs(int count, ...);
void throw_number(word number);

word run(void);

/* The runtime's own. */
struct sm_index;
struct sm_index *make_index(void);
word run_and_collect(word (*program)(void), struct sm_index *index);

#ifdef __cplusplus
}
#endif

#endif
