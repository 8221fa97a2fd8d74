void gc_collect(void);
__attribute__((visibility("hidden"))) long pass_number(long number);

long pass_number(long number)
{
    gc_collect();
    return number;
}
