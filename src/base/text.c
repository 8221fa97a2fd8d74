/* mbrtowc() would do, but it follows the program's locale, and a scan may not lock or allocate. */
#include "base/text.h"

#include "base/common.h"

/* The length of the printable character at `at`, or 0. */
static size_t printable_length(const unsigned char *at)
{
    static const uint32_t smallest[] = {0, 0, 0xa0, 0x800, 0x10000};
    if (*at < 0x80)
        return *at >= 0x20 && *at != 0x7f;
    if (*at < 0xc0 || *at >= 0xf8)
        return 0;
    size_t length = 2 + (*at >= 0xe0) + (*at >= 0xf0);
    uint32_t code = *at & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (at[i] & 0x3f);
    }
    bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
    return code >= smallest[length] && code <= 0x10ffff && !is_surrogate ? length : 0;
}

void sm_make_printable(char *text)
{
    for (unsigned char *at = (unsigned char *)text; *at;) {
        size_t length = printable_length(at);
        if (!length)
            *at = '?';
        at += length ? length : 1;
    }
}
