/* The profile reader and merging, with the checksum made right so that it hides nothing. */
#include "fuzz.h"
#include "profile/profile_file.h"

size_t fuzz_inputs_accepted;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint8_t *copy = memcpy(malloc(size + 1), data, size);
    if (size >= SM_PROFILE_HEADER_SIZE)
        sm_store(copy + SM_PROFILE_CHECKSUM_AT, 8, false,
                 sm_profile_checksum((sm_bytes){copy, size}));
    sm_profile *profile;
    sm_error err;
    if (sm_profile_create(&profile, &err) != SM_OK)
        abort();
    if (sm_profile_merge(profile, copy, size, &err) == SM_OK) {
        fuzz_inputs_accepted++;
        if (sm_profile_merge(profile, copy, size, &err) != SM_OK)
            abort();
    } else if (sm_profile_get_module(profile, 0)) {
        abort();
    }
    sm_profile_destroy(profile);
    free(copy);
    return 0;
}
