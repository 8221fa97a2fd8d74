/**
 * @file
 * What smprep does, for a compiler that has the object in memory.
 */
#ifndef STACKMAP_PREPARE_H
#define STACKMAP_PREPARE_H

#include <stackmap/error.h>

SM_BEGIN_DECLS

/**
 * Mark the stack map section of a relocatable ELF object writable and retained, in place, so that
 * every linker keeps it and needs no text relocation for it. Only the library for Linux does so.
 *
 * An object that has no map, or is prepared already, is left alone; so is one that is refused.
 * @p changed may be NULL. Allocates nothing, and any thread may call it.
 */
SM_API sm_status sm_prepare_object(void *object, size_t size, bool *changed, sm_error *err);

SM_END_DECLS

#endif
