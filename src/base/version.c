#include <stackmap/version.h>

uint32_t sm_version(void)
{
    return SM_VERSION;
}
