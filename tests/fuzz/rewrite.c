/* What smprep does to a file: compacting objects and archives, preparing COFF, and indexing. */
#include "fuzz.h"
#include "object/identify.h"
#include "smprep/job.h"

#include <stdlib.h>
#include <string.h>

size_t fuzz_inputs_accepted;

static sm_status compact_objects(job *work, sm_error *err)
{
    return rewrite_objects(work, compact_object, err);
}

static bool accepts(job_fn *action, const uint8_t *data, size_t size)
{
    const reading options = {.flags = SM_INDEX_STATEPOINTS_BY_SHAPE};
    job work = {&options, "input", memcpy(malloc(size), data, size), .size = size};
    sm_error err;
    sm_status status = action(&work, &err);
    free(work.grown.items);
    free(work.data);
    return status == SM_OK;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    sm_file_type type = sm_identify((sm_bytes){data, size});
    if (type == SM_FILE_COFF || type == SM_FILE_BIG_COFF)
        fuzz_inputs_accepted += accepts(prepare_coff_object, data, size);
    else if (size)
        fuzz_inputs_accepted +=
            accepts(compact_objects, data, size) || accepts(index_file, data, size);
    return 0;
}
