/*
 * A statepoint's locations are three constants (convention, flags, deopt count), the deopt values,
 * (base, derived) pairs, and one Direct location for each stack object.
 */
#include "format/layout.h"

enum {
    LARGEST_CONVENTION = 1023,
    KNOWN_FLAGS = 3,
};

bool sm_record_as_statepoint(const sm_record *record, sm_statepoint *statepoint)
{
    uint32_t count = record->location_count;
    if (count < SM_LEADING_CONSTANTS || record->live_out_count)
        return false;

    const int64_t largest[] = {LARGEST_CONVENTION, KNOWN_FLAGS, count - SM_LEADING_CONSTANTS};
    uint32_t leading[SM_LEADING_CONSTANTS];
    for (size_t i = 0; i < SM_LEADING_CONSTANTS; i++) {
        sm_location location = sm_location_at(record, i);
        if (location.kind != SM_LOCATION_CONSTANT || location.value < 0 ||
            location.value > largest[i])
            return false;
        leading[i] = (uint32_t)location.value;
    }

    /* Neither pairs nor objects are counted, and two objects look like a pair. */
    uint32_t first_pair = SM_LEADING_CONSTANTS + leading[2];
    uint32_t first_object = count;
    while (first_object > first_pair &&
           sm_location_at(record, first_object - 1).kind == SM_LOCATION_DIRECT)
        first_object--;
    /* The last pair's derived pointer may be a stack address itself. */
    first_object += (first_object - first_pair) % 2;
    if (first_object > count)
        return false;

    *statepoint = (sm_statepoint){
        .calling_convention = leading[0],
        .flags = leading[1],
        .first_deopt = SM_LEADING_CONSTANTS,
        .deopt_count = leading[2],
        .first_pair = first_pair,
        .pair_count = (first_object - first_pair) / 2,
        .first_object = first_object,
        .object_count = count - first_object,
    };
    return true;
}
