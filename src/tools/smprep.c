#include "config.h"
#include "tools/cli.h"

#include <errno.h>
#include <getopt.h>
#include <stackmap/prepare.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char help[] =
    "Usage: smprep OBJECT...\n"
    "Mark the LLVM stack map section of each ELF object writable and retained, so that every\n"
    "linker keeps it and needs no text relocation. An object is replaced atomically, and only\n"
    "if it has a map that is not marked yet.\n"
    "\n"
    "  --help     show this help\n"
    "  --version  show the version\n"
    "\n"
    "The exit status is 0 on success, 1 for bad input, and 2 for wrong usage.\n";

/* These return 0 or an errno value. */

static int write_and_close(int fd, mode_t mode, const input *bytes)
{
    int cause = fchmod(fd, mode) == 0 ? 0 : errno;
    for (size_t done = 0; !cause && done < bytes->size;) {
        ssize_t wrote =
            TEMP_FAILURE_RETRY(write(fd, (char *)bytes->data + done, bytes->size - done));
        if (wrote < 0)
            cause = errno;
        else
            done += (size_t)wrote;
    }
    return close(fd) == 0 || cause ? cause : errno;
}

static int replace(const char *path, const input *bytes)
{
    struct stat facts;
    char *temporary;
    int directory_length = (int)(strrchr(path, '/') - path);
    if (stat(path, &facts) != 0 ||
        asprintf(&temporary, "%.*s/.smprep-XXXXXX", directory_length, path) < 0)
        return errno;

    int fd = mkstemp(temporary);
    int cause = fd < 0 ? errno : write_and_close(fd, facts.st_mode & ACCESSPERMS, bytes);
    if (!cause && rename(temporary, path) != 0)
        cause = errno;
    if (cause && fd >= 0)
        unlink(temporary);
    free(temporary);
    return cause;
}

static bool prepare_bytes(const char *path, const input *in)
{
    bool changed;
    sm_error err;
    if (!in->is_mapped || strcmp(path, "-") == 0)
        return complain(path, "not a regular file, so it cannot be replaced");
    if (sm_prepare_object(in->data, in->size, &changed, &err) != SM_OK)
        return complain(path, "%s", err.message);
    if (!changed)
        return true;

    /* A symbolic link stays one. */
    char *target = realpath(path, NULL);
    int cause = target ? replace(target, in) : errno;
    free(target);
    return !cause || complain(path, "cannot replace it: %s", strerror(cause));
}

static bool prepare_file(const char *path)
{
    input in;
    if (!input_open(&in, path))
        return false;
    bool ok = prepare_bytes(path, &in);
    input_close(&in);
    return ok;
}

int main(int argc, char **argv)
{
    static const struct option options[] = {
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'v'},
        {0},
    };
    int option = getopt_long(argc, argv, "h", options, NULL);
    if (option == '?')
        return usage_error(NULL);
    if (option != -1) {
        fputs(option == 'h' ? help : "smprep (" PACKAGE_NAME ") " PACKAGE_VERSION "\n", stdout);
        return finish_output(EXIT_SUCCESS);
    }
    if (optind == argc)
        return usage_error("no object given");

    bool ok = true;
    for (int i = optind; i < argc; i++)
        ok &= prepare_file(argv[i]);
    return ok ? EXIT_SUCCESS : EXIT_BAD_INPUT;
}
