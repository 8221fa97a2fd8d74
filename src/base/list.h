/* Lists of structs that have an sm_link named `link`. Only glibc has <sys/queue.h>. */
#ifndef SM_BASE_LIST_H
#define SM_BASE_LIST_H

#include "base/common.h"

typedef struct sm_link {
    struct sm_link *next, *previous;
} sm_link;

/* A zeroed one is empty. */
typedef struct sm_list {
    sm_link *first, *last;
} sm_list;

/* `next` is NULL to add it at the end. */
static inline void sm_list_insert(sm_list *list, sm_link *item, sm_link *next)
{
    sm_link **to_previous = next ? &next->previous : &list->last;
    *item = (sm_link){next, *to_previous};
    *(item->previous ? &item->previous->next : &list->first) = item;
    *to_previous = item;
}

/* The item keeps its links, so a loop that stands at it can go on. */
static inline void sm_list_remove(sm_list *list, const sm_link *item)
{
    *(item->previous ? &item->previous->next : &list->first) = item->next;
    *(item->next ? &item->next->previous : &list->last) = item->previous;
}

/* NULL for a null link. */
#define SM_LIST_ITEM(type, at) ((at) ? SM_CONTAINER(at, type, link) : NULL)

#define SM_FOR_EACH(type, item, list)                                          \
    for (__typeof__(type) *(item) = SM_LIST_ITEM(type, (list)->first); (item); \
         (item) = SM_LIST_ITEM(type, (item)->link.next))

#endif
