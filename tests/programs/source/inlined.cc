// Calls at known lines, inlined and not. The tests make each a statepoint.
#include "inlined.h"

namespace shapes
{
__attribute__((always_inline)) inline int middle(int value)
{
    int first = innermost(value);
    if (first > 7)
        collect();
    return first;
}

struct list {
    int length(const char *name) const;
};

int list::length(const char *name) const
{
    int sum = 0;
    for (; *name; name++)
        sum += middle(*name);
    return sum;
}
} // namespace shapes

__attribute__((noinline)) static long local(long value)
{
    return innermost(value) * 3;
}

__attribute__((noinline)) inline long weak_copy(long value)
{
    return local(value) + 1;
}

extern "C" long entry(long value)
{
    collect();
    return weak_copy(value) + shapes::middle(static_cast<int>(value));
}

extern "C" __attribute__((weak, noinline)) void collect()
{
}
