/*
 * The scan tables that added code shares. Entries come and go under readers, one atomic word at a
 * time. Rules and layouts are only appended, into room that was made beforehand. A window without
 * room, or with far too much, is built afresh, and the old one stays until its readers have left.
 */
#ifndef SM_INDEX_WINDOW_H
#define SM_INDEX_WINDOW_H

#include "index/scan_table.h"
#include "table/safepoints.h"

/* After this, sm_windows_add() of the same safepoints cannot fail. */
sm_status sm_windows_make_room(sm_scan_tables *tables, sm_epoch *epoch, const sm_safepoints *added,
                               sm_error *err);

/* An address that is there already, of a function that two modules share, is left alone. */
void sm_windows_add(sm_scan_tables *tables, const sm_safepoints *added);

/* It keeps the addresses of any function in `kept`, which may be NULL. Allocates nothing. */
void sm_windows_remove(sm_scan_tables *tables, sm_epoch *epoch, const sm_safepoints *removed,
                       sm_range_map *kept);

/* Rebuilds the windows that have become far too large, if memory allows. */
void sm_windows_trim(sm_scan_tables *tables, sm_epoch *epoch);

#endif
