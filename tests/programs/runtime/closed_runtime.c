/*
 * With PLUGIN, a runtime that leaves marks and says whether they held. Otherwise managed code that
 * opens it, calls it, closes it, and returns through any marks.
 */
#include <dlfcn.h>
#include <stackmap.h>
#include <stdio.h>

#ifdef PLUGIN
static void count_roots(void **const *slots, size_t count, void *total)
{
    (void)slots;
    *(size_t *)total += count;
}

static bool stays_young(const void *object, void *data)
{
    (void)object, (void)data;
    return false;
}

static void ignore_object(void *object, void *data)
{
    (void)object, (void)data;
}

void scan_twice(void)
{
    sm_index *index;
    sm_error err;
    size_t first = 0, second = 0;
    sm_scan_options options = {sizeof options, .flags = SM_SCAN_LEAVE_MARKS | SM_SCAN_STOP_AT_MARK,
                               .stays_young = stays_young};
    sm_index_options handlers = {sizeof handlers, .visit_object = ignore_object};
    if (sm_index_create(&handlers, &index, &err) || sm_index_sync(index, &err) ||
        sm_scan_with(index, NULL, &options, count_roots, &first, &err) ||
        sm_scan_with(index, NULL, &options, count_roots, &second, &err))
        puts(err.message);
    puts(second < first ? "marked" : "not marked");
    sm_index_destroy(index);
}
#else
uint64_t nest(uint64_t depth, uint64_t (*bottom)(void));
static const char *path;

void *box_in_place(uint64_t value)
{
    static uint64_t box;
    (void)value;
    return &box;
}

void escape(void *address)
{
    (void)address;
}

static uint64_t use_plugin(void)
{
    void *plugin = dlopen(path, RTLD_NOW);
    ((void (*)(void))dlsym(plugin, "scan_twice"))();
    dlclose(plugin);
    return 42;
}

int main(int argc, char **argv)
{
    path = argv[argc - 1];
    printf("%d\n", (int)nest(2000, use_plugin));
}
#endif
