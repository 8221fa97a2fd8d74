#include "tools/cli.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* A pipe or device may never end. Regular files are mapped, and have no limit. */
#define LONGEST_STREAM ((size_t)1 << 30)

void (*on_complaint)(const char *path, const char *message);

void *or_exit(void *allocated)
{
    /* The stderr stream may be one that keeps its text in memory. */
    if (!allocated) {
        char line[64];
        snprintf(line, sizeof line, "%.32s: out of memory\n", program_invocation_short_name);
        while (write(STDERR_FILENO, line, (unsigned)strlen(line)) < 0 && errno == EINTR)
            continue;
        exit(EXIT_BAD_INPUT);
    }
    return allocated;
}

static char *__attribute__((format(SM_PRINTF_STYLE, 1, 0)))
format_list(const char *format, va_list args)
{
    char *text;
    return or_exit(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *format_text(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = format_list(format, args);
    va_end(args);
    return text;
}

bool complain(const char *path, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *message = format_list(format, args);
    va_end(args);

    fflush(stdout);
    fprintf(stderr, "%s: ", program_invocation_short_name);
    put_name(path, stderr);
    fputs(": ", stderr);
    put_name(message, stderr);
    putc('\n', stderr);
    if (on_complaint)
        on_complaint(path, message);
    free(message);
    return false;
}

int usage_error(const char *problem)
{
    if (problem)
        fprintf(stderr, "%s: %s\n", program_invocation_short_name, problem);
    fprintf(stderr, "Try '%s --help'.\n", program_invocation_short_name);
    return EXIT_USAGE;
}

int finish_output(int status)
{
    if ((fflush(stdout) == 0 && !ferror(stdout)) || errno == EPIPE)
        return status;
    complain("standard output", "%s", strerror(errno));
    return EXIT_BAD_INPUT;
}

/* These return 0 or an errno value. */

static int read_stream(input *in, int fd)
{
    for (size_t capacity = 0;;) {
        if (in->size == capacity) {
            if (capacity == LONGEST_STREAM)
                return EFBIG;
            capacity = capacity ? capacity * 2 : 65536;
            void *grown = realloc(in->data, capacity);
            if (!grown)
                return ENOMEM;
            in->data = grown;
        }
        ssize_t got = read(fd, (char *)in->data + in->size, (unsigned)(capacity - in->size));
        if (got < 0 && errno == EINTR)
            continue;
        if (got <= 0)
            return got ? errno : 0;
        in->size += (size_t)got;
    }
}

static int read_descriptor(input *in, int fd)
{
    struct stat facts;
    if (fstat(fd, &facts) != 0)
        return errno;
    if (!S_ISREG(facts.st_mode) || facts.st_size == 0 || lseek(fd, 0, SEEK_CUR) != 0)
        return read_stream(in, fd);
    size_t size = (size_t)facts.st_size;
    void *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, fd, 0);
    if (data == MAP_FAILED)
        return errno;
    *in = (input){data, size, true, facts.st_mode & 0777};
    return 0;
}

bool input_open(input *in, const char *path)
{
    *in = (input){0};
    bool is_stdin = strcmp(path, "-") == 0;
    int fd = is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    int cause = fd < 0 ? errno : read_descriptor(in, fd);
    if (fd >= 0 && !is_stdin)
        close(fd);
    if (!cause && in->size)
        return true;
    input_close(in);
    if (cause == EFBIG)
        return complain(path, "a stream must be shorter than 1 GiB; pass a regular file");
    return complain(path, "%s", cause ? strerror(cause) : "the file is empty");
}

bool input_open_regular(input *in, const char *path)
{
    struct stat facts;
    bool is_stdin = strcmp(path, "-") == 0;
    *in = (input){0};
    if (!is_stdin && stat(path, &facts) != 0)
        return complain(path, "%s", strerror(errno));
    if (is_stdin || !S_ISREG(facts.st_mode))
        return complain(path, "%s",
                        !is_stdin && S_ISDIR(facts.st_mode) ? strerror(EISDIR)
                                                            : "not a regular file");
    return !facts.st_size || input_open(in, path);
}

void input_close(input *in)
{
    if (in->is_mapped)
        munmap(in->data, in->size);
    else
        free(in->data);
}
