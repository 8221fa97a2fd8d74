/* Loops over arrays, with bounds checks: a matrix product, a sieve, and loops that make calls. */
#include "heap.h"
typedef struct {
    word header, length;
    unsigned at[];
} Array;
typedef Array SM_GC *A;

static A new_array(word length, word seed)
{
    A a = allocate(0, 0, 2 + (length + 1) / 2);
    a->length = length;
    for (word i = 0; i < length; i++)
        a->at[i] = (unsigned)(seed + i) * 2654435761u >> 20;
    return a;
}
static Vector SM_GC *new_matrix(word size, word seed)
{
    Vector SM_GC *rows = new_vector(size);
    for (word i = 0; i < size; i++) {
        A row = new_array(size, seed + i * size);
        rows->at[i] = row;
    }
    return rows;
}
static NOINLINE Vector SM_GC *multiply(Vector SM_GC *a, Vector SM_GC *b)
{
    Vector SM_GC *c = new_matrix(a->length, 0);
    for (word i = 0; i < a->length; i++)
        for (word k = 0; k < b->length; k++) {
            A to = CHECKED(c, i), from = b->at[k];
            unsigned factor = CHECKED((A)a->at[i], k);
            for (word j = 0; j < to->length; j++)
                to->at[j] += factor * CHECKED(from, j);
        }
    return c;
}
static NOINLINE word sieve(A marks)
{
    word primes = 0;
    for (word i = 2; i < marks->length; i++)
        if (marks->at[i] != -1u && ++primes)
            for (word j = i * i; j < marks->length; j += i)
                marks->at[j] = -1;
    return primes;
}
static NOINLINE unsigned clamp(unsigned x, unsigned most)
{
    return x < most ? x : most;
}
static NOINLINE void smooth(A to, A from, A weights)
{
    for (word i = 1; i + 1 < from->length; i++)
        CHECKED(to, i) =
            clamp(from->at[i - 1] + from->at[i + 1], 5000) * CHECKED(weights, i & 7) + from->at[i];
}
static NOINLINE word fold(A a, A b, unsigned (*f)(unsigned, unsigned))
{
    word sum = 0;
    for (word i = 0; i < a->length; i++)
        sum += f(a->at[i], CHECKED(b, i)) ^ a->at[i];
    return sum;
}
static unsigned distance(unsigned a, unsigned b)
{
    return a > b ? a - b : b - a;
}

word arrays(word seed, int small)
{
    word size = small ? 9 : 64;
    Vector SM_GC *a = new_matrix(size, seed), *product = multiply(a, new_matrix(size, ~seed));
    A x = new_array(size * size * 4, seed), y = new_array(x->length, 1), weights = new_array(8, 2);
    smooth(y, x, weights), smooth(x, y, weights);
    seed += fold(x, y, clamp) + fold(x, y, distance);
    for (word i = 0; i < size; i++)
        seed = seed * 3 + CHECKED((A)product->at[i], i);
    return seed + sieve(new_array(size * size * 8, 0));
}
