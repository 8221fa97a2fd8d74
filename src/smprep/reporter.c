#include "smprep/reporter.h"

#include "tools/cli.h"

static int by_address(const void *left, const void *right)
{
    const sm_symbol *a = left, *b = right;
    return a->address != b->address ? SM_COMPARE(a->address, b->address)
                                    : SM_COMPARE(b->rank, a->rank);
}

/* For free(). Damaged symbols cost only the names. */
static char *name_function(reporter *self, uint64_t address)
{
    if (!self->has_listed_symbols) {
        self->object->format->list_symbols(self->object, &self->symbols, NULL);
        SM_SORT(&self->symbols, by_address);
        self->has_listed_symbols = true;
    }
    const sm_symbol *symbols = self->symbols.items;
    size_t at = sm_lower_bound(&(sm_symbol){address, .rank = UINT8_MAX}, symbols,
                               self->symbols.count, sizeof *symbols, by_address);
    return at < self->symbols.count && symbols[at].address == address
               ? format_text("%.*s", LONGEST_NAME, sm_symbol_name(&symbols[at]))
               : format_text("0x%" PRIx64, address);
}

/* Any other error leaves a function out of the index, so no option lets it pass. */
static bool is_allowed(const reading *options, const sm_finding *finding)
{
    bool is_named = false;
    for (size_t i = 0; i < options->allowed.count; i++)
        is_named |= strcmp(options->allowed.items[i], finding->code) == 0;
    return is_named && (!finding->is_error || strcmp(finding->code, "tail-call") == 0);
}

void report_finding(const sm_finding *finding, void *data)
{
    reporter *self = data;
    if (is_allowed(self->work->options, finding))
        return;
    self->errors += finding->is_error;
    self->needs_class |= strcmp(finding->code, "ambiguous") == 0;
    const char *severity = finding->is_error ? "error" : "warning";
    if (!finding->has_function) {
        complain(self->work->name, "%s: %s [%s]", severity, finding->message, finding->code);
        return;
    }
    char *function = name_function(self, finding->function), offset[32] = "";
    if (finding->address != finding->function)
        sprintf(offset, "+0x%" PRIx64, finding->address - finding->function);
    complain(self->work->name, "%s: %s%s: %s [%s]", severity, function, offset, finding->message,
             finding->code);
    free(function);
}
