/*
 * Verify mode's memory of what roots held when a scan last left them.
 *
 * A *segment* is the frames from one mark to the next. Its *label* is a hash of where it starts,
 * and its *digest* a hash of its roots. Copied stacks run at the same addresses, so one label can
 * have many right digests, and none is ever forgotten. For `stop_at`, each frame has a label
 * too, under which only its latest digest is kept.
 */
#ifndef SM_MARKS_LEDGER_H
#define SM_MARKS_LEDGER_H

#include "base/error.h"

typedef struct sm_ledger sm_ledger;

/* NULL when out of memory. */
sm_ledger *sm_ledger_create(void);
void sm_ledger_destroy(sm_ledger *ledger);

sm_status sm_ledger_record(sm_ledger *ledger, uint64_t label, uint64_t digest, sm_error *err);

/* Accepts one unknown digest for this label, as its roots will be rewritten out of our sight. */
void sm_ledger_pardon(sm_ledger *ledger, uint64_t label);

/* Whether the digest was recorded or pardoned, or the label is new. It uses up that pardon. */
bool sm_ledger_accepts(sm_ledger *ledger, uint64_t label, uint64_t digest);

/* For a frame whose roots may be rewritten out of our sight. */
#define SM_ANY_DIGEST 0

sm_status sm_ledger_note_frame(sm_ledger *ledger, uint64_t label, uint64_t digest, sm_error *err);
bool sm_ledger_has_frame(sm_ledger *ledger, uint64_t label, uint64_t digest);

#endif
