/* Joins, splits and counts words, in a hash table that grows. */
#include "heap.h"

typedef struct {
    word header, length;
    unsigned char at[];
} String;
typedef String SM_GC *S;
typedef struct Entry {
    word header;
    S key;
    struct Entry SM_GC *next;
    word hash, count;
} Entry;
typedef Entry SM_GC *E;
typedef struct {
    word header;
    Vector SM_GC *buckets;
    word size;
} Table;
typedef Table SM_GC *T;

static inline S new_string(word length)
{
    S made = allocate(0, 0, 2 + (length + 7) / 8);
    made->length = length;
    return made;
}

static NOINLINE S join(S left, S right)
{
    S made = new_string(left->length + right->length);
    __builtin_memcpy(made->at, left->at, left->length);
    __builtin_memcpy(made->at + left->length, right->at, right->length);
    return made;
}

static NOINLINE S slice(S text, word start, word end)
{
    S made = new_string(end - start);
    for (word i = start; i < end; i++)
        made->at[i - start] = CHECKED(text, i);
    return made;
}

static word hash_of(S text)
{
    word hash = 5381;
    for (word i = 0; i < text->length; i++)
        hash = hash * 33 ^ text->at[i];
    return hash;
}

static NOINLINE int is_same(S left, S right)
{
    word i = 0;
    while (i < left->length && i < right->length && left->at[i] == right->at[i])
        i++;
    return i == left->length && i == right->length;
}

static NOINLINE void grow(T table)
{
    Vector SM_GC *old = table->buckets, *larger = new_vector(2 * (word)old->length);
    for (word i = 0; i < old->length; i++) {
        for (E entry = old->at[i], next; entry; entry = next) {
            word bucket = entry->hash & (larger->length - 1);
            next = entry->next, entry->next = larger->at[bucket], larger->at[bucket] = entry;
        }
    }
    table->buckets = larger;
}

static NOINLINE word count(T table, S key)
{
    word hash = hash_of(key), bucket = hash & (table->buckets->length - 1);
    for (E entry = table->buckets->at[bucket]; entry; entry = entry->next) {
        if (entry->hash == hash && is_same(entry->key, key))
            return ++entry->count;
    }
    E made = NEW(Entry, 0, 2);
    made->key = key, made->next = table->buckets->at[bucket];
    made->hash = hash, made->count = 1;
    table->buckets->at[bucket] = made;
    if (++table->size > table->buckets->length)
        grow(table);
    return 1;
}

static S random_word(word seed)
{
    S made = new_string(3 + (seed >> 62));
    for (word i = 0; i < made->length; i++)
        made->at[i] = i ? 'a' + (seed >> (40 + 2 * i) & 3) : ' ';
    return made;
}

word strings(word seed, int small)
{
    Vector SM_GC *buckets = new_vector(8);
    T table = NEW(Table, 0, 1);
    table->buckets = buckets, table->size = 0;
    word sum = 0;
    for (int lines = 0; lines < (small ? 5 : 600); lines++) {
        S line = new_string(0);
        for (int words = 0; words < 10; words++) {
            S next = random_word(seed = next_random(seed));
            line = join(line, next);
        }
        for (word start = 1, end = 1; end <= line->length; end++) {
            if (end == line->length || line->at[end] == ' ') {
                S key = slice(line, start, end);
                sum = sum * 3 + count(table, key), start = end + 1;
            }
        }
    }
    return sum + table->size;
}
