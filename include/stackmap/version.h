/**
 * @file
 * Which release this is.
 */
#ifndef STACKMAP_VERSION_H
#define STACKMAP_VERSION_H

#include <stackmap/error.h>

#define SM_VERSION_MAJOR 0
#define SM_VERSION_MINOR 3
#define SM_VERSION_PATCH 0

/** Of these headers. A later release has a greater one: 1.2.3 is 10203. */
#define SM_VERSION (SM_VERSION_MAJOR * 10000 + SM_VERSION_MINOR * 100 + SM_VERSION_PATCH)

SM_BEGIN_DECLS

/** SM_VERSION of the library that is running. */
SM_API uint32_t sm_version(void);

SM_END_DECLS

#endif
