#include "index/ledger.h"

#include "base/hash.h"
#include "os/lock.h"

#include <search.h>
#include <stdlib.h>

/* There is one for each key, and one for each key and fingerprint hashed together. */
typedef struct line {
    uint64_t hash;
    union {
        uint64_t pardons; /* Of a stretch. */
        uint64_t latest;  /* A frame's fingerprint. */
    };
} line;

struct sm_ledger {
    sm_lock lock;
    void *lines; /* A tsearch() tree. */
};

sm_ledger *sm_ledger_create(void)
{
    sm_ledger *ledger = calloc(1, sizeof *ledger);
    if (ledger)
        sm_lock_init(&ledger->lock, SM_INNER_LOCK, NULL, NULL);
    return ledger;
}

static int by_hash(const void *a, const void *b)
{
    return SM_COMPARE(((const line *)a)->hash, ((const line *)b)->hash);
}

void sm_ledger_destroy(sm_ledger *ledger)
{
    if (!ledger)
        return;
    sm_lock_fini(&ledger->lock);
    while (ledger->lines) {
        line *root = *(line **)ledger->lines;
        tdelete(root, &ledger->lines, by_hash);
        free(root);
    }
    free(ledger);
}

static line *find(const sm_ledger *ledger, uint64_t hash)
{
    line *const *found = tfind(&(line){.hash = hash}, &ledger->lines, by_hash);
    return found ? *found : NULL;
}

/* NULL when out of memory. */
static line *add(sm_ledger *ledger, uint64_t hash)
{
    line *made = find(ledger, hash);
    if (made || !(made = malloc(sizeof *made)))
        return made;
    *made = (line){.hash = hash};
    if (tsearch(made, &ledger->lines, by_hash))
        return made;
    free(made);
    return NULL;
}

sm_status sm_ledger_record(sm_ledger *ledger, uint64_t key, uint64_t fingerprint, sm_error *err)
{
    SM_HOLD(&ledger->lock);
    return add(ledger, sm_hash_word(key, fingerprint)) && add(ledger, key) ? SM_OK
                                                                           : SM_OUT_OF_MEMORY(err);
}

void sm_ledger_pardon(sm_ledger *ledger, uint64_t key)
{
    SM_HOLD(&ledger->lock);
    line *known = find(ledger, key);
    if (known)
        known->pardons++;
}

bool sm_ledger_accepts(sm_ledger *ledger, uint64_t key, uint64_t fingerprint)
{
    SM_HOLD(&ledger->lock);
    line *known = find(ledger, key);
    if (!known || find(ledger, sm_hash_word(key, fingerprint)))
        return true;
    if (!known->pardons)
        return false;
    known->pardons--;
    return true;
}

sm_status sm_ledger_note_frame(sm_ledger *ledger, uint64_t key, uint64_t fingerprint, sm_error *err)
{
    SM_HOLD(&ledger->lock);
    line *frame = add(ledger, key);
    if (!frame)
        return SM_OUT_OF_MEMORY(err);
    frame->latest = fingerprint;
    return SM_OK;
}

bool sm_ledger_has_frame(sm_ledger *ledger, uint64_t key, uint64_t fingerprint)
{
    SM_HOLD(&ledger->lock);
    const line *frame = find(ledger, key);
    return frame && (frame->latest == fingerprint || frame->latest == SM_ANY_FINGERPRINT);
}
