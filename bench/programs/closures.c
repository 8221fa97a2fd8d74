/* Closures over lists of tagged integers: map, filter, fold, composition and continuations. */
#include "heap.h"
typedef void SM_GC *V;
typedef struct Closure SM_GC *C;
typedef struct Closure {
    word header;
    V a, b;
    V (*code)(C, V, V);
} Closure;
typedef struct Cell {
    word header;
    V head;
    struct Cell SM_GC *tail;
} Cell;
typedef Cell SM_GC *L;
#define APPLY(f, x, y) ((C)(f))->code(f, x, y)
#define INT(n) ((V)((word)(n) << 1 | 1))

static inline word value(V v)
{
    if (!((word)v & 1))
        out_of_bounds();
    return (word)v >> 1;
}
static inline C closure(V (*code)(C, V, V), V a, V b)
{
    C c = NEW(Closure, 0, 2);
    c->a = a, c->b = b, c->code = code;
    return c;
}
static inline L cons(V head, L tail)
{
    L l = NEW(Cell, 0, 2);
    l->head = head, l->tail = tail;
    return l;
}
static L map(C f, L l)
{
    if (!l)
        return 0;
    V head = APPLY(f, l->head, 0);
    return cons(head, map(f, l->tail));
}
static L filter(C f, L l)
{
    if (!l)
        return 0;
    if (!value(APPLY(f, l->head, 0)))
        return filter(f, l->tail);
    L tail = filter(f, l->tail);
    return cons(l->head, tail);
}
static NOINLINE V fold(C f, V sum, L l)
{
    return l ? fold(f, APPLY(f, sum, l->head), l->tail) : sum;
}
static V plus(C self, V x, V y)
{
    return INT(value(x) + value(y));
}
static V scale(C self, V x, V y)
{
    return INT(value(x) * value(self->a));
}
static V has_bits(C self, V x, V y)
{
    return INT(!!(value(x) & value(self->a)));
}
static V partial(C self, V x, V y)
{
    return APPLY(self->a, self->b, x);
}
static V compose(C self, V x, V y)
{
    V inner = APPLY(self->b, x, 0);
    return APPLY(self->a, inner, 0);
}
static V resume(C self, V x, V y)
{
    return APPLY(self->a, plus(0, x, self->b), 0);
}
static NOINLINE V sum_then(L l, C k)
{
    return l ? sum_then(l->tail, closure(resume, k, l->head)) : APPLY(k, INT(0), 0);
}

word closures(word seed, int small)
{
    word sum = 0;
    for (int i = 0; i < (small ? 2 : 300); i++) {
        L list = 0;
        for (int j = 0; j < 40; j++)
            list = cons(INT((seed = next_random(seed)) >> 50), list);
        C add = closure(plus, 0, 0), shift = closure(partial, add, INT(i));
        C f = closure(compose, shift, closure(scale, INT(3), 0));
        list = map(f, list);
        list = map(shift, filter(closure(has_bits, INT(0x70), 0), list));
        sum = sum * 3 + value(fold(add, INT(0), list));
        sum += value(sum_then(list, f));
    }
    return sum;
}
