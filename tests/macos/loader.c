/*
 * loader DYLD SYSTEM PROGRAM ARGUMENT...: runs a Mach-O program on Linux. Its input is trusted, and
 * has chained fixups. The stand-ins call its functions named guest_, and any other NAME of Linux's,
 * as host_NAME.
 */
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define FAILED 125
#define MOST_IMAGES 256
#define MOST_HOOKS 64
#define LOCALS_SIZE (1 << 14)

/* Load commands, and then kinds of section. */
enum {
    SYMBOLS = 0x02,
    NEEDS = 0x0c,
    SEGMENT = 0x19,
    MAIN = 0x28,
    FIXUPS = 0x34,
    CONSTRUCTORS = 0x09,
    LOCAL_DATA = 0x11,
    LOCAL_ZEROES = 0x12,
    LOCAL_VARIABLES = 0x13,
    CONSTRUCTOR_OFFSETS = 0x16,
};

typedef struct segment {
    uint32_t kind, size;
    char name[16];
    uint64_t address, span, offset, file_size;
    uint32_t most_access, access, section_count, flags;
} segment;

typedef struct section {
    char name[16], segment[16];
    uint64_t address, size;
    uint32_t offset, alignment, relocations[2], flags, reserved[3];
} section;

typedef struct symbol {
    uint32_t name;
    uint8_t kind, section;
    uint16_t flags;
    uint64_t address;
} symbol;

typedef struct image {
    const char *path, *file;
    char *base; /* NULL once it is closed. */
    char *slide;
    size_t size, needed_count, opens;
    const struct image *needed[16];
} image;

typedef void watcher(const void *header, intptr_t slide);

static image images[MOST_IMAGES], *const system_image = images + 1, *images_end = images;
static const image *program_image = images;
static watcher *watchers[2][MOST_HOOKS]; /* Of loads, and of unloads. */
static void *constructors[MOST_HOOKS];
static size_t constructors_run, constructor_count;
static char first_locals[LOCALS_SIZE];
static size_t locals_used;
__thread _Alignas(64) char guest_locals[LOCALS_SIZE];

/* A variable's descriptor is this function, a key and an offset. It must keep most registers. */
void find_local(void);
#ifdef __x86_64__
__asm__(".text; find_local: mov %fs:0, %rax; lea guest_locals@tpoff(%rax), %rax;"
        "add 16(%rdi), %rax; ret");
#else
__asm__(".text; find_local: ldr x16, [x0, 16]; mrs x0, tpidr_el0; add x0, x0, x16;"
        "add x0, x0, :tprel_hi12:guest_locals; add x0, x0, :tprel_lo12_nc:guest_locals; ret");
#endif

/* The next of that kind after `last`, which starts as NULL. */
static const void *next_command(const image *in, unsigned kind, const void *last)
{
    const uint32_t *header = (const void *)in->file, *end = header + 8 + header[5] / 4;
    const uint32_t *at =
        last ? (const uint32_t *)last + ((const uint32_t *)last)[1] / 4 : header + 8;
    while (at < end && (at[0] & 0xff) != kind)
        at += at[1] / 4;
    return at < end ? at : NULL;
}

static void each_section(image *in, void (*visit)(image *, const section *, unsigned kind))
{
    for (const segment *part = NULL; (part = next_command(in, SEGMENT, part));) {
        const section *all = (const void *)(part + 1);
        for (size_t i = 0; i < part->section_count; i++)
            visit(in, all + i, all[i].flags & 0xff);
    }
}

void *guest_symbol(const image *in, const char *name);
void *guest_symbol(const image *in, const char *name)
{
    const uint32_t *table = next_command(in, SYMBOLS, NULL);
    const symbol *all = (const void *)(in->file + table[2]);
    for (size_t i = 0; in->base && i < table[3]; i++) {
        if (all[i].kind == 0xf && strcmp(in->file + table[4] + all[i].name, name) == 0)
            return in->slide + all[i].address;
    }
    return NULL;
}

static void missing(void)
{
    errx(FAILED, "the stand-in lacks a function that was called");
}

