/*
 * One JSON document, streamed to standard output. `key` is NULL inside an array.
 * Whatever may need 64 bits is written as a string, since jq holds numbers as doubles.
 */
#ifndef SM_TOOLS_JSON_H
#define SM_TOOLS_JSON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Opens the top object. From now on each complaint is also kept for its "errors". */
void json_start(const char *view);

/* Closes all that is open. */
void json_finish(void);

void json_object(const char *key);
void json_array(const char *key);
void json_close(void);

size_t json_depth(void);
void json_close_to(size_t depth);

/* NULL is null. A byte that is not UTF-8 becomes U+FFFD. */
void json_text(const char *key, const char *text);
void json_bool(const char *key, bool value);
void json_number(const char *key, int64_t value);
void json_hex(const char *key, uint64_t value);
void json_hex_if(const char *key, bool is_known, uint64_t value); /* Or else null. */
void json_unsigned(const char *key, uint64_t value);
void json_signed(const char *key, int64_t value);
/* In hex, or null if there are none. */
void json_bytes(const char *key, const uint8_t *bytes, size_t size);

#endif
