#ifndef SM_INSPECT_UNRECORDED_CALLS_H
#define SM_INSPECT_UNRECORDED_CALLS_H

#include "compile/functions.h"
#include "inspect/file_module.h"
#include "inspect/findings.h"

/* Warns of each managed function that has a call which may collect, and has no record. */
sm_status sm_check_unrecorded_calls(const sm_checker *checker, const sm_file_module *file,
                                    const sm_function_list *listed, sm_error *err);

#endif