/* These are the same on both systems. */
static void *find_on_host(const char *name)
{
    static const char same[] =
        " abort alarm aligned_alloc atoi atol bzero __bzero calloc exit _exit _Exit fflush "
        "flockfile fork fputc"
        " fputs free funlockfile fwrite getenv getpid _longjmp malloc memchr memcmp memcpy memmem"
        " memmove memset mprotect munmap posix_memalign putchar puts realloc sched_yield _setjmp"
        " setvbuf signal stpcpy strchr strcmp strcpy strcspn strdup strlen strncasecmp strncmp"
        " strnlen strspn strstr strtoul tdelete tfind tsearch usleep wait waitpid write ";
    if (strncmp(name, "host_", 5) == 0)
        return dlsym(RTLD_DEFAULT, name + 5);
    /* glibc's setjmp() would need a larger buffer. */
    if (strcmp(name, "setjmp") == 0 || strcmp(name, "longjmp") == 0)
        return dlsym(RTLD_DEFAULT, name - 1);
    for (const char *found = same; (found = strstr(found + 1, name));) {
        if (found[-1] == ' ' && found[strlen(name)] == ' ')
            return dlsym(RTLD_DEFAULT, name);
    }
    return (void *)missing;
}

/* Ordinals below 1 are this image, the program, any image, and the first weak definition. */
static char *bind(const image *from, int ordinal, const char *name)
{
    void *found = ordinal < -1 ? NULL
                               : guest_symbol(ordinal > 0 ? from->needed[ordinal - 1]
                                              : ordinal   ? program_image
                                                          : from,
                                              name);
    for (const image *each = images; ordinal < -1 && !found && each < images_end; each++)
        found = guest_symbol(each, name);
    return found ? found : find_on_host(name + 1);
}

static void fix_chain(const image *in, const uint32_t *head, bool counts_from_base, char *at)
{
    for (uint64_t step = 1; step; at += 4 * step) {
        uint64_t link = *(uint64_t *)at;
        step = link >> 51 & 0xfff;
        const uint32_t *import = head + head[2] / 4 + (link & 0xffffff) * head[5];
        *(char **)at =
            link >> 63 ? bind(in, (int8_t)*import, (const char *)head + head[3] + (*import >> 9)) +
                             (link >> 24 & 0xff) + (head[5] == 2 ? (int32_t)import[1] : 0)
                       : (counts_from_base ? in->base : in->slide) + (link & 0xfffffffff) +
                             ((link >> 36 & 0xff) << 56);
    }
}

static void fix(const image *in)
{
    const uint32_t *command = next_command(in, FIXUPS, NULL);
    if (!command)
        errx(FAILED, "link %s with -fixup_chains", in->path);
    const uint32_t *head = (const void *)(in->file + command[2]), *all = head + head[1] / 4;
    for (size_t i = 0; i < all[0]; i++) {
        const uint16_t *starts = (const void *)((const char *)all + all[1 + i]);
        for (size_t page = 0; all[1 + i] && page < starts[10]; page++) {
            if (starts[11 + page] != 0xffff)
                fix_chain(in, head, starts[3] == 6,
                          in->base + *(const uint64_t *)(starts + 4) + page * starts[2] +
                              starts[11 + page]);
        }
    }
}

static size_t image_locals;
static uint64_t first_local;

/* A thread that is older than the image finds zeroes in its variables. */
static void place_locals(image *in, const section *one, unsigned kind)
{
    char **words = (char **)(in->slide + one->address);
    for (size_t i = 0; kind == LOCAL_VARIABLES && i < one->size / 8; i += 3) {
        words[i] = (void *)find_local;
        words[i + 2] += image_locals;
    }
    if (kind != LOCAL_DATA && kind != LOCAL_ZEROES)
        return;
    first_local = first_local ? first_local : one->address;
    size_t at = image_locals + one->address - first_local;
    if ((locals_used = (at + one->size + 63) / 64 * 64) > LOCALS_SIZE)
        errx(FAILED, "%s has too many thread-local variables", in->path);
    memcpy(guest_locals + at, memcpy(first_locals + at, words, one->size), one->size);
}

static void queue_constructors(image *in, const section *one, unsigned kind)
{
    const void *all = in->slide + one->address;
    for (size_t i = 0; kind == CONSTRUCTOR_OFFSETS && i < one->size / 4; i++)
        constructors[constructor_count++ % MOST_HOOKS] = in->base + ((const uint32_t *)all)[i];
    for (size_t i = 0; kind == CONSTRUCTORS && i < one->size / 8; i++)
        constructors[constructor_count++ % MOST_HOOKS] = ((void *const *)all)[i];
}

