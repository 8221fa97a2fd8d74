extern "C" void collect();

template <typename T> __attribute__((always_inline)) inline T innermost(T value)
{
    collect();
    return value + 1;
}
