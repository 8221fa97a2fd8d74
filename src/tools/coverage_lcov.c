/* An lcov tracefile. Each safepoint is also a branch, so a line that is partly covered shows it. */
#include "tools/cli.h"
#include "tools/coverage.h"

#include <inttypes.h>
#include <stdlib.h>

static void put_function_name(const counted_site *function)
{
    /* A comma would end the name, and demangled ones have them. */
    put_name(function->symbol ? function->symbol : function->function, stdout);
    putchar('\n');
}

static void put_functions(const counted_site *functions, size_t count)
{
    size_t seen = 0;
    for (const counted_site *function = functions; function < functions + count; function++) {
        printf("FN:%u,", function->line);
        put_function_name(function);
        printf("FNDA:%" PRIu64 ",", function->frames);
        put_function_name(function);
        seen += function->frames != 0;
    }
    printf("FNF:%zu\nFNH:%zu\n", count, seen);
}

static void put_lines(const counted_site *sites, size_t count)
{
    size_t lines = 0, lines_seen = 0, sites_seen = 0;
    for (size_t first = 0, next = 0; first < count; first = next, lines++) {
        uint64_t frames = 0;
        for (; next < count && sites[next].line == sites[first].line; next++) {
            printf("BRDA:%u,0,%zu,%" PRIu64 "\n", sites[next].line, next - first,
                   sites[next].frames);
            frames = saturating_add(frames, sites[next].frames);
            sites_seen += sites[next].frames != 0;
        }
        printf("DA:%u,%" PRIu64 "\n", sites[first].line, frames);
        lines_seen += frames != 0;
    }
    printf("BRF:%zu\nBRH:%zu\nLF:%zu\nLH:%zu\n", count, sites_seen, lines, lines_seen);
}

/* Each at its first line that has a call, with the frames of all its safepoints. */
static size_t list_functions(coverage *all, counted_site *functions)
{
    size_t count = 0;
    qsort(all->sites, all->count, sizeof *all->sites, by_function);
    for (const counted_site *site = all->sites; site < all->sites + all->count; site++) {
        if (!count || !in_same_function(site, &functions[count - 1])) {
            functions[count] = *site;
            functions[count].frames = functions[count].line = 0;
            count++;
        }
        counted_site *function = &functions[count - 1];
        function->frames = saturating_add(function->frames, site->frames);
        if (site->outer_line && (!function->line || site->outer_line < function->line)) {
            function->file = site->outer_file;
            function->line = site->outer_line;
        }
    }
    return count;
}

/* Returns how many are left. */
static size_t sort_those_with_lines(counted_site *sites, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (sites[i].file && sites[i].line)
            sites[kept++] = sites[i];
    }
    qsort(sites, kept, sizeof *sites, by_file);
    return kept;
}

static size_t count_in_file(const counted_site *sites, size_t left, const char *file)
{
    size_t count = 0;
    while (count < left && sites[count].file == file)
        count++;
    return count;
}

bool put_lcov(coverage *all)
{
    counted_site *functions = or_exit(calloc(all->count + 1, sizeof *functions));
    size_t function_count = sort_those_with_lines(functions, list_functions(all, functions));
    size_t count = sort_those_with_lines(all->sites, all->count);
    for (size_t first = 0, function = 0, in_file; first < count; first += in_file) {
        const counted_site *site = &all->sites[first];
        while (function < function_count && functions[function].file != site->file &&
               by_file(&functions[function], site) < 0)
            function++;
        fputs("TN:\nSF:", stdout);
        put_name(site->file, stdout);
        putchar('\n');
        put_functions(&functions[function],
                      count_in_file(&functions[function], function_count - function, site->file));
        in_file = count_in_file(site, count - first, site->file);
        put_lines(site, in_file);
        puts("end_of_record");
    }
    free(functions);
    if (count < all->count)
        complain(
            "--lcov",
            "%zu of %zu safepoints have no line, and are left out; give the calls !dbg locations",
            all->count - count, all->count);
    return count || !all->count;
}