static void map_segments(image *in)
{
    uint64_t low = UINT64_MAX;
    for (const segment *part = NULL; (part = next_command(in, SEGMENT, part));) {
        low = part->most_access && part->address < low ? part->address : low;
        in->size = part->address + part->span - low;
    }
    if (!in->size)
        errx(FAILED, "%s has no segments", in->path);
    in->base = mmap(NULL, in->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    in->slide = in->base - low;
    for (const segment *part = NULL; (part = next_command(in, SEGMENT, part));)
        memcpy(in->slide + part->address, in->file + part->offset, part->file_size);
}

static void protect_segments(const image *in)
{
    const uint32_t is_constant = 0x10;
    __builtin___clear_cache(in->base, in->base + in->size);
    for (const segment *part = NULL; (part = next_command(in, SEGMENT, part));) {
        if (part->most_access)
            mprotect(in->slide + part->address, part->span,
                     part->flags & is_constant ? PROT_READ : (int)part->access);
    }
}

static void tell_watchers(const image *in, bool is_unload)
{
    for (watcher **each = watchers[is_unload]; *each; each++)
        (*each)(in->base, (intptr_t)in->slide);
}

image *guest_open(const char *path);
image *guest_open(const char *path) /* NOLINT(misc-no-recursion) */
{
    for (image *each = images; each < images_end; each++) {
        if (each->base && strcmp(basename(each->path), basename(path)) == 0)
            return each->opens++, each;
    }
    struct stat facts;
    int fd = open(path, O_RDONLY);
    if (fd < 0 || fstat(fd, &facts) != 0 || images_end == images + MOST_IMAGES)
        err(FAILED, "%s", path);
    image *in = images_end++;
    *in = (image){strdup(path), mmap(NULL, (size_t)facts.st_size, PROT_READ, MAP_PRIVATE, fd, 0),
                  .opens = 1};
    close(fd);
    map_segments(in);
    if (in == images) /* No linker here makes a file of dyld's type. */
        ((uint32_t *)in->base)[3] = 7;
    for (const uint32_t *command = NULL; (command = next_command(in, NEEDS, command));) {
        const char *name = (const char *)command + command[2];
        in->needed[in->needed_count++] =
            strstr(name, "libSystem") ? system_image : guest_open(name);
    }
    fix(in);
    image_locals = locals_used;
    first_local = 0;
    each_section(in, place_locals);
    each_section(in, queue_constructors);
    protect_segments(in);
    tell_watchers(in, false);
    return in;
}

void guest_close(image *in);
void guest_close(image *in)
{
    if (--in->opens)
        return;
    tell_watchers(in, true);
    munmap(in->base, in->size);
    in->base = NULL;
}

void *guest_next_constructor(void);
void *guest_next_constructor(void)
{
    return constructors_run < constructor_count ? constructors[constructors_run++ % MOST_HOOKS]
                                                : NULL;
}

static image *image_at(const char *address)
{
    for (image *each = images; each < images_end; each++) {
        if (each->base && (size_t)(address - each->base) < each->size)
            return each;
    }
    return NULL;
}

/* dyld leaves itself out. A watch cannot be ended, so dyld never unloads the watcher's image. */
void guest_watch(bool is_unload, watcher *tell);
void guest_watch(bool is_unload, watcher *tell)
{
    image_at((const char *)tell)->opens++;
    for (const image *each = system_image; !is_unload && each < images_end; each++) {
        if (each->base)
            tell(each->base, (intptr_t)each->slide);
    }
    watcher **free_place = watchers[is_unload];
    while (*free_place)
        free_place++;
    *free_place = tell;
}

void *guest_image_at(const char *address, const char **path);
void *guest_image_at(const char *address, const char **path)
{
    const image *in = image_at(address);
    return in ? (*path = in->path, in->base) : NULL;
}

void guest_start_thread(void);
void guest_start_thread(void)
{
    memcpy(guest_locals, first_locals, LOCALS_SIZE);
}

int main(int argc, char **argv)
{
    if (argc < 4)
        errx(FAILED, "usage: loader DYLD SYSTEM PROGRAM ARGUMENT...");
    void (*start)(void *, int, char **) = guest_symbol(guest_open(argv[1]), "_enter");
    guest_open(argv[2]);
    program_image = images_end;
    const image *program = guest_open(argv[3]);
    const uint64_t *entry = next_command(program, MAIN, NULL);
    if (!start || !entry)
        errx(FAILED, "%s is not a program", argv[3]);
    start(program->base + entry[1], argc - 3, argv + 3);
}
