/*
 * A table's rules as its block holds them: a dozen bytes each, whatever the library's struct may
 * become. A program has few, so they are unpacked when the table is opened.
 */
#ifndef SM_TABLE_RULES_H
#define SM_TABLE_RULES_H

#include "base/output.h"
#include "table/entry.h"

void sm_pack_rules(const sm_call_rule *rules, size_t count, sm_output *out);

/* Fails unless the bytes are exactly `count` rules. sm_free_for_scans() releases `*rules`, even
 * then. */
sm_status sm_unpack_rules(sm_bytes packed, size_t count, sm_call_rule **rules, sm_error *err);

#endif
