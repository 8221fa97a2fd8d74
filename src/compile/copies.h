#ifndef SM_COMPILE_COPIES_H
#define SM_COMPILE_COPIES_H

#include "compile/functions.h"

/* False if the code contradicts the description. */
bool sm_fits_the_code(const sm_function_list *list, sm_source *source, const sm_map_function *copy,
                      const sm_unwind_entry *entry);

/* Among `count` descriptions of one address, finds the one that is true of the code. */
sm_status sm_choose_copy(const sm_function_list *list, sm_source *source,
                         const sm_map_function *copies, size_t count, const sm_unwind_entry *entry,
                         const sm_map_function **chosen, sm_error *err);

#endif
