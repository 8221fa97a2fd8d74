#include "base/options.h"

#include <string.h>

sm_status sm_check_size(const void *given, size_t our_size, sm_error *err)
{
    size_t size = *(const size_t *)given;
    if (size != our_size)
        return SM_FAIL(err, SM_ERR_ARGUMENT, 0,
                       "the struct's `size` member is %zu, and not %zu; set it to the struct's "
                       "sizeof, and compile with this release's headers",
                       size, our_size);
    return SM_OK;
}

sm_status sm_options_copy(void *ours, size_t our_size, const void *given, sm_error *err)
{
    memset(ours, 0, our_size);
    if (!given)
        return SM_OK;
    SM_TRY(sm_check_size(given, our_size, err));
    memcpy(ours, given, our_size);
    return SM_OK;
}
