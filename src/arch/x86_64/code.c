#include "arch/x86_64/code.h"

#include "base/reader.h"

#include <string.h>

#define BREAKPOINT 0xcc
#define NOP 0x90

/* The length of the operand that starts with the ModRM byte at `at`, with `left` bytes to read. */
static size_t operand_length(const uint8_t *at, size_t left)
{
    unsigned mod = at[0] >> 6;
    unsigned rm = at[0] & 7;
    if (mod == 3)
        return 1;
    size_t length = rm == 4 ? 2 : 1;
    unsigned base = rm == 4 && left > 1 ? at[1] & 7 : rm;
    if (mod == 1)
        return length + 1;
    return mod == 2 || base == 5 ? length + 4 : length;
}

/* Whether an indirect call, or else a long nop, ends at `end`. */
static bool ends_with_operand(const uint8_t *end, size_t size, bool is_nop)
{
    for (size_t length = 1; length <= 6 && length + is_nop < size; length++) {
        const uint8_t *operand = end - length;
        bool has_opcode = is_nop ? operand[-2] == 0x0f && operand[-1] == 0x1f
                                 : (operand[-1] == 0xff || operand[-1] == BREAKPOINT) &&
                                       (operand[0] >> 3 & 7) == 2;
        if (has_opcode && operand_length(operand, length) == length)
            return true;
    }
    return false;
}

static bool ends_with_direct_call(const uint8_t *end, size_t size)
{
    return size >= 5 && (end[-5] == 0xe8 || end[-5] == BREAKPOINT);
}

bool sm_x86_ends_with_call(const uint8_t *code, size_t size)
{
    const uint8_t *end = code + size;
    return ends_with_direct_call(end, size) || (size >= 1 && end[-1] == NOP) ||
           ends_with_operand(end, size, false) || ends_with_operand(end, size, true);
}

/*
 * An indirect call can itself end in the nop's byte. A direct one before that byte is the likelier
 * if it reaches under 16 MB. After a wrong choice a scan finds no record, and refuses.
 */
uint32_t sm_x86_nop_after_call(const uint8_t *code, size_t size)
{
    const uint8_t *last = code + size - 1;
    if (size < 3 || *last != NOP)
        return 0;
    bool is_direct = ends_with_direct_call(last, size - 1);
    if (is_direct && (last[-1] == 0 || last[-1] == 0xff))
        return 1;
    return !ends_with_operand(last + 1, size, false) &&
           (is_direct || ends_with_operand(last, size - 1, false));
}

/* The 4 bytes that end an instruction of `length` bytes count from its end. */
static uint64_t relative_target(const uint8_t *code, size_t length, uint64_t address)
{
    return address + length + (uint64_t)(int32_t)sm_load(code + length - 4, 4, false);
}

sm_named_call sm_x86_read_call(const uint8_t *code, size_t size, uint64_t address)
{
    if (size >= 5 && code[0] == 0xe8)
        return (sm_named_call){relative_target(code, 5, address), 5, 1, false};
    if (size >= 6 && code[0] == 0xff && code[1] == 0x15)
        return (sm_named_call){relative_target(code, 6, address), 6, 2, true};
    return (sm_named_call){0};
}

/* The jump may follow an endbr64, mold's move of the stub's number, and a bnd prefix. */
uint64_t sm_x86_slot_of_stub(const uint8_t *code, size_t size, uint64_t address)
{
    size_t at = size >= 4 && memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0;
    at += at + 2 <= size && code[at] == 0x41 && code[at + 1] == 0xbb ? 6 : 0;
    at += at < size && code[at] == 0xf2;
    return at + 6 <= size && code[at] == 0xff && code[at + 1] == 0x25
               ? relative_target(code, at + 6, address)
               : 0;
}

#define STARTS_WITH(code, size, bytes) \
    ((size) >= sizeof(bytes) - 1 && memcmp(code, bytes, sizeof(bytes) - 1) == 0)

uint8_t sm_x86_read_prologue(const uint8_t *code, size_t size)
{
    uint8_t found = 0;
    for (; size; code++, size--) {
        /* push %rbp; mov %rsp, %rbp */
        if (STARTS_WITH(code, size, "\x55\x48\x89\xe5"))
            return 0;
        /* bts $60, %rbp */
        if (STARTS_WITH(code, size, "\x48\x0f\xba\xed\x3c"))
            found = SM_PROLOGUE_TAGS_FP;
        /* push %rbp; push %r14 or push $0; lea 8(%rsp), %rbp */
        if (STARTS_WITH(code, size, "\x55\x41\x56\x48\x8d\x6c\x24\x08") ||
            STARTS_WITH(code, size, "\x55\x6a\x00\x48\x8d\x6c\x24\x08"))
            return found | SM_PROLOGUE_HIDES_CONTEXT;
    }
    return 0;
}
