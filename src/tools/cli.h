/* What smdump and smprep share: exit statuses, complaints, and reading a file. */
#ifndef SM_TOOLS_CLI_H
#define SM_TOOLS_CLI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

enum {
    EXIT_BAD_INPUT = 1,
    EXIT_USAGE = 2
};

/* Writes a name with its control characters escaped, so that it cannot drive a terminal. */
void put_name(const char *name, FILE *out);

/* One line on standard error, after whatever is waiting on standard output. Returns false. */
bool complain(const char *path, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Says how to get help, and returns EXIT_USAGE. `problem` may be NULL. */
int usage_error(const char *problem);

/* `status`, unless standard output could not be written. */
int finish_output(int status);

/* A file's bytes, private to this process and writable. */
typedef struct input {
    void *data;
    size_t size;
    bool is_mapped;
} input;

/* "-" is standard input. Complains on failure. */
bool input_open(input *in, const char *path);
void input_close(input *in);

#endif
