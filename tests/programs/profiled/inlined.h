#define GC __attribute__((address_space(1)))

long GC *allocate(void);
void log_it(void);
long never(void), run(void);

static inline long GC *fresh(void)
{
    return allocate();
}
