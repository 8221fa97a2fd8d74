#define GC
#include "idioms/heap.h"

void throw_number(word number)
{
    collect();
    throw number;
}
