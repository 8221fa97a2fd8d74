/* Finds the patchpoint of patchpoint.ll by its ID, and writes x86-64 code into it. */
#include <inttypes.h>
#include <stackmap.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* As in patchpoint.ll. A record does not give the size of its patch area. */
#define DISCOUNT_ID 7001
#define PATCH_BYTES 16

#define NOP 0x90

int64_t price(int64_t count, int64_t each, int64_t postage);

/* By DWARF number, which is not the number that instructions use. */
static const struct {
    const char *name;
    uint8_t encoding;
} registers[] = {
    {"rax", 0},  {"rdx", 2},  {"rcx", 1},  {"rbx", 3},  {"rsi", 6},  {"rdi", 7},
    {"rbp", 5},  {"rsp", 4},  {"r8", 8},   {"r9", 9},   {"r10", 10}, {"r11", 11},
    {"r12", 12}, {"r13", 13}, {"r14", 14}, {"r15", 15},
};
#define REGISTER_COUNT (sizeof registers / sizeof *registers)

static _Noreturn void die(const char *message)
{
    fprintf(stderr, "patchpoint: %s\n", message);
    exit(EXIT_FAILURE);
}

static const char *name_of(uint16_t reg)
{
    return reg < REGISTER_COUNT ? registers[reg].name : "another register";
}

static uint8_t encoding_of(const sm_location *location)
{
    if (location->kind != SM_LOCATION_REGISTER || location->reg >= REGISTER_COUNT)
        die("an argument is not in a general register");
    return registers[location->reg].encoding;
}

static void show_site(const sm_site *site)
{
    printf("patchpoint %" PRIu64 " at %#" PRIxPTR ", %" PRIuPTR " bytes into its function\n",
           site->id, site->address, site->address - site->function);
    for (uint16_t i = 0; i < site->location_count; i++)
        printf("  location %d bytes in %s\n", site->locations[i].size,
               name_of(site->locations[i].reg));
    /* A patch must leave these as it found them. */
    for (uint16_t i = 0; i < site->live_out_count; i++)
        printf("  live-out %d bytes in %s\n", site->live_outs[i].size,
               name_of(site->live_outs[i].reg));
}

/* sub %each, 0(%total), in the one form that suits every pair of registers. */
static void assemble_discount(const sm_site *site, uint8_t code[PATCH_BYTES])
{
    uint8_t total = encoding_of(&site->locations[0]), each = encoding_of(&site->locations[1]);
    const uint8_t subtract[] = {
        0x48 | (each >> 3) << 2 | total >> 3, /* REX.W, and the registers' high bits */
        0x29,                                 /* sub */
        0x44 | (each & 7) << 3,               /* ModRM: a SIB byte and a displacement follow */
        0x20 | (total & 7),                   /* SIB: no index */
        0,
    };
    /* LLVM's no-ops are several bytes long, so fill the whole area or leave half of one behind. */
    memset(code, NOP, PATCH_BYTES);
    memcpy(code, subtract, sizeof subtract);
}

/* No other thread may be running the patch area meanwhile. */
static void patch(const sm_site *site, const uint8_t code[PATCH_BYTES])
{
    uintptr_t page = site->address & -(uintptr_t)sysconf(_SC_PAGESIZE);
    size_t size = site->address + PATCH_BYTES - page;
    /* The pages stay executable, since this very function may lie in them. */
    if (mprotect((void *)page, size, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
        die("cannot make the code writable");
    memcpy((void *)site->address, code, PATCH_BYTES);
    if (mprotect((void *)page, size, PROT_READ | PROT_EXEC) != 0)
        die("cannot protect the code again");
}

int main(void)
{
    sm_index *index;
    sm_error err;
    if (sm_index_create(NULL, &index, &err) != SM_OK || sm_index_sync(index, &err) != SM_OK)
        die(err.message);

    /* IDs need not be unique: inlining or unrolling can copy a patchpoint. */
    sm_site site;
    if (sm_index_sites_with_id(index, NULL, DISCOUNT_ID, &site, 1) != 1 || site.location_count != 2)
        die("expected one patchpoint, with two arguments");

    uint8_t original[PATCH_BYTES], discount[PATCH_BYTES];
    memcpy(original, (const void *)site.address, PATCH_BYTES);
    assemble_discount(&site, discount);
    show_site(&site);

    const int64_t count = 3, each = 250, postage = 40;
    int64_t before = price(count, each, postage);
    patch(&site, discount);
    int64_t patched = price(count, each, postage);
    patch(&site, original);
    int64_t restored = price(count, each, postage);
    sm_index_destroy(index);

    bool right = patched == before - each && restored == before;
    printf("price %" PRId64 ", patched %" PRId64 ", restored %" PRId64 " (%s)\n", before, patched,
           restored, right ? "right" : "WRONG");
    return !right;
}
