/* The stress mode of docs/coverage.md. With an argument it takes the path otherwise missed. */
#include <stackmap.h>

long never(void), run(void), *allocate(void);
void log_it(void);

static sm_index *the_index;

long *allocate(void)
{
    static long object;
    return sm_scan(the_index, NULL, NULL, NULL) == SM_OK ? &object : NULL;
}

void log_it(void)
{
}

int main(int argc, char **argv)
{
    (void)argv;
    return sm_index_create(NULL, &the_index, NULL) || sm_index_sync(the_index, NULL) || run() ||
           (argc > 1 && never());
}
