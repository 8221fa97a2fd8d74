/*
 * Windows x64's unwind data. .pdata has a *row* for each part of a function, which leads to a list
 * of what its prologue does. A later part's list is *chained* to an earlier part's row.
 */
#ifndef SM_UNWIND_PDATA_H
#define SM_UNWIND_PDATA_H

#include "base/error.h"
#include "unwind/rule.h"

/* A RUNTIME_FUNCTION. Its members count from the image's base. */
typedef struct sm_pdata_row {
    uint32_t start, end, info;
} sm_pdata_row;

typedef struct sm_pdata {
    const uint8_t *rows;
    size_t count;
    uint64_t base;
    const sm_memory *image; /* By address. NULL for this process's own memory. */
    uint64_t image_size;    /* 0 if it is not known. */
} sm_pdata;

typedef struct sm_pdata_entry {
    sm_pdata table; /* Without its rows. */
    sm_pdata_row row;
} sm_pdata_entry;

#endif
