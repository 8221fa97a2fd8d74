/* macos_jit LIBRARY given|registered: copies the library to memory that dyld does not know. */
#include "support/collector.h"

#include <dlfcn.h>
#include <mach-o/loader.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

void __register_frame(const void *fde);

int main(int argc, char **argv)
{
    Dl_info info;
    char *entry = argc == 3 ? dlsym(dlopen(argv[1], RTLD_NOW), "entry") : NULL;
    if (!dladdr(entry, &info))
        return 2;
    const struct mach_header_64 *header = info.dli_fbase;
    char *copy =
        mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANON, -1, 0);
    sm_code code = {.size = sizeof code};
    const struct segment_command_64 *segment = (const void *)(header + 1);
    for (; segment->cmd == LC_SEGMENT_64;
         segment = (const void *)((const char *)segment + segment->cmdsize)) {
        const struct section_64 *all = (const void *)(segment + 1);
        for (const struct section_64 *one = all; one < all + segment->nsects; one++) {
            char *start = memcpy(copy + one->addr, (const char *)header + one->addr, one->size);
            if (strncmp(one->sectname, "__llvm_stackmaps", 16) == 0)
                code.map = start, code.map_size = one->size;
            if (strcmp(one->sectname, "__eh_frame") == 0)
                code.eh_frame = start, code.eh_frame_size = one->size;
        }
    }
    entry = copy + (entry - (const char *)header);
    memcpy((char *)code.map + 16, &entry, sizeof entry);
    if (strcmp(argv[2], "registered") == 0) {
        __register_frame((const char *)code.eh_frame + 4 + *(const uint32_t *)code.eh_frame);
        code.eh_frame = NULL, code.eh_frame_size = 0;
    }

    sm_error err;
    sm_module *module;
    gc_start((sm_index_options){0}, true);
    gc_require(sm_index_add(gc_index, &code, &module, &err), &err);
    printf("%d\n", (int)((uint64_t(*)(void *, void (*)(void)))entry)(box(42), gc_collect));
    return gc_stop().roots != 1;
}
