/* Text that is safe on a terminal, and its colours. */
#ifndef SM_TOOLS_TERMINAL_H
#define SM_TOOLS_TERMINAL_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Longer names are cut, or many records that share one would make the output quadratic. */
#define LONGEST_NAME 4096

typedef struct character {
    uint32_t code;
    size_t size; /* 1 if it is not valid. */
    bool is_valid, is_control;
} character;

/* The first character of UTF-8 text. */
character read_character(const char *text);

/* Control characters, and bytes that are not UTF-8, are written as \xNN. */
void put_name(const char *name, FILE *out);

void put_hex(const uint8_t *bytes, size_t size);

typedef enum colour {
    PLAIN,
    BOLD,
    RED,
    YELLOW,
    CYAN
} colour;

/* Its escape sequence; or "" unless standard output is a terminal that wants colour. */
const char *paint(colour wanted);
void put_painted(colour wanted, const char *name);

#endif
