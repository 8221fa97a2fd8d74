#include "object/identify.h"

#define MAGIC(offset, bytes, type)             \
    {                                          \
        offset, sizeof(bytes) - 1, bytes, type \
    }

static const struct {
    size_t offset, size;
    const char *bytes;
    sm_file_type type;
} magics[] = {
    MAGIC(0, "\177ELF", SM_FILE_ELF),
    MAGIC(0, "\xcf\xfa\xed\xfe", SM_FILE_MACH_O),
    MAGIC(0, "\xce\xfa\xed\xfe", SM_FILE_MACH_O),
    MAGIC(0, "\xfe\xed\xfa\xcf", SM_FILE_MACH_O),
    MAGIC(0, "\xfe\xed\xfa\xce", SM_FILE_MACH_O),
    MAGIC(0, "\xca\xfe\xba\xbe", SM_FILE_FAT),
    MAGIC(0, "\xca\xfe\xba\xbf", SM_FILE_FAT),
    MAGIC(0, "!<arch>\n", SM_FILE_ARCHIVE),
    MAGIC(0, "!<thin>\n", SM_FILE_THIN_ARCHIVE),
    MAGIC(0, "BC\xc0\xde", SM_FILE_BITCODE),
    MAGIC(0, "\xde\xc0\x17\x0b", SM_FILE_BITCODE),
    MAGIC(0, SM_PROFILE_MAGIC, SM_FILE_PROFILE),
    MAGIC(0, "MZ", SM_FILE_PE),
    MAGIC(12, "\xc7\xa1\xba\xd1\xee\xba\xa9\x4b\xaf\x20\xfa\xf6\x6a\xa4\xdc\xb8", SM_FILE_BIG_COFF),
    /* A COFF object has no magic number, and starts with its machine. */
    MAGIC(0, "\x64\x86", SM_FILE_COFF),
    MAGIC(0, "\x64\xaa", SM_FILE_COFF),
    MAGIC(0, "\x41\xa6", SM_FILE_COFF),
    MAGIC(0, "\x4c\x01", SM_FILE_COFF),
    MAGIC(0, "\xc4\x01", SM_FILE_COFF),
};

static bool looks_like_ir(sm_bytes file)
{
    static const char *const signs[] = {"; ModuleID", "target triple", "define ", "declare "};
    size_t size = (size_t)sm_min(file.size, 4096);
    for (size_t i = 0; size && !memchr(file.data, 0, size) && i < SM_COUNT(signs); i++) {
        if (memmem(file.data, size, signs[i], strlen(signs[i])))
            return true;
    }
    return false;
}

sm_file_type sm_identify(sm_bytes file)
{
    for (size_t i = 0; i < SM_COUNT(magics); i++) {
        if (sm_fits(magics[i].offset, magics[i].size, file.size) &&
            memcmp(file.data + magics[i].offset, magics[i].bytes, magics[i].size) == 0)
            return magics[i].type;
    }
    return looks_like_ir(file) ? SM_FILE_IR : SM_FILE_UNKNOWN;
}
