/*
 * A statepoint's locations are three constants (convention, flags, deopt count), the deopt values,
 * (base, derived) pairs, and one Direct location for each stack object. The `stackmap` pass may end
 * the deopt values with runs and a trailer (pass_output.h).
 */
#include "format/layout.h"

enum {
    LARGEST_CONVENTION = 1023,
    KNOWN_FLAGS = 3,
    POINTER_SIZE = 8,
};

/* -1 unless the location is a constant from 0 to INT32_MAX. */
static int64_t number_at(const sm_record *record, uint32_t index)
{
    sm_location location = sm_location_at(record, index);
    return location.kind == SM_LOCATION_CONSTANT && location.value >= 0 ? location.value : -1;
}

static bool read_run(const sm_record *record, uint32_t index, sm_run *run)
{
    sm_location alloca = sm_location_at(record, index);
    int64_t offset = number_at(record, index + 1), count = number_at(record, index + 2),
            stride = number_at(record, index + 3);
    *run = (sm_run){{SM_LOCATION_INDIRECT, POINTER_SIZE, alloca.reg, alloca.value + offset},
                    (uint32_t)count,
                    (uint32_t)stride};
    return alloca.kind == SM_LOCATION_DIRECT && offset >= 0 &&
           ((count > 0 && stride >= POINTER_SIZE) || (!count && !stride)) &&
           run->first.value + count * stride <= INT32_MAX;
}

bool sm_record_run(const sm_record *record, const sm_statepoint *statepoint, uint32_t index,
                   sm_run *run)
{
    uint64_t at =
        statepoint->first_deopt + statepoint->deopt_count + (uint64_t)index * SM_RUN_LOCATIONS;
    return at + SM_TRAILER_LOCATIONS < statepoint->first_pair &&
           read_run(record, (uint32_t)at, run);
}

/* Takes any runs out of the deopt values. False if a trailer is there, and they are not whole. */
static bool set_runs_apart(const sm_record *record, sm_statepoint *parts)
{
    uint32_t trailer = parts->first_pair - SM_TRAILER_LOCATIONS;
    if (parts->deopt_count < SM_TRAILER_LOCATIONS ||
        number_at(record, trailer + 3) != SM_TRAILER_MAGIC_2 ||
        number_at(record, trailer + 2) != SM_TRAILER_MAGIC_1)
        return true;
    int64_t count = number_at(record, trailer);
    int64_t locations = count * SM_RUN_LOCATIONS + SM_TRAILER_LOCATIONS;
    if (count < 0 || locations > parts->deopt_count ||
        number_at(record, trailer + 1) & ~SM_RUNS_ARE_EXPOSED)
        return false;
    parts->deopt_count -= (uint32_t)locations;

    uint64_t slots = 0;
    sm_run run;
    for (uint32_t i = 0; i < count; i++) {
        if (!sm_record_run(record, parts, i, &run))
            return false;
        slots += run.count;
    }
    return slots <= SM_MOST_RUN_SLOTS;
}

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

    sm_statepoint parts = {
        .calling_convention = leading[0],
        .flags = leading[1],
        .first_deopt = SM_LEADING_CONSTANTS,
        .deopt_count = leading[2],
        .first_pair = first_pair,
        .pair_count = (first_object - first_pair) / 2,
        .first_object = first_object,
        .object_count = count - first_object,
    };
    if (!set_runs_apart(record, &parts))
        return false;
    *statepoint = parts;
    return true;
}
