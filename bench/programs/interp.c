/* A tree-walking interpreter: an indirect call for each node, boxed numbers, frames on the heap. */
#include "heap.h"
typedef struct {
    word header;
    long n;
} Value;
typedef Value SM_GC *V;
typedef struct Frame {
    word header;
    V slot[3];
} Frame;
typedef Frame SM_GC *F;
typedef struct Node SM_GC *N;
typedef V Eval(N, F);
typedef struct Node {
    word header;
    N a, b, c;
    V constant;
    Eval *eval;
    long index;
} Node;
#define EVAL(node, frame) (node)->eval(node, frame)

static inline V box(long n)
{
    V v = NEW(Value, 1, 0);
    v->n = n;
    return v;
}
static NOINLINE long number(V v)
{
    if (KIND(v) != 1)
        out_of_bounds();
    return v->n;
}
static V constant(N n, F f)
{
    return n->constant;
}
static V get(N n, F f)
{
    return f->slot[n->index];
}
static V set(N n, F f)
{
    V v = EVAL(n->a, f);
    return f->slot[n->index] = v;
}
#define BINARY(name, op)                        \
    static V name(N n, F f)                     \
    {                                           \
        V a = EVAL(n->a, f), b = EVAL(n->b, f); \
        return box(number(a) op number(b));     \
    }
BINARY(add, +) BINARY(sub, -) BINARY(less, <) BINARY(xor, ^) static V choose(N n, F f)
{
    N way = number(EVAL(n->a, f)) ? n->b : n->c;
    return EVAL(way, f);
}
static V then(N n, F f)
{
    EVAL(n->a, f);
    return EVAL(n->b, f);
}
static V loop(N n, F f)
{
    while (number(EVAL(n->a, f)))
        EVAL(n->b, f);
    return EVAL(n->c, f);
}
static V call(N n, F f)
{
    V argument = EVAL(n->a, f);
    F callee = NEW(Frame, 0, 3);
    callee->slot[0] = argument, callee->slot[1] = callee->slot[2] = 0;
    return EVAL(n->b, callee);
}
static NOINLINE N node(Eval *eval, long index, N a, N b, N c)
{
    V value = box(index);
    N n = NEW(Node, 0, 4);
    n->a = a, n->b = b, n->c = c, n->constant = value, n->eval = eval, n->index = index;
    return n;
}
#define K(n) node(constant, n, 0, 0, 0)
#define GET(i) node(get, i, 0, 0, 0)
#define SET(i, a) node(set, i, a, 0, 0)
#define OP(op, a, b) node(op, 0, a, b, 0)

word interp(word seed, int small)
{
    N fib = node(choose, 0, OP(less, GET(0), K(2)), GET(0), 0);
    N recur = OP(add, OP(call, OP(sub, GET(0), K(1)), fib), OP(call, OP(sub, GET(0), K(2)), fib));
    fib->c = recur;
    N step =
        OP(then, SET(2, OP(add, OP(xor, GET(2), GET(1)), K(seed))), SET(1, OP(add, GET(1), K(1))));
    N count = node(loop, 0, OP(less, GET(1), K(small ? 50 : 6000)), step, GET(2));
    N body = OP(add, OP(call, GET(0), fib), OP(then, SET(1, SET(2, K(0))), count));
    N program = OP(call, K(small ? 8 : 19), body);
    return number(EVAL(program, 0));
}
