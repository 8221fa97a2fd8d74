/* In place of throw.cc, so that a program without exceptions links no C++ library. */
#define GC
#include "idioms/heap.h"

#include <stdlib.h>

void throw_number(word number)
{
    (void)number;
    abort();
}
