#ifndef TESTS_BARE_CALL_H
#define TESTS_BARE_CALL_H

/* Calls `fn(data)` from a frame that has no unwind data, as a JIT's stub may. */
void bare_call(void (*fn)(void *data), void *data);

#endif
