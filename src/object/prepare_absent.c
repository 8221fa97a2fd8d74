/* Takes the place of prepare.c on a system without ELF. */
#include "base/error.h"

#include <stackmap/prepare.h>

sm_status sm_prepare_object(void *object, size_t size, bool *changed, sm_error *err)
{
    (void)object, (void)size;
    if (changed)
        *changed = false;
    return SM_FAIL(err, SM_ERR_UNSUPPORTED, 0,
                   "only the library for Linux reads ELF objects; prepare them there");
}
