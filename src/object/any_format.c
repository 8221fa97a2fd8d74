#include "object/object.h"

sm_status sm_read_object(sm_object *object, sm_error *err)
{
    sm_file_type type = sm_identify(object->file);
    switch (type) {
    case SM_FILE_ELF:
        return sm_read_elf(object, err);
    case SM_FILE_MACH_O:
        return sm_read_mach_o(object, err);
    case SM_FILE_COFF:
    case SM_FILE_BIG_COFF:
    case SM_FILE_PE:
        return sm_read_coff(object, type, err);
    case SM_FILE_BITCODE:
    case SM_FILE_IR:
        return SM_FAIL(err, SM_ERR_NO_MAP, 0,
                       "this is LLVM %s, which has no stack map yet; compile it with llc "
                       "-filetype=obj",
                       type == SM_FILE_IR ? "IR" : "bitcode");
    case SM_FILE_PROFILE:
        return SM_FAIL(
            err, SM_ERR_NO_MAP, 0,
            "this is a coverage profile; give each to smdump with a --coverage of its own");
    case SM_FILE_ARCHIVE:
    case SM_FILE_THIN_ARCHIVE:
    case SM_FILE_FAT:
        return SM_FAIL(err, SM_ERR_LIMIT, 0,
                       "an archive or fat file is where an object should be; only a fat file may "
                       "hold archives, and nothing may hold more");
    default:
        return SM_FAIL(err, SM_ERR_UNSUPPORTED, 0, "not an ELF, Mach-O, COFF or PE file");
    }
}
