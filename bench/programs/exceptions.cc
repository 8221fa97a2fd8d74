/* Evaluates formulas under handlers and cleanups. Nearly every call is an invoke, and few throw. */
#include "heap.h"

namespace
{

enum Kind {
    NUMBER,
    SUM,
    QUOTIENT,
    SCOPE,
    HANDLER
};

struct Formula {
    word header;
    Formula SM_GC *left, *right;
    long number;
};
using F = Formula SM_GC *;

struct Machine {
    word header;
    F bound, last_failure;
    long depth;
};
using M = Machine SM_GC *;

struct Undefined {
    long dividend;
};

struct Binding {
    M machine;
    F outer;

    Binding(M machine, F value) : machine(machine), outer(machine->bound)
    {
        machine->bound = value, machine->depth++;
    }

    ~Binding()
    {
        machine->bound = outer, machine->depth--;
    }
};

inline F formula(Kind kind, F left, F right, long number)
{
    F made = NEW(Formula, kind, 2);
    made->left = left, made->right = right, made->number = number;
    return made;
}

F evaluate(M machine, F node)
{
    if (KIND(node) == NUMBER)
        return node->number & 1 ? node : machine->bound;
    if (KIND(node) == HANDLER) {
        try {
            F left = evaluate(machine, node->left), right = evaluate(machine, node->right);
            return left->number > right->number ? left : right;
        } catch (const Undefined &failure) {
            machine->last_failure = node;
            return formula(NUMBER, nullptr, nullptr, failure.dividend + machine->depth);
        }
    }
    F left = evaluate(machine, node->left);
    if (KIND(node) == SCOPE) {
        Binding binding(machine, left);
        F right = evaluate(machine, node->right);
        return formula(NUMBER, nullptr, nullptr, right->number ^ left->number);
    }
    F right = evaluate(machine, node->right);
    if (KIND(node) == SUM)
        return formula(NUMBER, nullptr, nullptr, (left->number + right->number) & 0xfffff);
    if (right->number % 512 == 0)
        throw Undefined{left->number};
    return formula(NUMBER, nullptr, nullptr, left->number + 4096 / (right->number % 512));
}

F random_formula(word seed, int depth)
{
    if (!depth)
        return formula(NUMBER, nullptr, nullptr, static_cast<long>(seed >> 50));
    F left = random_formula(next_random(seed), depth - 1);
    F right = random_formula(next_random(~seed), depth - 1);
    return formula(static_cast<Kind>(SUM + (seed >> 62)), left, right, 0);
}

} // namespace

extern "C" word exceptions(word seed, int small)
{
    F body = random_formula(next_random(seed), small ? 4 : 8);
    F whole = formula(HANDLER, body, body, 0);
    M machine = NEW(Machine, 0, 2);
    machine->bound = machine->last_failure = nullptr, machine->depth = 0;
    for (long input = 0; input < (small ? 4 : 80); input++) {
        F bound = formula(NUMBER, nullptr, nullptr, input * 7);
        machine->bound = bound;
        F result = evaluate(machine, whole);
        seed = seed * 3 + static_cast<word>(result->number) + !machine->last_failure;
    }
    return seed;
}
