#include "config.h"
#include "tools/cli.h"
#include "tools/readobj_text.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

static const char help[] =
    "Usage: smdump [--raw] FILE...\n"
    "Print every LLVM stack map in each FILE, in the text of llvm-readobj --stackmap.\n"
    "A FILE is ELF, Mach-O, COFF, PE or an archive of them; - is standard input.\n"
    "\n"
    "  --raw      each FILE is a bare stack map section, in either byte order\n"
    "  --stackmap accepted for llvm-readobj's sake, also with one dash\n"
    "  --help     show this help\n"
    "  --version  show the version\n"
    "\n"
    "The exit status is 0 on success, 1 for bad input, and 2 for wrong usage.\n";

static bool dump_section(const char *path, const sm_map_section *section, sm_byte_order order)
{
    sm_parser parser;
    sm_parser_init(&parser, section->data, section->size, order);
    while (sm_parser_more(&parser)) {
        sm_blob blob;
        sm_error err;
        if (sm_parser_next(&parser, &blob, &err) != SM_OK)
            return complain(path, "%s: %s", section->name, err.message);
        print_readobj_blob(&blob);
    }
    return true;
}

static bool dump_object(const char *name, const sm_member *member)
{
    sm_object *object;
    sm_error err;
    if (sm_object_open(member->data, member->size, &object, &err) != SM_OK)
        return complain(name, "%s%s", err.message,
                        err.status == SM_ERR_UNSUPPORTED ? "; for a bare section use --raw" : "");

    const sm_object_info *info = sm_object_get_info(object);
    print_readobj_preamble(name, info);
    bool ok = true;
    for (size_t i = 0; i < info->map_count; i++)
        ok &= dump_section(name, &info->maps[i], info->order);
    sm_object_close(object);
    return ok;
}

static bool dump_member(const char *path, const sm_member *member)
{
    if (!member->name)
        return dump_object(path, member);
    char *name;
    if (asprintf(&name, "%s(%s)", path, member->name) < 0)
        return complain(path, "out of memory");
    bool ok = dump_object(name, member);
    free(name);
    return ok;
}

static bool dump_members(const char *path, const input *in)
{
    sm_file *file;
    sm_error err;
    if (sm_file_open(in->data, in->size, &file, &err) != SM_OK)
        return complain(path, "%s", err.message);
    size_t count;
    const sm_member *members = sm_file_get_members(file, &count);
    bool ok = true;
    for (size_t i = 0; i < count; i++)
        ok &= dump_member(path, &members[i]);
    sm_file_close(file);
    return ok;
}

static bool dump_file(const char *path, bool raw)
{
    input in;
    if (!input_open(&in, path))
        return false;
    const char *name = strcmp(path, "-") == 0 ? "<stdin>" : path;
    sm_map_section section = {"raw section", in.data, in.size, 0};
    bool ok = raw ? dump_section(name, &section, SM_ORDER_DETECT) : dump_members(name, &in);
    input_close(&in);
    return ok;
}

int main(int argc, char **argv)
{
    static const struct option options[] = {
        {"raw", no_argument, NULL, 'r'},
        {"stackmap", no_argument, NULL, 's'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'v'},
        {0},
    };
    bool raw = false;
    for (int option; (option = getopt_long_only(argc, argv, "h", options, NULL)) != -1;) {
        if (option == '?')
            return usage_error(NULL);
        if (option == 'h' || option == 'v') {
            fputs(option == 'h' ? help : "smdump (" PACKAGE_NAME ") " PACKAGE_VERSION "\n", stdout);
            return finish_output(EXIT_SUCCESS);
        }
        raw |= option == 'r';
    }
    if (optind == argc)
        return usage_error("no file given");

    bool ok = true;
    for (int i = optind; i < argc; i++)
        ok &= dump_file(argv[i], raw);
    return finish_output(ok ? EXIT_SUCCESS : EXIT_BAD_INPUT);
}
