#include "os/loader.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static const struct r_debug *loader_state;
static bool was_forked_inside_loader;

bool sm_is_mapped(uint64_t start, uint64_t end)
{
    uint64_t first_page = start & ~(getauxval(AT_PAGESZ) - 1);
    /* msync() itself is a cancellation point. */
    return syscall(SYS_msync, first_page, end - first_page, MS_ASYNC) == 0;
}

static bool loader_is_busy(void)
{
    return loader_state && loader_state->r_state != RT_CONSISTENT;
}

static void start_child(void)
{
    was_forked_inside_loader = loader_is_busy();
}

/* Naming _r_debug would make the library depend on the loader, or get a stale copy of it. */
static int find_loader_state(struct dl_phdr_info *program, size_t size, void *unused)
{
    (void)size, (void)unused;
    for (const Elf64_Phdr *at = program->dlpi_phdr; at < program->dlpi_phdr + program->dlpi_phnum;
         at++) {
        const Elf64_Dyn *tag = sm_pointer(program->dlpi_addr + at->p_vaddr);
        for (; at->p_type == PT_DYNAMIC && tag->d_tag != DT_NULL; tag++) {
            if (tag->d_tag == DT_DEBUG)
                loader_state = sm_pointer(tag->d_un.d_ptr);
        }
    }
    return 1;
}

static __attribute__((constructor(101))) void watch_forks(void)
{
    dl_iterate_phdr(find_loader_state, NULL);
    pthread_atfork(NULL, NULL, start_child);
}

/* False for an object that the loader had only half mapped or unmapped. */
static bool find_segments(const struct link_map *object, struct dl_phdr_info *info)
{
    struct dl_find_object found;
    if (!object->l_prev) {
        info->dlpi_phdr = sm_pointer(getauxval(AT_PHDR));
        info->dlpi_phnum = (Elf64_Half)getauxval(AT_PHNUM);
        return true;
    }
    if (_dl_find_object(object->l_ld, &found) != 0 ||
        !sm_is_mapped((uintptr_t)found.dlfo_map_start, (uintptr_t)found.dlfo_map_start + 1))
        return false;
    const Elf64_Ehdr *header = found.dlfo_map_start;
    info->dlpi_phdr = (const Elf64_Phdr *)((const char *)header + header->e_phoff);
    info->dlpi_phnum = header->e_phnum;
    return true;
}

/*
 * If a thread was inside the loader at a fork, the child's dl_iterate_phdr() may wait for ever for
 * that thread's lock. The list needs no lock there, since nothing can change it any more.
 */
void sm_for_each_loaded_object(sm_object_fn *visit, void *data)
{
    if (!was_forked_inside_loader || !loader_is_busy()) {
        if (was_forked_inside_loader)
            was_forked_inside_loader = false;
        dl_iterate_phdr(visit, data);
        return;
    }
    for (const struct link_map *object = loader_state->r_map; object; object = object->l_next) {
        /* No real count of loads or unloads is this, so the visitor sees that both may differ. */
        struct dl_phdr_info info = {object->l_addr, object->l_name, .dlpi_adds = UINT64_MAX,
                                    .dlpi_subs = UINT64_MAX};
        if (find_segments(object, &info) && visit(&info, sizeof info, data))
            return;
    }
}
