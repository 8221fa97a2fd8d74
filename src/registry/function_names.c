#include "registry/function_names.h"

#include "base/vector.h"

#include <string.h>

static int by_address(const void *a, const void *b)
{
    return SM_COMPARE(((const sm_function_name *)a)->address,
                      ((const sm_function_name *)b)->address);
}

static int by_address_and_text(const void *a, const void *b)
{
    int order = by_address(a, b);
    return order ? order
                 : SM_COMPARE(((const sm_function_name *)a)->name,
                              ((const sm_function_name *)b)->name);
}

sm_function_names *sm_function_names_copy(const sm_function_name *given, size_t count)
{
    size_t size = sizeof(sm_function_names) + count * sizeof *given;
    for (size_t i = 0; i < count; i++)
        size += strlen(given[i].name) + 1;
    sm_function_names *names = malloc(size);
    if (!names)
        return NULL;
    *names = (sm_function_names){size, count};
    char *text = (char *)(names->items + count);
    for (size_t i = 0; i < count; i++) {
        names->items[i] = (sm_function_name){given[i].address, text};
        text = stpcpy(text, given[i].name) + 1;
    }
    SM_SORT(names, by_address_and_text);
    return names;
}

const char *sm_function_names_find(const sm_function_names *names, uint64_t start)
{
    if (!names)
        return NULL;
    sm_function_name key = {(uintptr_t)start, NULL};
    size_t at = sm_lower_bound(&key, names->items, names->count, sizeof key, by_address);
    return at < names->count && names->items[at].address == start ? names->items[at].name : NULL;
}
