/* Symbolic differentiation, with constructors that simplify. */
#include "heap.h"
enum {
    NUM,
    VAR,
    ADD,
    MUL,
    SIN,
    COS
};
typedef struct Term {
    word header;
    struct Term SM_GC *a, *b;
    word n;
} Term;
typedef Term SM_GC *T;

static inline T term(int kind, T a, T b, word n)
{
    T t = NEW(Term, kind, 2);
    t->a = a, t->b = b, t->n = n;
    return t;
}
static T num(word n)
{
    return term(NUM, 0, 0, n);
}
static NOINLINE int is_num(T t, word n)
{
    return KIND(t) == NUM && t->n == n;
}
static int equal(T s, T t)
{
    return s == t || (KIND(s) == KIND(t) && s->n == t->n && (!s->a || equal(s->a, t->a)) &&
                      (!s->b || equal(s->b, t->b)));
}
static T mul(T a, T b)
{
    if (KIND(a) == NUM && KIND(b) == NUM)
        return num(a->n * b->n);
    if (is_num(a, 0) || is_num(b, 1))
        return a;
    if (is_num(b, 0) || is_num(a, 1))
        return b;
    if (KIND(a) == MUL) {
        T rest = mul(a->b, b);
        return mul(a->a, rest);
    }
    return term(MUL, a, b, 0);
}
static T add(T a, T b)
{
    if (KIND(a) == NUM && KIND(b) == NUM)
        return num(a->n + b->n);
    if (is_num(a, 0))
        return b;
    if (is_num(b, 0))
        return a;
    if (equal(a, b))
        return mul(num(2), a);
    return term(ADD, a, b, 0);
}
static T d(T t, word x)
{
    switch (KIND(t)) {
    case NUM:
        return num(0);
    case VAR:
        return num(t->n == x);
    case ADD: {
        T da = d(t->a, x), db = d(t->b, x);
        return add(da, db);
    }
    case MUL: {
        T da = d(t->a, x), l = mul(da, t->b), db = d(t->b, x);
        return add(l, mul(t->a, db));
    }
    case SIN: {
        T da = d(t->a, x);
        return mul(da, term(COS, t->a, 0, 0));
    }
    default: {
        T da = d(t->a, x), l = mul(num(-1), da);
        return mul(l, term(SIN, t->a, 0, 0));
    }
    }
}
static T random_term(word r, int depth)
{
    if (!depth)
        return r >> 62 ? term(VAR, 0, 0, r >> 40 & 1) : num(r >> 40 & 7);
    int kind = (unsigned char)"\2\2\2\3\3\3\4\5"[r >> 61];
    T a = random_term(next_random(r), depth - 1);
    return term(kind, a, kind < SIN ? random_term(next_random(~r), depth - 1) : 0, 0);
}
static word digest(T t, int depth)
{
    return t && depth ? KIND(t) + t->n + 3 * digest(t->a, depth - 1) + 5 * digest(t->b, depth - 1)
                      : 0;
}

word deriv(word seed, int small)
{
    word sum = 0;
    for (int i = 0; i < (small ? 3 : 100); i++) {
        T t = random_term(seed = next_random(seed), 4);
        for (int order = 0; order < 3; order++)
            t = d(t, order & 1);
        sum = sum * 3 + digest(t, 6);
    }
    return sum;
}
