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
    uint32_t function; /* The start of the row at the end of its chain. */
} sm_pdata_entry;

/* Fails unless the rows are in order. */
sm_status sm_pdata_check(const sm_pdata *pdata, sm_error *err);

uint64_t sm_pdata_start(const sm_pdata *pdata, size_t number);

/* The bytes of the row that covers `pc`, or NULL. */
const void *sm_pdata_find(const sm_pdata *pdata, uint64_t pc);

sm_status sm_pdata_read(const sm_pdata *pdata, const void *row, sm_pdata_entry *entry,
                        sm_error *err);

/* The rule for a frame whose call returns to `pc`. */
sm_status sm_pdata_rule(const sm_pdata_entry *entry, uint64_t pc, sm_rule *rule, sm_error *err);

#endif
