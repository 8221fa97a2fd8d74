/* A small whole runtime: a generational heap, tasks that move between threads, and a JIT. */
#ifndef RUNTIME_H
#define RUNTIME_H

#include <stackmap.h>
#include <stdatomic.h>

/* main.c */

extern sm_index *rt_index;
extern sm_world *rt_world;

typedef struct rt_counters {
    atomic_ulong minor_collections, major_collections, minor_roots, major_roots;
    atomic_ulong polls, migrations, exceptions, plugins, removals_put_off;
} rt_counters;

extern rt_counters rt_count;

_Noreturn void rt_die(const char *message);
void rt_require(sm_status status, const sm_error *err);

/* heap.c */

/* `words` zeroed words, of which the first `pointers` hold GC pointers. May move every object. */
void *rt_alloc(uint64_t pointers, uint64_t words);

/* The write barrier. An object needs none until the first call after its allocation. */
void rt_store(void **object, uint64_t field, void *value);

/* tasks.c */

void rt_spawn(void (*body)(void *data), void *data);
void rt_start_threads(void);
bool rt_has_tasks(void);
void rt_join_threads(void);

void rt_yield(void);
void rt_sleep(uint64_t microseconds);
void rt_poll(void);

/* exceptions.c */

_Noreturn void rt_throw(void *object);

/* For a landing pad, before it can yield: the object that was thrown. */
void *rt_catch(void);

/* backtrace.c */

void rt_print_backtrace(void);

/* plugins.c */

/* Compiles the file, makes its function the one that tasks call, and unloads the one before. */
void rt_replace_plugin(const char *path);
void rt_stop_plugins(void);

#endif
