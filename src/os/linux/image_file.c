#include "os/linux/image_file.h"

#include "object/elf.h"

#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <sys/stat.h>
#include <unistd.h>

#define UNCHECKED(err, cause)                                                                    \
    SM_FAIL(err, SM_ERR_UNCHECKED, 0,                                                            \
            "its file cannot be checked for a stack map (%s); sync while the file is in place, " \
            "or set SM_INDEX_NO_FILES and add the maps yourself",                                \
            cause)

typedef struct file_window {
    uint64_t offset, size;
    uint8_t bytes[1024];
} file_window;

/* Finding a section reads each header and then its name, so each of the two has a window. */
typedef struct buffered_file {
    int fd;
    size_t last_used;
    file_window windows[2];
} buffered_file;

static bool read_at(uint64_t offset, void *out, size_t size, void *data)
{
    buffered_file *file = data;
    if (size > sizeof file->windows->bytes)
        return SM_RETRY(pread(file->fd, out, size, (off_t)offset)) == (ssize_t)size;
    file_window *window = &file->windows[file->last_used];
    if (!sm_fits(offset - window->offset, size, window->size))
        window = &file->windows[file->last_used ^= 1];
    if (!sm_fits(offset - window->offset, size, window->size)) {
        ssize_t got = SM_RETRY(pread(file->fd, window->bytes, sizeof window->bytes, (off_t)offset));
        window->offset = offset;
        window->size = got < 0 ? 0 : (uint64_t)got;
        if (window->size < size)
            return false;
    }
    memcpy(out, window->bytes + (offset - window->offset), size);
    return true;
}

static bool file_holds(const sm_elf *elf, uint64_t offset, const void *expected, size_t size)
{
    uint8_t chunk[512];
    for (size_t done = 0; done < size; done += sizeof chunk) {
        size_t length = sm_min(size - done, sizeof chunk);
        if (!sm_memory_read(&elf->file, offset + done, chunk, length) ||
            memcmp(chunk, (const uint8_t *)expected + done, length) != 0)
            return false;
    }
    return true;
}

static bool is_the_loaded_file(const sm_image *image, const sm_elf *elf)
{
    const struct dl_phdr_info *info = image->info;
    if (elf->segment_count != info->dlpi_phnum ||
        !file_holds(elf, elf->segments_offset, info->dlpi_phdr,
                    info->dlpi_phnum * sizeof *info->dlpi_phdr))
        return false;
    if (!image->build_id.size)
        return !image->header || file_holds(elf, 0, image->header, sizeof *image->header);
    const Elf64_Phdr *notes = image->build_id_segment;
    return file_holds(elf, notes->p_offset, sm_pointer(info->dlpi_addr + notes->p_vaddr),
                      notes->p_filesz);
}

/* Finds the next section of this name in memory. `*index` is 0 when none is left. */
static sm_status next_section(const sm_image *image, const sm_elf *elf, const char *name,
                              uint32_t *index, sm_bytes *bytes, sm_error *err)
{
    sm_elf_section section;
    if (sm_elf_next_named(elf, name, index, &section, NULL) != SM_OK)
        return UNCHECKED(err, "its section headers are damaged");
    if (*index == 0)
        return SM_OK;
    uint64_t address = image->info->dlpi_addr + section.address;
    if (section.size &&
        (!(section.flags & SHF_ALLOC) || sm_image_bytes_at(image, address) < section.size))
        return SM_FAIL(err, SM_ERR_MALFORMED, 0,
                       "the section %s is not loaded; link it as an allocated section", name);
    *bytes = (sm_bytes){sm_pointer(address), section.size};
    return SM_OK;
}

static sm_status read_sections(const sm_image *image, const sm_elf *elf, void *data, sm_error *err)
{
    sm_loaded_sections *sections = data;
    uint32_t index = 0;
    sm_bytes bytes = {0};
    if (!sections->unwind.section.size) {
        SM_TRY(next_section(image, elf, ".eh_frame", &index, &bytes, err));
        sections->unwind.section = (sm_unwind_bytes){bytes.data, bytes.size, (uintptr_t)bytes.data};
    }
    index = 0;
    if (next_section(image, elf, SM_MANAGED_SECTION, &index, &bytes, NULL) == SM_OK && index)
        sections->managed = (sm_span){(uintptr_t)bytes.data, bytes.size};
    index = 0;
    SM_TRY(next_section(image, elf, SM_GLOBALS_SECTION, &index, &sections->globals, err));
    sections->maps.count = 0;
    for (index = 0;;) {
        SM_TRY(next_section(image, elf, SM_ELF_MAP_SECTION, &index, &bytes, err));
        if (index == 0)
            return SM_OK;
        if (!SM_APPEND(&sections->maps, bytes))
            return SM_OUT_OF_MEMORY(err);
    }
}

