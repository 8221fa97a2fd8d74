/* The dynamic loader's list of objects. */
#ifndef SM_OS_LOADER_H
#define SM_OS_LOADER_H

#include "base/common.h"

#include <link.h>

typedef int sm_object_fn(struct dl_phdr_info *info, size_t size, void *data);

/* dl_iterate_phdr(), which works too in a child that was forked while dlopen or dlclose ran. */
void sm_for_each_loaded_object(sm_object_fn *visit, void *data);

/* Whether each page of [start, end) is mapped. */
bool sm_is_mapped(uint64_t start, uint64_t end);

#endif
