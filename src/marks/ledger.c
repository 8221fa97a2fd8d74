#include "marks/ledger.h"

#include "base/hash.h"
#include "os/lock.h"

#include <search.h>
#include <stdlib.h>

/* There is one for each label, and one for each label and digest hashed together. */
typedef struct line {
    uint64_t hash;
    union {
        uint64_t pardons; /* Of a segment. */
        uint64_t latest;  /* A frame's digest. */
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

sm_status sm_ledger_record(sm_ledger *ledger, uint64_t label, uint64_t digest, sm_error *err)
{
    SM_HOLD(&ledger->lock);
    return add(ledger, sm_hash_word(label, digest)) && add(ledger, label) ? SM_OK
                                                                          : SM_OUT_OF_MEMORY(err);
}

void sm_ledger_pardon(sm_ledger *ledger, uint64_t label)
{
    SM_HOLD(&ledger->lock);
    line *known = find(ledger, label);
    if (known)
        known->pardons++;
}

bool sm_ledger_accepts(sm_ledger *ledger, uint64_t label, uint64_t digest)
{
    SM_HOLD(&ledger->lock);
    line *known = find(ledger, label);
    if (!known || find(ledger, sm_hash_word(label, digest)))
        return true;
    if (!known->pardons)
        return false;
    known->pardons--;
    return true;
}

sm_status sm_ledger_note_frame(sm_ledger *ledger, uint64_t label, uint64_t digest, sm_error *err)
{
    SM_HOLD(&ledger->lock);
    line *frame = add(ledger, label);
    if (!frame)
        return SM_OUT_OF_MEMORY(err);
    frame->latest = digest;
    return SM_OK;
}

bool sm_ledger_has_frame(sm_ledger *ledger, uint64_t label, uint64_t digest)
{
    SM_HOLD(&ledger->lock);
    const line *frame = find(ledger, label);
    return frame && (frame->latest == digest || frame->latest == SM_ANY_DIGEST);
}
