/**
 * @mainpage
 * libstackmap: precise GC roots from LLVM's stack maps.
 *
 *     sm_index_create(NULL, &index, &err);   once
 *     sm_index_sync(index, &err);            at start, and after dlopen or dlclose
 *     sm_scan(index, visit, heap, &err);     in each collection
 *
 * Throughout this library and libstackmap-inspect:
 *
 *   - A call on a handle is sm_HANDLE_VERB(). `_create` pairs with `_destroy`; `_open`, for a view
 *     of something that is the caller's, with `_close`. A name that ends in `_at` takes an address.
 *   - stackmap/error.h says how calls fail.
 *   - A pointer may be NULL only where that is said, and the caller never frees one it was given.
 *   - A callback's last argument is the caller's own pointer. It runs on the calling thread.
 *   - A struct whose first member is `size` can grow: zero it, and set that to its sizeof.
 */
#ifndef STACKMAP_H
#define STACKMAP_H

#include <stackmap/error.h>
#include <stackmap/format.h>
#include <stackmap/frame.h>
#include <stackmap/index.h>
#include <stackmap/prepare.h>
#include <stackmap/scan.h>
#include <stackmap/version.h>
#include <stackmap/world.h>

#endif
