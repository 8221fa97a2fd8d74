#include "config.h"
#include "object/identify.h"
#include "smprep/save.h"
#include "tools/cli.h"
#include "tools/response_files.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <stackmap/prepare.h>

#define MOST_EXTRA_ROOM SM_BIT(31)

static const char help[] =
    "Usage: smprep [--compact] [OPTION]... OBJECT...\n"
    "       smprep --index [OPTION]... FILE...\n"
    "Prepare the LLVM stack maps of ELF and COFF objects and archives for linking. With no\n"
    "option, every linker then keeps each map, and needs no text relocation for it.\n"
    "A file is written only if it changes. @FILE reads arguments from FILE.\n"
    "\n"
    "  --compact               reserve room for a prebuilt index, in place of a loaded map\n"
    "  --index                 write that index into a linked program or shared object\n"
    "  -o, --output=FILE       write the result here, and leave the one input alone\n"
    "  --extra-room=BYTES      with --compact: reserve this much more in each object\n"
    "  --allow=CODE            with --index: pass over a warning, or a tail-call error\n"
    "  --help                  show this help\n"
    "  --version               show the version\n"
    "\n"
    "How an index reads records. IDS is a number, or a range as in 100..199.\n"
    "  --statepoints-by-shape  each record with a statepoint's shape is one\n"
    "  --statepoint-ids=IDS    these records are statepoints\n"
    "  --other-ids=IDS         these are stackmaps or patchpoints, and give no roots\n"
    "  --trust-stack-sizes     x86-64: step code without unwind data by its stack size\n"
    "  --root-positions        keep each root's position in its record\n"
    "\n"
    "The exit status is 0 on success, 1 for bad input, and 2 for wrong usage.\n";

typedef struct request {
    job_fn *action;
    const char *output;
    reading options;
} request;

static sm_status prepare_object(job *work, sm_error *err)
{
    sm_file_type type = sm_identify((sm_bytes){work->data, work->size});
    if (type == SM_FILE_COFF || type == SM_FILE_BIG_COFF)
        return prepare_coff_object(work, err);
    return sm_prepare_object(work->data, work->size, &work->is_changed, err);
}

static bool rewrite_file(const request *asked, const char *path)
{
    input in;
    if (!input_open_regular(&in, path))
        return false;
    job work = {&asked->options, path, in.data, .size = in.size};
    sm_error err;
    sm_status status = !in.size ? SM_FAIL(&err, SM_ERR_MALFORMED, 0, "the file is empty")
                       : asked->action == index_file ? index_file(&work, &err)
                                                     : rewrite_objects(&work, asked->action, &err);
    if (status == SM_OK)
        status = save_result(&work, asked->output, in.mode, &err);
    free(work.grown.items);
    input_close(&in);
    return status == SM_OK || complain(path, "%s", err.message);
}

/* Decimal, or hexadecimal after 0x. */
static bool read_number(const char **text, uint64_t *number)
{
    char *end;
    errno = 0;
    *number = strtoull(*text, &end, strncasecmp(*text, "0x", 2) == 0 ? 16 : 10);
    bool is_number = isdigit((unsigned char)**text) && !errno;
    *text = end;
    return is_number;
}

static bool add_ids(reading *options, const char *text, sm_record_class class)
{
    id_range range = {.class = class};
    bool is_valid = read_number(&text, &range.low);
    range.high = range.low;
    if (is_valid && strncmp(text, "..", 2) == 0) {
        text += 2;
        is_valid = read_number(&text, &range.high);
    }
    or_exit(SM_APPEND(&options->ids, range) ? options : NULL);
    return is_valid && !*text && range.low <= range.high;
}

/* Returns what is wrong, or NULL. */
static const char *take_option(request *asked, int option, const char *value)
{
    reading *options = &asked->options;
    job_fn *action = option == 'c' ? compact_object : index_file;
    switch (option) {
    case 'c':
    case 'i':
        if (asked->action != prepare_object && asked->action != action)
            return "--compact comes before the link, and --index after it";
        asked->action = action;
        return NULL;
    case 'o':
        asked->output = value;
        return NULL;
    case 'a':
        or_exit(SM_APPEND(&options->allowed, value) ? options : NULL);
        return NULL;
    case 'e':
        return read_number(&value, &options->extra_room) && !*value &&
                       options->extra_room <= MOST_EXTRA_ROOM
                   ? NULL
                   : "--extra-room takes a number of bytes, up to 2147483648";
    case 's':
    case 'n':
        return add_ids(options, value, option == 's' ? SM_RECORD_STATEPOINT : SM_RECORD_OTHER)
                   ? NULL
                   : "IDs are a number, or a rising range as in 100..199";
    case 'p':
        options->flags |= SM_INDEX_ROOT_POSITIONS;
        return NULL;
    default:
        options->flags |=
            option == 'b' ? SM_INDEX_STATEPOINTS_BY_SHAPE : SM_INDEX_TRUST_STACK_SIZES;
        return NULL;
    }
}

static const char *check_request(const request *asked, int file_count)
{
    const reading *options = &asked->options;
    if (!file_count)
        return asked->action == index_file ? "no file given" : "no object given";
    if (asked->output && file_count > 1)
        return "-o takes one input";
    if (options->extra_room && asked->action != compact_object)
        return "--extra-room needs --compact";
    if (asked->action == prepare_object &&
        (options->flags || options->ids.count || options->allowed.count))
        return "these options are for an index; a plain map is read as sm_index_options says";
    return NULL;
}

int main(int argc, char **argv)
{
    static const struct option options[] = {
        {"compact", no_argument, NULL, 'c'},
        {"index", no_argument, NULL, 'i'},
        {"output", required_argument, NULL, 'o'},
        {"extra-room", required_argument, NULL, 'e'},
        {"allow", required_argument, NULL, 'a'},
        {"statepoints-by-shape", no_argument, NULL, 'b'},
        {"statepoint-ids", required_argument, NULL, 's'},
        {"other-ids", required_argument, NULL, 'n'},
        {"trust-stack-sizes", no_argument, NULL, 't'},
        {"root-positions", no_argument, NULL, 'p'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'v'},
        {0},
    };
    static request asked = {.action = prepare_object};
    const char *problem = NULL;
    expand_response_files(&argc, &argv);
    for (int option; !problem && (option = getopt_long(argc, argv, "ho:", options, NULL)) != -1;) {
        if (option == '?')
            return usage_error(NULL);
        if (option == 'h' || option == 'v') {
            fputs(option == 'h' ? help : "smprep (" PACKAGE_NAME ") " PACKAGE_VERSION "\n", stdout);
            return finish_output(EXIT_SUCCESS);
        }
        problem = take_option(&asked, option, optarg);
    }
    if (problem || (problem = check_request(&asked, argc - optind)))
        return usage_error(problem);

    bool ok = true;
    for (int i = optind; i < argc; i++)
        ok &= rewrite_file(&asked, argv[i]);
    return ok ? EXIT_SUCCESS : EXIT_BAD_INPUT;
}
