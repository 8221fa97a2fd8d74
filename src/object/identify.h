/* What a file is, by its first bytes. */
#ifndef SM_OBJECT_IDENTIFY_H
#define SM_OBJECT_IDENTIFY_H

#include "base/error.h"
#include "base/memory.h"

#define SM_PROFILE_MAGIC "SMPROF\r\n"

typedef enum sm_file_type {
    SM_FILE_UNKNOWN,
    SM_FILE_ELF,
    SM_FILE_MACH_O,
    SM_FILE_COFF,
    SM_FILE_BIG_COFF,
    SM_FILE_PE,
    SM_FILE_ARCHIVE,
    SM_FILE_THIN_ARCHIVE,
    SM_FILE_FAT,
    SM_FILE_BITCODE,
    SM_FILE_IR,
    SM_FILE_PROFILE,
} sm_file_type;

sm_file_type sm_identify(sm_bytes file);

#define SM_BAD_FILE(err, at, format, ...)                                                    \
    SM_FAIL(err, SM_ERR_MALFORMED, at, "file offset 0x%" PRIx64 ": " format, (uint64_t)(at), \
            ##__VA_ARGS__)

#endif
