/* musl never unloads an object, shows none before it is ready, and has no unwind data of its own.
 */
#include "arch/native.h"
#include "os/linux/libc.h"
#include "os/thread.h"

#include <sys/auxv.h>
#include <sys/resource.h>

#define LARGEST_MAIN_STACK SM_BIT(30)

_Static_assert(sizeof(sm_exit_hook) >= sizeof(struct __ptcb), "a hook is too small");

SM_IMPORTED void __libc_start_main(void);

/* For the first thread, musl reports only as much as has been used so far. */
sm_span sm_libc_whole_stack(sm_span reported)
{
    struct rlimit limit;
    uint64_t end = sm_span_end(reported);
    /* The kernel puts those random bytes just above the first thread's stack. */
    bool is_main = getauxval(AT_RANDOM) - reported.start < reported.size + SM_BIT(20);
    if (!is_main || getrlimit(RLIMIT_STACK, &limit) != 0)
        return reported;
    uint64_t size = sm_max(sm_min(limit.rlim_cur, LARGEST_MAIN_STACK), reported.size);
    return (sm_span){end - size, size};
}

/*
 * What calls main() or a thread's function next calls `ending`. gcc puts it just before
 * `neighbour`, and clang within so many bytes `after`.
 */
static void find_starter(const sm_image *image, uint64_t neighbour, uint64_t after, uint64_t ending,
                         sm_first_frames *found)
{
    const uint64_t before = 256, after_return = 4;
    uint64_t start = sm_max(neighbour - before, image->code_start);
    uint64_t end = sm_min(neighbour + after, image->code_end);
    if (neighbour < image->code_start || neighbour >= image->code_end ||
        sm_image_bytes_at(image, start) < end - start)
        return;
    for (uint64_t at = start; at < end; at++) {
        if (SM_NATIVE_ARCH->read_call(sm_pointer(at), end - at, at).target == ending)
            sm_add_first_frames(found, (sm_span){at - after_return, after_return + 1});
    }
}

void sm_libc_find_first_frames(const sm_image *image, sm_first_frames *found)
{
    find_starter(image, (uintptr_t)__libc_start_main, 256, (uintptr_t)exit, found);
    find_starter(image, (uintptr_t)pthread_create, 2048, (uintptr_t)pthread_exit, found);
}

uint64_t sm_context_end_address(void)
{
    return 0;
}

bool sm_find_mapping(uint64_t address, sm_span *found)
{
    (void)address, (void)found;
    return false;
}

bool sm_is_still_loaded(sm_fingerprint fingerprint, uint64_t address)
{
    (void)fingerprint, (void)address;
    return true;
}

void sm_libc_describe(const sm_image *image, sm_loaded_object *object)
{
    (void)image, (void)object;
}

bool sm_libc_notices_closing(void)
{
    return true;
}

bool sm_libc_is_relocating(const sm_image *image, sm_bytes map)
{
    (void)image, (void)map;
    return false;
}

uint64_t sm_libc_header_of(const struct link_map *object)
{
    return object->l_addr;
}

/*
 * musl-gcc links the libgcc that was built for glibc, whose unwinder calls _dl_find_object. Nothing
 * that can pass an exception on would link without one. This is the start of its result.
 */
typedef struct found_object {
    uint64_t flags, start, end, link_map, unwind_index;
} found_object;

static int find_around_start(struct dl_phdr_info *info, size_t size, void *data)
{
    (void)size;
    found_object *found = data;
    sm_image image;
    sm_image_init(&image, info, false);
    if (found->start < image.code_start || found->start >= image.code_end)
        return 0;
    *found = (found_object){0, image.code_start, image.code_end, 0, image.eh_frame_hdr.address};
    return 1;
}

int _dl_find_object(void *address, found_object *found);
__attribute__((weak)) int _dl_find_object(void *address, found_object *found)
{
    found->start = (uintptr_t)address;
    return dl_iterate_phdr(find_around_start, found) ? 0 : -1;
}
