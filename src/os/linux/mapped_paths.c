#include "os/linux/mapped_paths.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

typedef struct sm_mapped_path {
    uint64_t start, end;
    char *path;
} mapping;

/* A line is "START-END rwxp ... /PATH". Only code is ever asked about. */
static bool note_line(sm_mapped_paths *paths, char *line)
{
    char *rest;
    mapping found = {.start = strtoull(line, &rest, 16)};
    found.end = *rest == '-' ? strtoull(rest + 1, &rest, 16) : 0;
    const char *path = strchr(rest, '/');
    if (!path || path - rest < 4 || rest[3] != 'x')
        return true;
    if (!SM_RESERVE(&paths->mappings, 1) || !(found.path = strndup(path, strcspn(path, "\n"))))
        return false;
    paths->mappings.items[paths->mappings.count++] = found;
    return true;
}

static int after_mapping(const void *address, const void *item)
{
    return *(const uint64_t *)address >= ((const mapping *)item)->end ? 1 : -1;
}

/* The whole list takes time in proportion to the process. This needs the mapping's exact bounds. */
static bool ask_about_one(sm_mapped_paths *paths, uint64_t start, uint64_t end)
{
    char link[64];
    uint64_t page = getauxval(AT_PAGESZ);
    snprintf(link, sizeof link, "/proc/self/map_files/%" PRIx64 "-%" PRIx64, start & ~(page - 1),
             sm_align_up(end, page));
    ssize_t length = readlink(link, paths->answer, sizeof paths->answer - 1);
    if (length > 0)
        paths->answer[length] = '\0';
    return length > 0;
}

const char *sm_mapped_path(sm_mapped_paths *paths, uint64_t address, uint64_t end)
{
    if (!paths->was_read && ask_about_one(paths, address, end))
        return paths->answer;
    FILE *maps = paths->was_read ? NULL : fopen("/proc/self/maps", "re");
    char line[PATH_MAX + 128];
    while (maps && fgets(line, sizeof line, maps) && note_line(paths, line))
        continue;
    if (maps)
        fclose(maps);
    paths->was_read = true;

    const mapping *all = paths->mappings.items;
    size_t at = sm_lower_bound(&address, all, paths->mappings.count, sizeof *all, after_mapping);
    return at < paths->mappings.count && all[at].start <= address ? all[at].path : NULL;
}

void sm_mapped_paths_fini(sm_mapped_paths *paths)
{
    for (size_t i = 0; i < paths->mappings.count; i++)
        free(paths->mappings.items[i].path);
    free(paths->mappings.items);
}
