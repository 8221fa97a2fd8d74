#include "base/options.h"

#include "base/common.h"

#include <string.h>

#define LARGEST_PLAUSIBLE_SIZE 4096

sm_status sm_check_size(const void *given, size_t oldest_size, sm_error *err)
{
    size_t size = *(const size_t *)given;
    if (size < oldest_size || size > LARGEST_PLAUSIBLE_SIZE)
        return SM_FAIL(err, SM_ERR_ARGUMENT, 0,
                       "the struct's `size` member is %zu; set it to the struct's sizeof", size);
    return SM_OK;
}

sm_status sm_options_copy(void *ours, size_t our_size, const void *given, size_t oldest_size,
                          sm_error *err)
{
    memset(ours, 0, our_size);
    if (!given)
        return SM_OK;

    SM_TRY(sm_check_size(given, oldest_size, err));
    size_t size = *(const size_t *)given;
    for (size_t i = our_size; i < size; i++) {
        if (((const uint8_t *)given)[i])
            return SM_FAIL(err, SM_ERR_UNSUPPORTED, 0,
                           "an option at offset %zu needs a newer libstackmap", i);
    }
    memcpy(ours, given, (size_t)sm_min(size, our_size));
    return SM_OK;
}

void sm_results_copy(void *given, const void *ours, size_t our_size)
{
    size_t size = *(const size_t *)given;
    if (sm_check_size(given, 0, NULL) == SM_OK)
        memcpy(given, ours, (size_t)sm_min(size, our_size));
}
