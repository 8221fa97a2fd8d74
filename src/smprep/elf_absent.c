/* Takes the place of compact.c and index.c on a system without ELF. */
#include "smprep/job.h"

sm_status compact_object(job *work, sm_error *err)
{
    return index_file(work, err);
}

sm_status index_file(job *work, sm_error *err)
{
    (void)work;
    return SM_FAIL(err, SM_ERR_UNSUPPORTED, 0,
                   "only ELF can have a prebuilt index, which smprep for Linux makes");
}
