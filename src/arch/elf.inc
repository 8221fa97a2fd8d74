/* How assembly.inc's few words are spelled in ELF. */
#define C_NAME(name) name
#define LOCAL(name) .L##name
#define IMPORTED(name) name@PLT
#define PAGE_OF(name) name
#define PLACE_IN_PAGE(name) :lo12:name
#define MAY_SIGN_RETURNS 1

.macro hidden name
    .hidden \name
.endm

.macro function_type name
    .type \name, %function
.endm

.macro function_size name
    .size \name, . - \name
.endm

.macro start_pointers
    .pushsection .data.rel.ro, "aw", %progbits
.endm

.macro start_call_sites
    .pushsection .gcc_except_table, "a", %progbits
.endm

.macro c_personality call_sites
    .cfi_personality 0x9b, .Lc_personality /* Indirect, and a distance of 4 bytes. */
    .cfi_lsda 0x1b, \call_sites
    start_pointers
    .p2align 3
.Lc_personality:
    .quad __gcc_personality_v0
    .popsection
.endm

/* Says that the code needs no executable stack, and keeps to the CPU's `PROTECTIONS`. */
.macro end_of_file property, protections
    .ifnb \property
    .section .note.gnu.property, "a", %note
    .p2align 3
    .long 4, 16, 5
    .asciz "GNU"
    .long \property, 4, \protections, 0
    .endif
    .section .note.GNU-stack, "", %progbits
.endm
