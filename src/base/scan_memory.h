/* Memory that scans read. Each system in os/ defines these. */
#ifndef SM_BASE_SCAN_MEMORY_H
#define SM_BASE_SCAN_MEMORY_H

#include <stddef.h>

/* Aligned to a cache line, and on huge pages if it is large. */
void *sm_allocate_for_scans(size_t size);
void sm_free_for_scans(const void *memory);

#endif
