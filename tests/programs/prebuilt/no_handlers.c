/* Syncs an index that has no handlers. It exits with 1 if they are what is missing. */
#include <stackmap.h>
#include <stdio.h>

int main(void)
{
    sm_index *index;
    sm_error err;
    if (sm_index_create(NULL, &index, &err) != SM_OK ||
        sm_index_sync(index, &err) != SM_ERR_NO_HANDLER)
        return 0;
    puts(err.message);
    return 1;
}
