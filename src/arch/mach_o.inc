/* How assembly.inc's few words are spelled in Mach-O. */
#define C_NAME(name) _##name
#define LOCAL(name) L##name
#define IMPORTED(name) _##name
#define PAGE_OF(name) _##name@PAGE
#define PLACE_IN_PAGE(name) _##name@PAGEOFF
#define MAY_SIGN_RETURNS 0

.macro hidden name
    .private_extern \name
.endm

.macro function_type name
.endm

.macro function_size name
.endm

.macro start_pointers
    .pushsection __DATA,__const
.endm

.macro start_call_sites
    .pushsection __TEXT,__gcc_except_tab
.endm

.macro c_personality call_sites
    .cfi_personality 0x9b, ___gcc_personality_v0 /* Indirect, and a distance of 4 bytes. */
    .cfi_lsda 0x10, \call_sites
.endm

.macro end_of_file property, protections
.endm
