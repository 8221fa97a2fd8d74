/* Coverage as text and as JSON. */
#include "tools/cli.h"
#include "tools/coverage.h"
#include "tools/json.h"
#include "tools/source_text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define HOTTEST 10

typedef int order_fn(const void *left, const void *right);

int by_function(const void *left, const void *right)
{
    const counted_site *a = left, *b = right;
    return a->binary != b->binary ? strcmp(a->binary, b->binary) : COMPARE(a->address, b->address);
}

int by_file(const void *left, const void *right)
{
    const counted_site *a = left, *b = right;
    const char *first = a->line.file, *second = b->line.file;
    if (first != second)
        return first && second ? strcmp(first, second) : first ? -1 : 1;
    return a->line.line != b->line.line ? COMPARE(a->line.line, b->line.line) : by_function(a, b);
}

static bool is_new_in_chain(const counted_site *site, size_t link, bool by_whole_files)
{
    const sm_source_line *line = &site->chain[link];
    for (const sm_source_line *earlier = site->chain; earlier < line; earlier++) {
        if (earlier->file == line->file && (by_whole_files || earlier->line == line->line))
            return false;
    }
    return true;
}

coverage spread_over_lines(const coverage *all, bool by_whole_files)
{
    size_t most = 1;
    for (size_t i = 0; i < all->count; i++)
        most += all->sites[i].chain_length + 1;
    coverage spread = {or_exit(calloc(most, sizeof *spread.sites)), 0, 0};
    for (const counted_site *site = all->sites; site < all->sites + all->count; site++) {
        spread.sites[spread.count++] = *site;
        for (size_t link = 1; link < site->chain_length; link++) {
            if (!is_new_in_chain(site, link, by_whole_files))
                continue;
            spread.sites[spread.count] = *site;
            spread.sites[spread.count++].line = site->chain[link];
        }
    }
    qsort(spread.sites, spread.count, sizeof *spread.sites, by_file);
    return spread;
}

static int by_frames(const void *left, const void *right)
{
    const counted_site *a = left, *b = right;
    return a->frames != b->frames ? COMPARE(b->frames, a->frames) : by_function(a, b);
}

static int by_roots(const void *left, const void *right)
{
    const counted_site *a = left, *b = right;
    return a->roots != b->roots ? COMPARE(b->roots, a->roots) : by_function(a, b);
}

typedef struct group {
    const counted_site *first;
    size_t count, seen;
} group;

/* `order` is by_file or by_function. */
static void each_group(coverage *all, order_fn *order, void (*show)(const group *, bool is_file))
{
    qsort(all->sites, all->count, sizeof *all->sites, order);
    for (const counted_site *at = all->sites, *end = at + all->count; at < end;) {
        group found = {.first = at};
        for (; at < end && (order == by_file ? at->line.file == found.first->line.file
                                             : in_same_function(at, found.first));
             at++, found.count++)
            found.seen += at->frames != 0;
        show(&found, order == by_file);
    }
}

static void each_file(const coverage *all, void (*show)(const group *, bool is_file))
{
    coverage spread = spread_over_lines(all, true);
    each_group(&spread, by_file, show);
    free(spread.sites);
}

/* Sorts them to the front, and returns how many there are. */
static size_t find_hottest(coverage *all, order_fn *order)
{
    qsort(all->sites, all->count, sizeof *all->sites, order);
    size_t count = 0;
    while (count < HOTTEST && count < all->count &&
           (order == by_roots ? all->sites[count].roots : all->sites[count].frames))
        count++;
    return count;
}

/* Rounded down, so that 100.0% means all. */
static void put_share(size_t seen, size_t count)
{
    size_t tenths = count ? seen * 1000 / count : 0;
    printf("%s%3zu.%zu%%%s %6zu of %-6zu ",
           paint(seen == count ? PLAIN
                 : seen        ? YELLOW
                               : RED),
           tenths / 10, tenths % 10, paint(PLAIN), seen, count);
}

static void put_group(const group *found, bool is_file)
{
    const char *file = found->first->line.file;
    fputs("  ", stdout);
    put_share(found->seen, found->count);
    put_name(is_file ? file ? file : "(no line information)" : found->first->function, stdout);
    putchar('\n');
}

static void put_site(const counted_site *site)
{
    put_name(site->function, stdout);
    printf("+0x%" PRIx64, site->address - site->function_address);
    for (size_t link = 0; link < site->chain_length && site->line.file; link++) {
        fputs(link ? ", inlined at " : " at ", stdout);
        put_position(&site->chain[link]);
    }
    putchar('\n');
}

static void put_title(const char *title)
{
    printf("\n%s%s%s\n", paint(BOLD), title, paint(PLAIN));
}

static void put_hottest(coverage *all, order_fn *order, const char *title)
{
    for (size_t i = 0, count = find_hottest(all, order); i < count; i++) {
        if (i == 0) {
            put_title(title);
            printf("  %12s %12s\n", "frames", "roots");
        }
        printf("  %12" PRIu64 " %12" PRIu64 "  ", all->sites[i].frames, all->sites[i].roots);
        put_site(&all->sites[i]);
    }
}

void put_coverage(coverage *all)
{
    fputs("  ", stdout);
    put_share(all->seen, all->count);
    puts("safepoints were on the stack in a scan");
    put_title("By file");
    each_file(all, put_group);
    put_title("By function");
    each_group(all, by_function, put_group);
    if (all->seen < all->count)
        put_title("Never seen");
    for (size_t i = 0; i < all->count; i++) {
        if (!all->sites[i].frames) {
            fputs("  ", stdout);
            put_site(&all->sites[i]);
        }
    }
    put_hottest(all, by_frames, "Hottest by frames");
    put_hottest(all, by_roots, "Hottest by roots");
}

static void json_function(const counted_site *site)
{
    json_text("binary", site->binary);
    json_text("name", site->symbol ? site->function : NULL);
    json_text("symbol", site->symbol);
}

static void json_group(const group *found, bool is_file)
{
    json_object(NULL);
    if (is_file) {
        json_text("file", found->first->line.file);
    } else {
        json_function(found->first);
        json_hex("address", found->first->function_address);
    }
    json_number("covered", (int64_t)found->seen);
    json_number("total", (int64_t)found->count);
    json_close();
}

static void json_sites(const char *key, const counted_site *sites, size_t count)
{
    json_array(key);
    for (const counted_site *site = sites; site < sites + count; site++) {
        json_object(NULL);
        json_function(site);
        json_hex("address", site->address);
        json_text("file", site->line.file);
        json_number("line", site->line.line);
        json_number("column", site->line.column);
        json_lines(site->chain, site->chain_length);
        json_unsigned("frames", site->frames);
        json_unsigned("roots", site->roots);
        json_close();
    }
    json_close();
}

void json_coverage(coverage *all)
{
    json_number("covered", (int64_t)all->seen);
    json_number("total", (int64_t)all->count);
    json_array("files");
    each_file(all, json_group);
    json_close();
    json_array("functions");
    each_group(all, by_function, json_group);
    json_close();
    json_sites("safepoints", all->sites, all->count);
    json_sites("hottest_by_frames", all->sites, find_hottest(all, by_frames));
    json_sites("hottest_by_roots", all->sites, find_hottest(all, by_roots));
}
