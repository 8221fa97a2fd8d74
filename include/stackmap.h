/*
 * libstackmap: precise GC roots from LLVM's stack maps.
 *
 *     sm_index_create(NULL, &index, &err);   once
 *     sm_index_sync(index, &err);            at start, and after dlopen or dlclose
 *     sm_scan(index, visit, heap, &err);     in each collection
 */
#ifndef STACKMAP_H
#define STACKMAP_H

#include <stackmap/error.h>
#include <stackmap/format.h>
#include <stackmap/frame.h>
#include <stackmap/index.h>
#include <stackmap/prepare.h>
#include <stackmap/scan.h>
#include <stackmap/world.h>

#endif
