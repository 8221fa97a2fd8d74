/* Prints findings in the words of `smdump --check`. */
#ifndef SM_SMPREP_REPORTER_H
#define SM_SMPREP_REPORTER_H

#include "object/object.h"
#include "smprep/job.h"

/* Set the first two. free(symbols.items) ends it. */
typedef struct reporter {
    const job *work;
    const sm_object *object;
    size_t errors;
    bool needs_class; /* An option must say what some record is. */
    bool has_listed_symbols;
    sm_symbols symbols;
} reporter;

/* `data` is a reporter. */
sm_finding_fn report_finding;

#endif