/* `*bytes` is for free(), even after a failure. A zero follows them. */
static sm_status read_contents(const sm_elf *elf, const sm_elf_section *section, void *bytes)
{
    SM_TRY(sm_elf_check_extent(elf, section, NULL));
    void *copy = *(void **)bytes = calloc(1, section->size + 1);
    if (!copy)
        return SM_ERR_MEMORY;
    return sm_memory_read(&elf->file, section->offset, copy, section->size) ? SM_OK : SM_ERR_IO;
}

static sm_status read_symbols(const sm_image *image, const sm_elf *elf, void *data, sm_error *err)
{
    sm_loaded_symbols *symbols = data;
    sm_elf_section table, texts;
    uint32_t index = 0;
    SM_TRY(sm_elf_next_named(elf, ".symtab", &index, &table, err));
    if (!index)
        SM_TRY(sm_elf_next_named(elf, ".dynsym", &index, &table, err));
    if (!index)
        return SM_OK;
    SM_TRY(sm_elf_section_at(elf, table.link, &texts, err));
    SM_TRY(read_contents(elf, &texts, &symbols->texts));

    Elf64_Sym *all = NULL;
    sm_status status = read_contents(elf, &table, &all);
    /* Exported symbols come last, and are the better names. */
    for (size_t i = table.size / sizeof *all; status == SM_OK && i--;) {
        if (ELF64_ST_TYPE(all[i].st_info) != STT_FUNC || all[i].st_shndx == SHN_UNDEF ||
            all[i].st_name >= texts.size)
            continue;
        sm_function_name name = {image->info->dlpi_addr + all[i].st_value,
                                 symbols->texts + all[i].st_name};
        status = SM_APPEND(&symbols->functions, name) ? SM_OK : SM_ERR_MEMORY;
    }
    free(all);
    return status;
}

typedef struct file_reader {
    sm_status (*read)(const sm_image *image, const sm_elf *elf, void *data, sm_error *err);
    void *data;
    bool *is_worth_retrying;
} file_reader;

static sm_status read_open_file(const sm_image *image, int fd, file_reader reader, sm_error *err)
{
    struct stat facts;
    sm_elf elf;
    buffered_file file = {.fd = fd};
    if (fstat(fd, &facts) != 0 || !S_ISREG(facts.st_mode) ||
        sm_elf_open(&elf, (sm_memory){read_at, &file}, (uint64_t)facts.st_size, NULL) != SM_OK ||
        !is_the_loaded_file(image, &elf))
        return UNCHECKED(err, "the file there is no longer the one that was loaded");
    if (elf.section_count == 0)
        return UNCHECKED(err, "its section headers were stripped");
    return reader.read(image, &elf, reader.data, err);
}

/* A translation could need dlopen, and so the loader's main lock. The "C" locale is static. */
static const char *describe_error(int number)
{
    return strerror_l(number, newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

static sm_status read_path(const sm_image *image, const char *path, file_reader reader,
                           sm_error *err)
{
    int fd = SM_RETRY(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    if (fd < 0) {
        *reader.is_worth_retrying |= errno == EMFILE || errno == ENFILE || errno == ENOMEM;
        return UNCHECKED(err, describe_error(errno));
    }
    sm_status status = read_open_file(image, fd, reader, err);
    close(fd);
    return status;
}

static sm_status read_file(const sm_image *image, const char *given_name, file_reader reader,
                           sm_error *err)
{
    const char *name = image->is_program ? "/proc/self/exe" : image->info->dlpi_name;
    /* Without a build ID, equal headers are weak proof, and only the kernel's names are sure. */
    bool name_will_do = image->build_id.size || strncmp(name, "/proc/", 6) == 0;
    if (name_will_do) {
        sm_status status = read_path(image, name, reader, err);
        if (status != SM_ERR_UNCHECKED)
            return status;
    }

    const char *path = sm_mapped_path(image->paths, image->code_start, image->code_end);
    if (name_will_do && (!path || strstr(path, " (deleted)")))
        path = given_name;
    return read_path(image, path ? path : name, reader, err);
}

sm_status sm_image_read_sections(const sm_image *image, const char *given_name,
                                 sm_loaded_sections *sections, sm_error *err)
{
    return read_file(image, given_name,
                     (file_reader){read_sections, sections, &sections->is_worth_retrying}, err);
}

sm_status sm_image_read_symbols(const sm_image *image, const char *given_name,
                                sm_loaded_symbols *symbols)
{
    return read_file(image, given_name,
                     (file_reader){read_symbols, symbols, &symbols->is_worth_retrying}, NULL);
}
