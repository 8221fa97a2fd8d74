/* Structs in locals: cursors and builders that are passed by address, and returned by value. */
#include "heap.h"

typedef struct {
    word header;
    long key, amount;
} Item;
typedef Item SM_GC *I;
typedef struct {
    Vector SM_GC *items;
    word next, end;
} Cursor;
typedef struct {
    Vector SM_GC *items;
    word count;
} Builder;
typedef struct {
    I least, most;
    long total;
} Summary;

static inline I item(long key, long amount)
{
    I made = NEW(Item, 0, 0);
    made->key = key, made->amount = amount;
    return made;
}

static NOINLINE I take(Cursor *cursor)
{
    return cursor->next < cursor->end ? cursor->items->at[cursor->next++] : 0;
}

static NOINLINE void append(Builder *builder, I last)
{
    if (!builder->items || builder->count == builder->items->length) {
        Vector SM_GC *larger = new_vector(2 * builder->count + 4);
        for (word i = 0; i < builder->count; i++)
            larger->at[i] = builder->items->at[i];
        builder->items = larger;
    }
    builder->items->at[builder->count++] = last;
}

/* Items with one key become one. */
static NOINLINE Cursor sorted(Cursor all)
{
    if (all.end - all.next < 2)
        return all;
    word middle = (all.next + all.end) / 2;
    Cursor left = sorted((Cursor){all.items, all.next, middle});
    Cursor right = sorted((Cursor){all.items, middle, all.end});
    Builder merged = {0, 0};
    for (I a = take(&left), b = take(&right); a || b;) {
        if (a && b && a->key == b->key) {
            I both = item(a->key, a->amount + b->amount);
            append(&merged, both), a = take(&left), b = take(&right);
        } else if (!b || (a && a->key < b->key)) {
            append(&merged, a), a = take(&left);
        } else {
            append(&merged, b), b = take(&right);
        }
    }
    return (Cursor){merged.items, 0, merged.count};
}

static NOINLINE Summary with(Summary so_far, I next)
{
    return (Summary){!so_far.least || next->amount < so_far.least->amount ? next : so_far.least,
                     !so_far.most || next->amount > so_far.most->amount ? next : so_far.most,
                     so_far.total + next->amount * next->key};
}

word records(word seed, int small)
{
    word sum = 0;
    for (int round = 0; round < (small ? 2 : 20); round++) {
        Builder made = {0, 0};
        for (int i = 0; i < (small ? 20 : 200); i++) {
            seed = next_random(seed);
            I next = item((long)(seed >> 56), (long)(seed >> 30 & 1023));
            append(&made, next);
        }
        Cursor cursor = sorted((Cursor){made.items, 0, made.count});
        Summary summary = {0, 0, 0};
        for (I next; (next = take(&cursor));)
            summary = with(summary, next);
        sum = sum * 3 + (word)(summary.total + summary.most->key - summary.least->key);
    }
    return sum;
}
