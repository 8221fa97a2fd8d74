/**
 * @file
 * Managed C and C++: precise, movable roots with no handles. Compile with clang and the plug-in:
 *
 *     clang -O2 -fpass-plugin=stackmap-llvm-19.so program.c
 *
 * A function that uses GC pointers becomes managed by itself. Any other stays plain C.
 */
#ifndef STACKMAP_MANAGED_H
#define STACKMAP_MANAGED_H

#ifndef __clang__
#error "<stackmap/managed.h> needs clang and the plug-in; with other compilers, use sm_with_roots()"
#endif

/* The pass takes this out, as it does the other lines of assembly below. */
__asm__(".error \"stackmap: this file is managed C; give clang -fpass-plugin=stackmap-llvm-N.so\"");
#ifdef __cplusplus
__asm__(".error \"stackmap: C++\"");
#endif

/** Makes a GC pointer: `node SM_GC *next;` */
#define SM_GC __attribute__((address_space(1)))

/** On a function's first declaration: it never collects, so it may be given interior pointers. */
#define SM_LEAF __attribute__((error("stackmap: leaf")))

/**
 * Likewise: it is managed, even if it has no GC pointers. Its loops then have polls, and its
 * callers need not keep its arguments alive.
 */
#define SM_MANAGED __attribute__((error("stackmap: managed")))

/** Defines this file's poll: `SM_POLL { if (stop_wanted) slow_path(); }` */
#define SM_POLL                                                                   \
    __attribute__((used)) static void sm_poll(void) __asm__("gc.safepoint_poll"); \
    static void sm_poll(void)

/** At file scope: a GC value may be an immediate, and the visitor tells which. */
#define SM_TAGGED_VALUES __asm__(".error \"stackmap: tagged\"")

/** At file scope: the visitor can find an object from a pointer into it. */
#define SM_INTERIOR_POINTERS __asm__(".error \"stackmap: interior\"")

/**
 * At file scope: what this file calls through a pointer with GC arguments is managed. Such a call
 * then keeps no dead argument alive, and may be a jump.
 */
#define SM_MANAGED_CALLBACKS __asm__(".error \"stackmap: callbacks\"")

/**
 * At file scope: each local, argument, result and global of this struct or union is a stack object.
 * It goes to `visit_object`, which must tell from its contents what it is. It is zeros until it is
 * first written, but in a loop it may keep the last round's contents.
 */
#define SM_STACK_OBJECT(type) SM_NAME_TYPE(type, __COUNTER__)

/* A variable that is only declared has no constructor, and no initialiser to hide its type. */
#define SM_NAME_TYPE(type, number) SM_NAME_TYPE_EXPANDED(type, number)
#define SM_NAME_TYPE_EXPANDED(type, number)                                                       \
    SM_EXTERN type sm_sample_##number;                                                            \
    __attribute__((used,                                                                          \
                   section("__DATA,stackmap_types"))) static const void *const sm_type_##number = \
        __builtin_addressof(sm_sample_##number)
#ifdef __cplusplus
#define SM_EXTERN extern "C"
#else
#define SM_EXTERN extern
#endif

/** Keeps an object alive up to here, though the program has no more use for it. */
#define SM_KEEP_ALIVE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

#endif
