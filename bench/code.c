#include "code.h"

#include "timing.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stackmap/inspect.h>
#include <sys/mman.h>
#include <unistd.h>

static sm_parser loaded_map(const char *path, uintptr_t bias)
{
    int fd = open(path, O_RDONLY);
    size_t size = (size_t)lseek(fd, 0, SEEK_END);
    void *file = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    sm_object *object;
    if (file == MAP_FAILED || sm_object_open(file, size, &object, NULL) != SM_OK ||
        sm_object_get_info(object)->map_count != 1)
        die("cannot find the library's stack map");

    const sm_map_section *map = sm_object_get_info(object)->maps;
    sm_parser parser;
    sm_parser_init(&parser, (const void *)(bias + map->address), map->size, SM_ORDER_NATIVE);
    sm_object_close(object);
    munmap(file, size);
    close(fd);
    return parser;
}

static void *open_library(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    if (!library)
        die(dlerror());
    return library;
}

function_list load_functions(const char *path)
{
    managed_fn *const *const *extent = dlsym(open_library(path), "extent");
    if (!extent)
        die("the library lists no functions");
    return (function_list){extent[0], (size_t)(extent[1] - extent[0])};
}

managed_code load_code(const char *path)
{
    struct link_map *loaded;
    if (dlinfo(open_library(path), RTLD_DI_LINKMAP, &loaded) != 0)
        die(dlerror());
    return (managed_code){load_functions(path), loaded_map(path, loaded->l_addr)};
}

sm_index *synced_index(sm_index_options options)
{
    sm_index *index;
    sm_error err;
    options.size = sizeof options;
    options.flags |= SM_INDEX_STATEPOINTS_BY_SHAPE;
    if (sm_index_create(&options, &index, &err) != SM_OK || sm_index_sync(index, &err) != SM_OK)
        die(err.message);
    return index;
}
