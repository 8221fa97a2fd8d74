/* The findings of `smdump --check` and `smprep --index`. */
#ifndef SM_INSPECT_FINDINGS_H
#define SM_INSPECT_FINDINGS_H

#include "compile/source.h"
#include "object/object.h"

/* Observes a compilation, and adds the checks that registration cannot make. */
typedef struct sm_checker {
    sm_observer observer;
    const sm_object *object;
    sm_finding_fn *report;
    void *data;
    uint64_t last_tail_caller;
    bool has_unrewritten, has_custom_id, has_narrow, has_object;
} sm_checker;

sm_checker sm_checker_for(const sm_object *object, sm_finding_fn *report, void *data);

/* Whether the map was linked, or will link, so that a sync finds all of it. */
void sm_check_linking(const sm_checker *check);

/* A finding about the whole object. */
void sm_report_object(const sm_checker *check, const char *code, bool is_error,
                      const char *message);

void sm_report_function(const sm_checker *check, const char *code, bool is_error, uint64_t function,
                        uint64_t address, const char *message);

#endif
