/* What smdump and smprep share: exit statuses, complaints, and reading a file. */
#ifndef SM_TOOLS_CLI_H
#define SM_TOOLS_CLI_H

#include "tools/terminal.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/types.h>

#ifndef SM_PRINTF_STYLE
#define SM_PRINTF_STYLE printf
#endif

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static inline int by_identity(const void *a, const void *b)
{
    return COMPARE((uintptr_t)a, (uintptr_t)b);
}

enum {
    EXIT_BAD_INPUT = 1,
    EXIT_USAGE = 2
};

/* Exits if an allocation failed. */
void *or_exit(void *allocated) __attribute__((returns_nonnull));

/* For free(). */
char *format_text(const char *format, ...) __attribute__((format(SM_PRINTF_STYLE, 1, 2)));

/* One line on standard error, after whatever is waiting on standard output. Returns false. */
bool complain(const char *path, const char *format, ...)
    __attribute__((format(SM_PRINTF_STYLE, 2, 3)));

/* If set, it is told of each complaint too. */
extern void (*on_complaint)(const char *path, const char *message);

/* Says how to get help, and returns EXIT_USAGE. `problem` may be NULL. */
int usage_error(const char *problem);

/* `status`, unless standard output could not be written. */
int finish_output(int status);

/* A file's bytes, private to this process and writable. */
typedef struct input {
    void *data;
    size_t size;
    bool is_mapped;
    mode_t mode; /* Its permissions, if it is mapped. */
} input;

/* "-" is standard input. Complains on failure. */
bool input_open(input *in, const char *path);

/* Refuses a FIFO or a device without opening it. The file may be empty. */
bool input_open_regular(input *in, const char *path);

void input_close(input *in);

#endif
