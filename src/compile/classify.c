/* No field marks a statepoint. Taking one for a stackmap loses roots; the reverse invents them. */
#include "compile/classify.h"

/* What LLVM emits in place of a record with over 65535 locations or live-outs. */
static bool looks_overflowed(const sm_record *record)
{
    return record->id == UINT64_MAX && !record->location_count && !record->live_out_count;
}

sm_status sm_classify(const sm_index_options *options, const sm_record *record, bool *is_statepoint,
                      sm_statepoint *parts, sm_error *err)
{
    sm_record_class class =
        options->classify ? options->classify(record, options->data) : SM_RECORD_UNDECIDED;
    *is_statepoint = class != SM_RECORD_OTHER && sm_record_as_statepoint(record, parts);
    if (class == SM_RECORD_OTHER)
        return SM_OK;

    if (class == SM_RECORD_STATEPOINT || record->id == SM_DEFAULT_STATEPOINT_ID ||
        record->id == SM_UNPROFILED_STATEPOINT_ID) {
        if (*is_statepoint)
            return SM_OK;
        return SM_FAIL(err, SM_ERR_MALFORMED, 0,
                       "record %" PRIu64 " should be a statepoint, but its %u locations are not "
                       "three constants, deopt values and pairs",
                       record->id, record->location_count);
    }
    if (looks_overflowed(record))
        return SM_FAIL(err, SM_ERR_AMBIGUOUS, 0,
                       "an empty record with ID 2^64-1 is what LLVM emits for over 65535 "
                       "locations; keep fewer values live, or classify it in sm_index_options");
    if (!*is_statepoint || options->flags & SM_INDEX_STATEPOINTS_BY_SHAPE)
        return SM_OK;
    if (record->id == SM_UNREWRITTEN_ID)
        return SM_FAIL(err, SM_ERR_AMBIGUOUS, 0,
                       SM_UNREWRITTEN ". If its function has no GC pointers, accept it with a "
                                      "classify callback in sm_index_options");
    return SM_FAIL(err, SM_ERR_AMBIGUOUS, 0,
                   "record %" PRIu64 " has the shape of a statepoint but not the default ID, "
                   "and a plain stackmap can look the same; if it comes from the rewrite pass, "
                   "set SM_INDEX_STATEPOINTS_BY_SHAPE or a classify callback in sm_index_options",
                   record->id);
}
