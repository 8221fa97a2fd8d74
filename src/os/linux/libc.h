/*
 * What differs between Linux's C libraries. A build has musl.c, or else glibc.c with one of
 * glibc_finder.c and glibc_before_2_35.c. They also define the calls of os/loader.h that a scan
 * makes.
 */
#ifndef SM_OS_LINUX_LIBC_H
#define SM_OS_LINUX_LIBC_H

#include "os/linux/image.h"
#include "os/loader.h"

#include <pthread.h>

#ifdef __GLIBC__
/* The usual model would allocate on a thread's first use, if the library came by dlopen. */
#define SM_THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

/* glibc exports these, but declares only their struct. */
SM_IMPORTED void _pthread_cleanup_push(struct _pthread_cleanup_buffer *hook,
                                       void (*run)(void *data), void *data);
SM_IMPORTED void _pthread_cleanup_pop(struct _pthread_cleanup_buffer *hook, int execute);
#else
#define SM_THREAD_LOCAL _Thread_local
#endif

/* All that the calling thread's stack may grow to, given what pthread_getattr_np() says. */
sm_span sm_libc_whole_stack(sm_span reported);

/* Adds those of the C library, if that is in this image. */
void sm_libc_find_first_frames(const sm_image *image, sm_first_frames *found);

/* For a shared object: fills `is_ready`, `fingerprint` and `lends_maps`. */
void sm_libc_describe(const sm_image *image, sm_loaded_object *object);

/* Whether the loader has yet to relocate this map, though the object passed for ready. */
bool sm_libc_is_relocating(const sm_image *image, sm_bytes map);

/* Where a shared object's ELF header is, without the loader's lock; or 0. */
uint64_t sm_libc_header_of(const struct link_map *object);

/* Whether sm_is_still_loaded() is safe and right for an object that has been unmapped. */
bool sm_libc_notices_closing(void);

#endif
