/* An lcov tracefile. Each safepoint is also a branch, so a line that is partly covered shows it. */
#include "tools/cli.h"
#include "tools/coverage.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A comma would end the name, and demangled ones have them. */
static const char *name_of(const counted_site *site)
{
    const char *outermost = site->chain[site->chain_length - 1].function;
    if (site->line.function && site->line.function != outermost)
        return site->line.function;
    return site->symbol ? site->symbol : site->function;
}

static int by_name(const void *a, const void *b)
{
    return name_of(a) != name_of(b) ? strcmp(name_of(a), name_of(b)) : by_file(a, b);
}

/*
 * Each at its first line that has a call, with the frames of all its safepoints. Inlined functions
 * count too, or genhtml would give their lines to the function before.
 */
static void put_functions(const counted_site *sites, size_t count)
{
    counted_site *functions = or_exit(calloc(count, sizeof *functions));
    qsort(memcpy(functions, sites, count * sizeof *sites), count, sizeof *sites, by_name);
    size_t kept = 0, seen = 0;
    for (size_t i = 0; i < count; i++) {
        counted_site *last = kept ? &functions[kept - 1] : NULL;
        if (last && name_of(last) == name_of(&functions[i]))
            last->frames = saturating_add(last->frames, functions[i].frames);
        else
            functions[kept++] = functions[i];
    }
    qsort(functions, kept, sizeof *functions, by_file);
    for (const counted_site *function = functions; function < functions + kept; function++) {
        printf("FN:%u,", function->line.line);
        put_name(name_of(function), stdout);
        printf("\nFNDA:%" PRIu64 ",", function->frames);
        put_name(name_of(function), stdout);
        putchar('\n');
        seen += function->frames != 0;
    }
    printf("FNF:%zu\nFNH:%zu\n", kept, seen);
    free(functions);
}

static void put_line_counts(const counted_site *sites, size_t count)
{
    size_t lines = 0, lines_seen = 0, sites_seen = 0;
    for (size_t first = 0, next = 0; first < count; first = next, lines++) {
        uint32_t line = sites[first].line.line;
        uint64_t frames = 0;
        for (; next < count && sites[next].line.line == line; next++) {
            printf("BRDA:%u,0,%zu,%" PRIu64 "\n", line, next - first, sites[next].frames);
            frames = saturating_add(frames, sites[next].frames);
            sites_seen += sites[next].frames != 0;
        }
        printf("DA:%u,%" PRIu64 "\n", line, frames);
        lines_seen += frames != 0;
    }
    printf("BRF:%zu\nBRH:%zu\nLF:%zu\nLH:%zu\n", count, sites_seen, lines, lines_seen);
}

static bool has_line(const sm_source_line *line)
{
    return line->file && line->line;
}

static size_t count_without_any_line(const coverage *all)
{
    size_t count = 0;
    for (const counted_site *site = all->sites; site < all->sites + all->count; site++) {
        size_t link = 0;
        while (link < site->chain_length && !has_line(&site->chain[link]))
            link++;
        count += link == site->chain_length;
    }
    return count;
}

bool put_lcov(const coverage *all)
{
    coverage spread = spread_over_lines(all, false);
    size_t count = 0;
    for (size_t i = 0; i < spread.count; i++) {
        if (has_line(&spread.sites[i].line))
            spread.sites[count++] = spread.sites[i];
    }
    for (size_t first = 0, next = 0; first < count; first = next) {
        const char *file = spread.sites[first].line.file;
        while (next < count && spread.sites[next].line.file == file)
            next++;
        fputs("TN:\nSF:", stdout);
        put_name(file, stdout);
        putchar('\n');
        put_functions(&spread.sites[first], next - first);
        put_line_counts(&spread.sites[first], next - first);
        puts("end_of_record");
    }
    free(spread.sites);
    size_t left_out = count_without_any_line(all);
    if (left_out)
        complain(
            "--lcov",
            "%zu of %zu safepoints have no line, and are left out; give the calls !dbg locations",
            left_out, all->count);
    return count || !all->count;
}
