#include "os/macos/image.h"

#include "format/pass_output.h"

#define FOR_EACH_COMMAND(command, header)                                               \
    for (const struct load_command *(command) = (const void *)((header) + 1);           \
         (const char *)(command) < (const char *)((header) + 1) + (header)->sizeofcmds; \
         (command) = (const void *)((const char *)(command) + (command)->cmdsize))

/* A name of 16 letters has no terminator. */
static bool is_named(const char field[16], const char *name)
{
    return strncmp(field, name, 16) == 0;
}

static void read_section(sm_mach_o_image *image, const struct section_64 *section)
{
    uint64_t start = section->addr + image->slide;
    if (section->flags & (S_ATTR_PURE_INSTRUCTIONS | S_ATTR_SOME_INSTRUCTIONS)) {
        image->code_start = image->code_end ? sm_min(image->code_start, start) : start;
        image->code_end = sm_max(image->code_end, start + section->size);
    }
    const struct {
        const char *name;
        sm_bytes *bytes;
    } wanted[] = {{"__llvm_stackmaps", &image->map},
                  {SM_MACH_O_MANAGED_SECTION, &image->managed},
                  {SM_MACH_O_GLOBALS_SECTION, &image->globals},
                  {"__unwind_info", &image->unwind_info},
                  {"__eh_frame", &image->eh_frame}};
    for (size_t i = 0; i < SM_COUNT(wanted); i++) {
        if (is_named(section->sectname, wanted[i].name))
            *wanted[i].bytes = (sm_bytes){sm_pointer(start), section->size};
    }
}

static const struct segment_command_64 *find_segment(const struct mach_header_64 *header,
                                                     const char *name)
{
    FOR_EACH_COMMAND (command, header) {
        const struct segment_command_64 *segment = (const void *)command;
        if (command->cmd == LC_SEGMENT_64 && is_named(segment->segname, name))
            return segment;
    }
    return NULL;
}

sm_mach_o_image sm_read_loaded_header(uint64_t base)
{
    const struct mach_header_64 *header = sm_pointer(base);
    const struct segment_command_64 *text = find_segment(header, SEG_TEXT);
    const struct segment_command_64 *tables = find_segment(header, SEG_LINKEDIT);
    if (!text || !tables)
        return (sm_mach_o_image){0};
    sm_mach_o_image image = {.slide = base - text->vmaddr, .text_size = text->vmsize};
    /* Where the file would start, if it were all loaded as its tables are. */
    const uint8_t *file = sm_pointer(image.slide + tables->vmaddr - tables->fileoff);
    FOR_EACH_COMMAND (command, header) {
        const struct segment_command_64 *segment = (const void *)command;
        const struct linkedit_data_command *table = (const void *)command;
        for (uint32_t i = 0; command->cmd == LC_SEGMENT_64 && i < segment->nsects; i++)
            read_section(&image, (const struct section_64 *)(segment + 1) + i);
        if (command->cmd == LC_UUID)
            image.uuid = (sm_bytes){((const struct uuid_command *)command)->uuid, 16};
        if (command->cmd == LC_FUNCTION_STARTS)
            image.function_starts = (sm_bytes){file + table->dataoff, table->datasize};
        if (command->cmd == LC_SYMTAB) {
            const struct symtab_command *symbols = (const void *)command;
            image.symbols =
                (sm_bytes){file + symbols->symoff, symbols->nsyms * sizeof(struct nlist_64)};
            image.symbol_texts = (const char *)file + symbols->stroff;
        }
    }
    return image;
}
