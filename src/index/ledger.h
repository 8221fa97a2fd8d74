/*
 * Verify mode's memory of what roots held when a scan last left them.
 *
 * A *stretch* is the frames from one mark to the next. Its *key* is a hash of where it starts, and
 * its *fingerprint* a hash of its roots. Copied stacks run at the same addresses, so one key can
 * have many right fingerprints, and none is ever forgotten. For `stop_at`, each frame has a key
 * too, under which only its latest fingerprint is kept.
 */
#ifndef SM_INDEX_LEDGER_H
#define SM_INDEX_LEDGER_H

#include "base/error.h"

typedef struct sm_ledger sm_ledger;

/* NULL when out of memory. */
sm_ledger *sm_ledger_create(void);
void sm_ledger_destroy(sm_ledger *ledger);

sm_status sm_ledger_record(sm_ledger *ledger, uint64_t key, uint64_t fingerprint, sm_error *err);

/* Accepts one unknown fingerprint for this key, as its roots will be rewritten out of our sight. */
void sm_ledger_pardon(sm_ledger *ledger, uint64_t key);

/* Whether the fingerprint was recorded or pardoned, or the key is new. It uses up that pardon. */
bool sm_ledger_accepts(sm_ledger *ledger, uint64_t key, uint64_t fingerprint);

/* For a frame whose roots may be rewritten out of our sight. */
#define SM_ANY_FINGERPRINT 0

sm_status sm_ledger_note_frame(sm_ledger *ledger, uint64_t key, uint64_t fingerprint,
                               sm_error *err);
bool sm_ledger_has_frame(sm_ledger *ledger, uint64_t key, uint64_t fingerprint);

#endif
