/*
 * windows_jit DLL HOW: copies a loaded library to fresh memory, as a JIT would have made it, and
 * runs the copy. HOW its function table is passed: given, registered, none, or eh_frame.
 */
#include "support/collector.h"
#include "support/libraries.h"

#include <inttypes.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    gc_start((sm_index_options){.flags = SM_INDEX_VERIFY}, true);
    char *original = argc == 3 ? (char *)open_library(argv[1]) : NULL;
    if (!original)
        return 2;
    IMAGE_NT_HEADERS64 *headers = (void *)(original + ((IMAGE_DOS_HEADER *)original)->e_lfanew);
    size_t size = headers->OptionalHeader.SizeOfImage;
    char *copy = VirtualAlloc(NULL, size, MEM_RESERVE | MEM_COMMIT, PAGE_EXECUTE_READWRITE);
    memcpy(copy, original, size);
    for (uintptr_t *word = (uintptr_t *)copy; word < (uintptr_t *)(copy + size); word++)
        *word += *word - (uintptr_t)original < size ? (uintptr_t)(copy - original) : 0;

    sm_code code = {.size = sizeof code, .name = "copy"};
    IMAGE_SECTION_HEADER *section = IMAGE_FIRST_SECTION(headers);
    while (memcmp(section->Name, ".llvm_st", 8) != 0)
        section++;
    code.map = copy + section->VirtualAddress;
    code.map_size = section->Misc.VirtualSize;
    IMAGE_DATA_DIRECTORY table =
        headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_EXCEPTION];
    RUNTIME_FUNCTION *rows = (void *)(copy + table.VirtualAddress);
    DWORD count = table.Size / sizeof *rows;
    entry_fn *entry = (entry_fn *)(copy + ((char *)find_entry((HMODULE)original) - original));
    close_library((HMODULE)original);

    if (strcmp(argv[2], "given") == 0) {
        code.function_table = rows;
        code.function_count = count;
        code.image_base = (uintptr_t)copy;
    } else if (strcmp(argv[2], "registered") == 0) {
        RtlAddFunctionTable(rows, count, (uintptr_t)copy);
    } else if (strcmp(argv[2], "eh_frame") == 0) {
        code.eh_frame = rows;
        code.eh_frame_size = table.Size;
    }
    sm_error err;
    sm_module *module;
    gc_require(sm_index_add(gc_index, &code, &module, &err), &err);
    uint64_t result = entry();
    sm_index_remove(gc_index, module);
    printf("%" PRIu64 " %" PRIu64 "\n", result, gc_stop().roots);
    return 0;
}
