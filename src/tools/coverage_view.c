/* --coverage and --merge-to: reads the profiles, and matches their counts to the binaries. */
#include "tools/cli.h"
#include "tools/coverage.h"
#include "tools/locations.h"
#include "tools/source_text.h"
#include "tools/views.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

typedef struct matching {
    const sm_profile *profile;
    coverage all;
    void *modules_seen;

    const sm_profile_module *module;
    bool *is_matched; /* By the module's safepoints. */
    label function;
} matching;

static int by_text(const void *a, const void *b)
{
    return strcmp(a, b);
}

static const char *shared(const char *text)
{
    static void *texts;
    if (!text)
        return NULL;
    const char **found = or_exit(tsearch(text, &texts, by_text));
    if (*found == text)
        *found = or_exit(strdup(text));
    return *found;
}

/* genhtml takes "a/./b" and "a/b" for two files, and then refuses the first. */
static const char *shared_path(const char *path)
{
    if (!path)
        return NULL;
    char *copy = or_exit(strdup(path));
    for (char *dot = copy; (dot = strstr(dot, "/./"));)
        memmove(dot, dot + 2, strlen(dot + 2) + 1);
    const char *kept = shared(copy);
    free(copy);
    return kept;
}

static const sm_source_line *copy_chain(const sm_source_line *lines, size_t count)
{
    sm_source_line *chain = count ? or_exit(calloc(count, sizeof *chain)) : NULL;
    for (size_t i = 0; i < count; i++)
        chain[i] = (sm_source_line){shared(lines[i].function), shared_path(lines[i].file),
                                    lines[i].line, lines[i].column};
    return chain;
}

static int by_address(const void *address, const void *count)
{
    return COMPARE(*(const uint64_t *)address, ((const sm_profile_count *)count)->address);
}

static bool symbol_matches(const char *symbol, word_list patterns)
{
    label named = {symbol, symbol && patterns.count ? demangle(symbol, true) : NULL, NULL, 0};
    bool matches = patterns.count && label_matches(&named, patterns);
    free(named.name);
    return matches;
}

/* A function is excluded where it was inlined too. */
static bool is_excluded(const request *asked, const label *function, const sm_source_line *lines,
                        size_t line_count)
{
    bool matches = label_matches(function, asked->excluded);
    for (size_t i = 0; i < line_count; i++)
        matches |= symbol_matches(lines[i].function, asked->excluded);
    return matches;
}

/* A call that was seen on the stack did collect, whatever the user says of its callee. */
static bool calls_leaf(subject *shown, const sm_profile_count *count)
{
    const char *callee = NULL;
    sm_error err;
    if (shown->asked->leaves.count && shown->names &&
        sm_names_callee_at(shown->names, count->address, &callee, &err) != SM_OK)
        subject_fail(shown, "%s", err.message);
    if (!symbol_matches(callee, shown->asked->leaves))
        return false;
    if (count->frames)
        subject_fail(shown, "--leaf names %.200s, but a scan saw the call of it at 0x%" PRIx64,
                     callee, count->address);
    return true;
}

static void match_site(subject *shown, const site *at, void *data)
{
    matching *match = data;
    const sm_profile_module *module = match->module;
    if (at->starts_function) {
        free(match->function.name);
        match->function = label_function(shown, at->function);
    }
    uint64_t address = at->function ? at->function->address + at->record->instruction_offset : 0;
    const sm_profile_count *count =
        bsearch(&address, module->safepoints, module->safepoint_count, sizeof *count, by_address);
    /* Each copy of an inline function has a record for the address. */
    if (!count || !at->function || !at->statepoint || match->is_matched[count - module->safepoints])
        return;
    match->is_matched[count - module->safepoints] = true;

    const sm_source_line *lines = NULL;
    size_t line_count = site_lines(shown, at, &lines);
    if (is_excluded(shown->asked, &match->function, lines, line_count) || calls_leaf(shown, count))
        return;
    counted_site *made = &match->all.sites[match->all.count++];
    *made = (counted_site){shared(shown->name),
                           shared(match->function.name),
                           shared(match->function.symbol),
                           at->function->address,
                           address,
                           .frames = count->frames};
    if (__builtin_mul_overflow(count->frames, count_places(shown, at, ROLE_ROOT), &made->roots))
        made->roots = UINT64_MAX;
    match->all.seen += count->frames != 0;
    made->chain = copy_chain(lines, line_count);
    made->chain_length = line_count;
    if (line_count)
        made->line = made->chain[0];
}

static void match_binary(subject *shown, void *data)
{
    matching *match = data;
    sm_error err;
    if (sm_profile_find(match->profile, shown->object, shown->path, &match->module, &err) !=
        SM_OK) {
        subject_fail(shown, "%s", err.message);
        return;
    }
    /* A library is often named twice, through its links. */
    if (tfind(match->module, &match->modules_seen, by_identity))
        return;
    or_exit(tsearch(match->module, &match->modules_seen, by_identity));

    size_t count = match->module->safepoint_count;
    match->is_matched = or_exit(calloc(count + 1, sizeof(bool)));
    match->all.sites =
        or_exit(reallocarray(match->all.sites, match->all.count + count + 1, sizeof(counted_site)));
    each_site(shown, match_site, match);
    const bool *missed = memchr(match->is_matched, false, count);
    if (missed && !shown->failed)
        subject_fail(shown,
                     "the profile has a safepoint at 0x%" PRIx64 " and this file has none, so it "
                     "was rebuilt under the same build ID; profile it again",
                     match->module->safepoints[missed - match->is_matched].address);
    free(match->is_matched);
}

static bool report(const request *asked, coverage *all)
{
    if (asked->lcov && !put_lcov(all))
        return false;
    if (!asked->lcov)
        (asked->json ? json_coverage : put_coverage)(all);
    double wanted = asked->fail_under * (double)all->count;
    /* A percentage such as 33.3 has no exact double. */
    if ((double)all->seen * 100 * (1 + 1e-12) >= wanted && (all->count || !(asked->fail_under > 0)))
        return true;
    return complain("--fail-under", "%zu of %zu safepoints were seen, which is under %g%%",
                    all->seen, all->count, asked->fail_under);
}

static bool merge_file(sm_profile *profile, const char *path)
{
    input in;
    sm_error err;
    if (!input_open(&in, path))
        return false;
    bool ok = sm_profile_merge(profile, in.data, in.size, &err) == SM_OK ||
              complain(path, "%s", err.message);
    input_close(&in);
    return ok;
}

/* Figures that lack a run or a binary would mislead, so any failure withholds them. */
bool show_coverage(const request *asked)
{
    static matching match;
    sm_profile *profile;
    sm_error err;
    if (sm_profile_create(&profile, &err) != SM_OK)
        return complain("--coverage", "%s", err.message);
    bool ok = true;
    for (size_t i = 0; i < asked->profiles.count; i++)
        ok &= merge_file(profile, asked->profiles.items[i]);
    if (ok && asked->merge_to && sm_profile_write(profile, asked->merge_to, &err) != SM_OK)
        ok = complain("--merge-to", "%s", err.message);

    match.profile = profile;
    if (ok && asked->files.count)
        ok = each_subject(asked, match_binary, &match) && report(asked, &match.all);
    sm_profile_destroy(profile);
    return ok;
}
