/* Loaded images on Windows. Their own headers say where everything is, so no file is opened. */
#include "base/reader.h"
#include "format/pass_output.h"
#include "os/windows/images.h"

#include <windows.h>

const sm_unwind_format *const sm_added_unwind_format = &sm_pdata_format;

static const void *within(const sm_image *image, uint64_t offset)
{
    return sm_pointer(image->base + offset);
}

static const IMAGE_NT_HEADERS64 *headers_of(const sm_image *image)
{
    return within(image, (uint64_t)((const IMAGE_DOS_HEADER *)within(image, 0))->e_lfanew);
}

#define FOR_EACH_SECTION(section, image)                                                    \
    for (const IMAGE_SECTION_HEADER *(section) = IMAGE_FIRST_SECTION(headers_of(image)),    \
                                    *end_ = (section) +                                     \
                                            headers_of(image)->FileHeader.NumberOfSections; \
         (section) < end_; (section)++)

static sm_bytes directory(const sm_image *image, unsigned number)
{
    const IMAGE_OPTIONAL_HEADER64 *header = &headers_of(image)->OptionalHeader;
    IMAGE_DATA_DIRECTORY place = number < header->NumberOfRvaAndSizes
                                     ? header->DataDirectory[number]
                                     : (IMAGE_DATA_DIRECTORY){0};
    bool is_there = place.VirtualAddress && sm_fits(place.VirtualAddress, place.Size, image->size);
    return (sm_bytes){within(image, place.VirtualAddress), is_there ? place.Size : 0};
}

static bool is_named(const char *path, const char *name)
{
    const char *slash = strrchr(path, '\\');
    return !_stricmp(slash ? slash + 1 : path, name);
}

static void describe(sm_loaded_object *object)
{
    const sm_image *image = object->image;
    if (is_named(object->name, "ntdll.dll"))
        object->first_frames.leave = sm_leave_ntdll;
    /* Threads and fibers start in one of these. */
    if (object->first_frames.leave || is_named(object->name, "kernelbase.dll") ||
        is_named(object->name, "kernel32.dll")) {
        object->first_frames.return_to_zero = true;
        object->fingerprint = (sm_fingerprint){0};
    }
    FOR_EACH_SECTION (section, image) {
        sm_span code = {image->base + section->VirtualAddress, section->Misc.VirtualSize};
        if (!(section->Characteristics & IMAGE_SCN_MEM_EXECUTE))
            continue;
        object->code_start = object->code_end ? sm_min(object->code_start, code.start) : code.start;
        object->code_end = sm_max(object->code_end, sm_span_end(code));
        if (memcmp(section->Name, SM_COFF_MANAGED_SECTION, IMAGE_SIZEOF_SHORT_NAME) == 0)
            object->managed = code;
    }
}

void sm_visit_loaded_objects(sm_object_visitor *visitor)
{
    sm_visit_listed_images(visitor, sm_images_hold(), describe);
    sm_images_release();
}

/*
 * After any padding and empty maps: a version, a count of functions, and the first one's address in
 * this image.
 */
static bool starts_as_a_map(const sm_image *image, sm_bytes bytes)
{
    sm_reader in = sm_reader_at(bytes.data, bytes.size, 0, false);
    uint64_t head = 0;
    bool has_empty_map = false;
    while ((!head || head == 3) && !in.overrun)
        has_empty_map |= (head = sm_read(&in, 8)) == 3;
    if (in.overrun)
        return has_empty_map;
    sm_read(&in, 8);
    return (uint32_t)head - 1 < 3 && head >> 32 && sm_read(&in, 8) - image->base < image->size;
}

/* With debug data, GNU ld keeps the whole name, as "/" and a place in a table that is not loaded.
 */
static bool is_map(const sm_image *image, const IMAGE_SECTION_HEADER *section, sm_bytes bytes)
{
    const DWORD kind = IMAGE_SCN_MEM_READ | IMAGE_SCN_MEM_DISCARDABLE | IMAGE_SCN_MEM_EXECUTE;
    return memcmp(section->Name, ".llvm_st", IMAGE_SIZEOF_SHORT_NAME) == 0 ||
           (section->Name[0] == '/' && (section->Characteristics & kind) == IMAGE_SCN_MEM_READ &&
            starts_as_a_map(image, bytes));
}

sm_status sm_find_loaded_sections(const sm_loaded_object *object, bool may_open_files,
                                  sm_loaded_sections *sections, sm_error *err)
{
    const sm_image *image = object->image;
    sm_bytes rows = directory(image, IMAGE_DIRECTORY_ENTRY_EXCEPTION);
    sections->unwind.format = &sm_pdata_format;
    sections->unwind.pdata =
        (sm_pdata){rows.data, rows.size / sizeof(sm_pdata_row), image->base, NULL, image->size};
    /* A runtime that forbids files adds its maps itself, on every system alike. */
    FOR_EACH_SECTION (section, image) {
        sm_bytes bytes = {within(image, section->VirtualAddress), section->Misc.VirtualSize};
        if (memcmp(section->Name, SM_COFF_GLOBALS_SECTION, IMAGE_SIZEOF_SHORT_NAME) == 0)
            sections->globals = bytes;
        if (may_open_files && is_map(image, section, bytes) && !SM_APPEND(&sections->maps, bytes))
            return SM_OUT_OF_MEMORY(err);
    }
    return SM_OK;
}

/* Only exports have names in a loaded image. */
sm_status sm_find_loaded_symbols(const sm_loaded_object *object, sm_loaded_symbols *symbols)
{
    const sm_image *image = object->image;
    sm_bytes table = directory(image, IMAGE_DIRECTORY_ENTRY_EXPORT);
    const IMAGE_EXPORT_DIRECTORY *exports = (const void *)table.data;
    for (size_t i = 0; table.size >= sizeof *exports && i < exports->NumberOfNames; i++) {
        const DWORD *addresses = within(image, exports->AddressOfFunctions);
        const DWORD *names = within(image, exports->AddressOfNames);
        const WORD *numbers = within(image, exports->AddressOfNameOrdinals);
        sm_function_name name = {image->base + addresses[numbers[i]], within(image, names[i])};
        if (!SM_APPEND(&symbols->functions, name))
            return SM_ERR_MEMORY;
    }
    return SM_OK;
}

/* No image's map can name another's function. */
uint64_t sm_loaded_own_definition(const sm_loaded_object *object, const uint8_t *field)
{
    (void)object, (void)field;
    return 0;
}
