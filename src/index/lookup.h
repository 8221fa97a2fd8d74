/* Finding safepoints by return address. All of this is for readers, inside the epoch. */
#ifndef SM_INDEX_LOOKUP_H
#define SM_INDEX_LOOKUP_H

#include "index/index.h"

typedef struct sm_found_safepoint {
    const sm_module *module;
    const sm_part *part;
    sm_entry entry;
} sm_found_safepoint;

/* The part that would hold a return address, if `range` is where its call is; or NULL. */
static inline const sm_part *sm_range_part(const sm_range *range, sm_return_address address)
{
    return range ? sm_safepoints_part(&range->module->safepoints, address) : NULL;
}

/* `found` is zeroed, or holds the result of the last search in this epoch, whose table is tried
 * first. After a miss its `entry` is 0. */
SM_INLINE bool sm_find_safepoint(sm_registry *registry, sm_return_address address,
                                 sm_found_safepoint *found)
{
    if (found->part && (found->entry = sm_table_find(&found->part->view, address)))
        return true;
    const sm_range *range = sm_registry_range_at(registry, sm_call_before(address));
    const sm_part *part = sm_range_part(range, address);
    found->entry = part && part != found->part ? sm_table_find(&part->view, address) : 0;
    if (found->entry) {
        found->module = range->module;
        found->part = part;
    }
    return found->entry;
}

/* False if the safepoint's record is gone, as its library was closed. */
bool sm_describe_safepoint(const sm_found_safepoint *found, sm_safepoint *safepoint);

/* False if the site's values are in a lent map, and that has gone with its library. */
bool sm_open_module_site(sm_site_values *values, const sm_module *module,
                         const sm_site_record *site);

/* Its stackmaps and patchpoints, as sm_index_sites_at() gives them. */
size_t sm_sites_in_function(const sm_module *module, sm_span function, sm_site *sites,
                            size_t capacity);

#endif
