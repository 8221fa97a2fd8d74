/* Opening a shared library whose function is `entry`, on any system. */
#ifndef TESTS_SUPPORT_LIBRARIES_H
#define TESTS_SUPPORT_LIBRARIES_H

#include <stdint.h>

typedef uint64_t entry_fn(void);

#ifdef _WIN32
#include <windows.h>

#define open_library(path) LoadLibraryA(path)
#define find_symbol(library, name) ((void *)GetProcAddress(library, name))
#define close_library(library) FreeLibrary(library)
#else
#include <dlfcn.h>

#define open_library(path) dlopen(path, RTLD_NOW)
#define find_symbol(library, name) dlsym(library, name)
#define close_library(library) dlclose(library)
#endif

#define find_entry(library) ((entry_fn *)find_symbol(library, "entry"))

#endif
