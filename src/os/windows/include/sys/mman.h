/* Private mappings of whole files. They are copies, as Windows replaces no file that is mapped. */
#ifndef SM_OS_WINDOWS_INCLUDE_SYS_MMAN_H
#define SM_OS_WINDOWS_INCLUDE_SYS_MMAN_H

#include <stddef.h>

#define PROT_READ 1
#define PROT_WRITE 2
#define MAP_PRIVATE 0
#define MAP_NORESERVE 0
#define MAP_FAILED NULL

#define mmap(place, size, protection, flags, fd, offset) sm_posix_read_file(fd, size)
#define munmap(data, size) free(data)

/* Sets errno if it returns NULL. */
void *sm_posix_read_file(int fd, size_t size);

#endif
