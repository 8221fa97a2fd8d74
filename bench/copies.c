#include "copies.h"

#include "timing.h"

#include <string.h>
#include <sys/mman.h>

#define ROOM_PER_MODULE ((size_t)32768)
#define MOST_FUNCTIONS 100

/* Where LLVM's 32-bit, pc-relative FDEs keep their fields. */
enum {
    FDE_CIE = 4,
    FDE_START = 8,
    FDE_LENGTH = 12
};

const void *_Unwind_Find_FDE(void *pc, void *bases[3]);

typedef struct original {
    sm_function entry;
    const uint8_t *records;
    size_t records_size;
    const uint8_t *fde;
} original;

typedef struct arenas {
    uint8_t *code, *eh_frame, *map;
} arenas;

static int32_t field(const uint8_t *at)
{
    int32_t value;
    memcpy(&value, at, sizeof value);
    return value;
}

static void set_field(uint8_t *at, ptrdiff_t value)
{
    memcpy(at, &(int32_t){(int32_t)value}, sizeof(int32_t));
}

static uint8_t *append(uint8_t **next, const void *bytes, size_t size)
{
    *next += size;
    return memcpy(*next - size, bytes, size);
}

static uint8_t *append_entry(uint8_t **next, const uint8_t *entry)
{
    return append(next, entry, 4 + (size_t)field(entry));
}

static size_t read_originals(sm_parser parser, original *originals)
{
    sm_blob blob;
    sm_record record;
    if (sm_parser_next(&parser, &blob, NULL) != SM_OK || blob.function_count != MOST_FUNCTIONS)
        die("the library's stack map is not the expected one");
    for (bool more = sm_blob_first_record(&blob, &record); more;) {
        original *owner = &originals[record.function];
        size_t start = record.offset;
        if (!owner->records) {
            void *bases[3];
            owner->entry = sm_blob_function(&blob, record.function);
            owner->records = parser.data + start;
            owner->fde = _Unwind_Find_FDE((void *)(uintptr_t)owner->entry.address, bases);
        }
        more = sm_blob_next_record(&blob, &record);
        owner->records_size += (more ? record.offset : blob.offset + blob.size) - start;
    }
    return blob.function_count;
}

static sm_code copy_module(arenas *next, const original *from, managed_fn **functions)
{
    uint32_t header[4] = {3, FUNCTIONS_IN_MODULE};
    for (int i = 0; i < FUNCTIONS_IN_MODULE; i++)
        header[3] += (uint32_t)from[i].entry.record_count;
    const uint8_t *map = append(&next->map, header, sizeof header);
    const uint8_t *cie =
        append_entry(&next->eh_frame, from->fde + FDE_CIE - field(from->fde + FDE_CIE));

    for (int i = 0; i < FUNCTIONS_IN_MODULE; i++) {
        next->code += -(uintptr_t)next->code % 16;
        uint8_t *code = append(&next->code, (const void *)(uintptr_t)from[i].entry.address,
                               (size_t)field(from[i].fde + FDE_LENGTH));
        functions[i] = (managed_fn *)code;
        uint8_t *fde = append_entry(&next->eh_frame, from[i].fde);
        set_field(fde + FDE_CIE, fde + FDE_CIE - cie);
        set_field(fde + FDE_START, code - (fde + FDE_START));
        uint64_t entry[] = {(uintptr_t)code, from[i].entry.stack_size, from[i].entry.record_count};
        append(&next->map, entry, sizeof entry);
    }
    for (int i = 0; i < FUNCTIONS_IN_MODULE; i++)
        append(&next->map, from[i].records, from[i].records_size);
    return (sm_code){.size = sizeof(sm_code),
                     .map = map,
                     .map_size = (size_t)(next->map - map),
                     .eh_frame = cie,
                     .eh_frame_size = (size_t)(next->eh_frame - cie)};
}

copies make_copies(sm_parser map, size_t module_count)
{
    original originals[MOST_FUNCTIONS] = {0};
    size_t original_count = read_originals(map, originals);
    size_t room = module_count * ROOM_PER_MODULE;
    uint8_t *memory = mmap(NULL, 3 * room, PROT_READ | PROT_WRITE | PROT_EXEC,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        die("cannot map memory for code");

    arenas next = {memory, memory + room, memory + 2 * room};
    copies made = {allocate_zeroed(module_count, sizeof(sm_code)),
                   allocate_zeroed(module_count * FUNCTIONS_IN_MODULE, sizeof(managed_fn *))};
    for (size_t i = 0; i < module_count; i++)
        made.modules[i] = copy_module(&next, &originals[i * FUNCTIONS_IN_MODULE % original_count],
                                      &made.functions[i * FUNCTIONS_IN_MODULE]);
    return made;
}
