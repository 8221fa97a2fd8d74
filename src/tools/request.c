#include "tools/request.h"

#include "config.h"
#include "tools/cli.h"
#include "tools/response_files.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

static const char help[] =
    "Usage: smdump [--raw] [--safepoints | --stats | --check | --lookup ADDR] [--json] FILE...\n"
    "       smdump --pid PID | --core CORE [EXE]\n"
    "       smdump --coverage PROFILE [--lcov] BINARY...\n"
    "       smdump --merge-to FILE PROFILE...\n"
    "Show LLVM stack maps; by default all of them, in the text of llvm-readobj --stackmap.\n"
    "A FILE is ELF, Mach-O, COFF, PE or an archive of them; - is standard input.\n"
    "\n"
    "  --raw                each FILE is a bare stack map section, in either byte order\n"
    "  --safepoints         show each record with its function, source line and roots\n"
    "    --function PATTERN   only in these functions; takes * and ?, and may be repeated\n"
    "    --id ID              only with this ID\n"
    "  --lookup ADDR        show the record at ADDR: hex, or FUNCTION+HEX\n"
    "  --stats              show counts, features, roots per safepoint and the largest frames\n"
    "  --check              report what registration would refuse, or is known to go wrong\n"
    "    --allow CODE         leave out findings of this kind; may be repeated\n"
    "  --pid PID            list each thread's frames and roots in a process, and let it go on\n"
    "  --core CORE [EXE]    the same in a core file, whose program may be elsewhere now\n"
    "    --find ADDR          only the roots that hold this hex address, or LOW..HIGH\n"
    "    --unfold             list every frame of a recursion\n"
    "    --deopt              with deopt values\n"
    "    --sysroot DIR        find the mapped files under DIR\n"
    "    --trust-stack-sizes  step managed code that has no unwind data by its stack size\n"
    "  --coverage PROFILE   show which safepoints scans have seen; repeat it to merge runs\n"
    "    --exclude PATTERN    leave out these functions; may be repeated\n"
    "    --leaf PATTERN       leave out calls of these functions, which never collect; likewise\n"
    "    --fail-under PERCENT fail if fewer safepoints were seen\n"
    "    --lcov               write a tracefile for genhtml in place of text\n"
    "  --merge-to FILE      write the profiles as one, compressed\n"
    "  --json               write one JSON document in place of text\n"
    "  --debug-dir DIR      look for separate debug files here, not in /usr/lib/debug\n"
    "  --stackmap, -C, -W   accepted for llvm-readobj's sake\n"
    "  @FILE                stands for the words in that file\n"
    "  --help, --version\n"
    "\n"
    "The exit status is 0 on success, 1 for bad input or a failed check, and 2 for wrong usage.\n";

/* An option that chooses a view has the view's number. */
enum {
    RAW = 256,
    JSON,
    FUNCTION,
    ID,
    ALLOW,
    FIND,
    UNFOLD,
    DEOPT,
    SYSROOT,
    TRUST_STACK_SIZES,
    EXCLUDE,
    LEAF,
    FAIL_UNDER,
    LCOV,
    MERGE_TO,
    DEBUG_DIR,
    STACKMAP,
    VERSION_OPTION,
};

static const struct option options[] = {
    {"safepoints", no_argument, NULL, VIEW_SAFEPOINTS},
    {"lookup", required_argument, NULL, VIEW_LOOKUP},
    {"stats", no_argument, NULL, VIEW_STATS},
    {"check", no_argument, NULL, VIEW_CHECK},
    {"pid", required_argument, NULL, VIEW_PROCESS},
    {"core", required_argument, NULL, VIEW_CORE},
    {"find", required_argument, NULL, FIND},
    {"unfold", no_argument, NULL, UNFOLD},
    {"deopt", no_argument, NULL, DEOPT},
    {"sysroot", required_argument, NULL, SYSROOT},
    {"trust-stack-sizes", no_argument, NULL, TRUST_STACK_SIZES},
    {"coverage", required_argument, NULL, VIEW_COVERAGE},
    {"exclude", required_argument, NULL, EXCLUDE},
    {"leaf", required_argument, NULL, LEAF},
    {"fail-under", required_argument, NULL, FAIL_UNDER},
    {"lcov", no_argument, NULL, LCOV},
    {"merge-to", required_argument, NULL, MERGE_TO},
    {"raw", no_argument, NULL, RAW},
    {"json", no_argument, NULL, JSON},
    {"function", required_argument, NULL, FUNCTION},
    {"id", required_argument, NULL, ID},
    {"allow", required_argument, NULL, ALLOW},
    {"debug-dir", required_argument, NULL, DEBUG_DIR},
    {"stackmap", no_argument, NULL, STACKMAP},
    {"demangle", no_argument, NULL, 'C'},
    {"wide", no_argument, NULL, 'W'},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, VERSION_OPTION},
    {0},
};

static void require(bool condition, const char *problem)
{
    if (!condition)
        exit(usage_error(problem));
}

/* With `base` 10 a leading 0x still means hex, and a leading 0 never means octal. */
static uint64_t number(const char *text, int base, const char *problem)
{
    char *end;
    text += strspn(text, " \t");
    errno = 0;
    uint64_t value = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : base);
    require(isxdigit((unsigned char)*text) && end != text && !errno && !end[strspn(end, " \t\r\n")],
            problem);
    return value;
}

static double percentage(const char *text)
{
    char *end;
    double value = strtod(text, &end);
    require(end != text && !end[strspn(end, " %\t\r\n")] && value >= 0 && value <= 100,
            "--fail-under takes a number from 0 to 100, with a point for decimals");
    return value;
}

static void read_lookup(request *asked, const char *text)
{
    const char *plus = strrchr(text, '+');
    asked->lookup_text = text;
    if (plus && plus != text)
        asked->lookup_function = or_exit(strndup(text, (size_t)(plus - text)));
    asked->lookup_address =
        number(plus ? plus + 1 : text, 16, "--lookup takes an address in hex, or FUNCTION+HEX");
}

static void read_find(request *asked, const char *text)
{
    const char *problem = "--find takes an address in hex, or LOW..HIGH";
    const char *dots = strstr(text, "..");
    char *low = or_exit(strndup(text, dots ? (size_t)(dots - text) : strlen(text)));
    require(!asked->has_find, "--find takes one address or range");
    asked->has_find = true;
    asked->find_low = number(low, 16, problem);
    asked->find_high = dots ? number(dots + 2, 16, problem) : asked->find_low;
    require(asked->find_low <= asked->find_high, "--find takes the lower address first");
    free(low);
}

static void add_word(word_list *list, const char *word)
{
    if (!(list->count & (list->count + 1)))
        list->items = or_exit(reallocarray(list->items, 2 * list->count + 1, sizeof *list->items));
    list->items[list->count++] = word;
}

static void choose_view(request *asked, view_kind view)
{
    require(asked->view == VIEW_MAP || (asked->view == view && view == VIEW_COVERAGE),
            "choose one view, once");
    asked->view = view;
    if (view == VIEW_LOOKUP)
        read_lookup(asked, optarg);
    if (view == VIEW_COVERAGE)
        add_word(&asked->profiles, optarg);
    if (view == VIEW_CORE)
        asked->core = optarg;
    if (view == VIEW_PROCESS) {
        uint64_t pid = number(optarg, 10, "--pid takes a process ID");
        require(pid && pid <= INT_MAX, "--pid takes a process ID");
        asked->pid = (int)pid;
    }
}

static void read_option(request *asked, int option)
{
    switch (option) {
    case RAW:
        asked->raw = true;
        break;
    case JSON:
        asked->json = true;
        break;
    case FUNCTION:
        add_word(&asked->functions, optarg);
        break;
    case ID:
        require(!asked->has_id, "--id takes one ID");
        asked->has_id = true;
        asked->id = number(optarg, 10, "--id takes a decimal number, or hex after 0x");
        break;
    case ALLOW:
        add_word(&asked->allowed, optarg);
        break;
    case FIND:
        read_find(asked, optarg);
        break;
    case UNFOLD:
        asked->unfold = true;
        break;
    case DEOPT:
        asked->deopt = true;
        break;
    case SYSROOT:
        asked->sysroot = optarg;
        break;
    case TRUST_STACK_SIZES:
        asked->trust_stack_sizes = true;
        break;
    case EXCLUDE:
        add_word(&asked->excluded, optarg);
        break;
    case LEAF:
        add_word(&asked->leaves, optarg);
        break;
    case FAIL_UNDER:
        asked->fail_under = percentage(optarg);
        break;
    case LCOV:
        asked->lcov = true;
        break;
    case MERGE_TO:
        asked->merge_to = optarg;
        break;
    case DEBUG_DIR:
        asked->debug_dir = optarg;
        break;
    case STACKMAP:
    case 'C':
    case 'W':
        break;
    case 'h':
    case VERSION_OPTION:
        fputs(option == 'h' ? help : "smdump (" PACKAGE_NAME ") " PACKAGE_VERSION "\n", stdout);
        exit(finish_output(EXIT_SUCCESS));
    case '?':
        exit(usage_error(NULL));
    default:
        choose_view(asked, (view_kind)option);
    }
}

void read_request(request *asked, int argc, char **argv)
{
    *asked = (request){0};
    expand_response_files(&argc, &argv);
    for (int option; (option = getopt_long_only(argc, argv, "hCW", options, NULL)) != -1;)
        read_option(asked, option);
    asked->files = (word_list){(const char **)argv + optind, (size_t)(argc - optind)};

    if (asked->merge_to && asked->view == VIEW_MAP) {
        require(asked->files.count, "--merge-to needs the profiles to merge");
        asked->view = VIEW_COVERAGE;
        asked->profiles = asked->files;
        asked->files.count = 0;
    }
    bool is_coverage = asked->view == VIEW_COVERAGE;
    require((is_coverage && asked->files.count) || !(asked->excluded.count || asked->leaves.count ||
                                                     asked->lcov || asked->fail_under > 0),
            "--exclude, --leaf, --fail-under and --lcov go with --coverage and a binary");
    require(is_coverage ? !asked->raw && !(asked->lcov && asked->json) : !asked->merge_to,
            "these options do not go together");

    bool filters = asked->functions.count || asked->has_id;
    if (filters && asked->view == VIEW_MAP)
        asked->view = VIEW_SAFEPOINTS;
    require(!filters || asked->view == VIEW_SAFEPOINTS || asked->view == VIEW_LOOKUP,
            "--function and --id go with --safepoints");
    require(!asked->allowed.count || asked->view == VIEW_CHECK, "--allow goes with --check");
    if (asked->view == VIEW_PROCESS || asked->view == VIEW_CORE) {
        require(!asked->raw && asked->files.count <= (asked->view == VIEW_CORE),
                "--pid takes no file, and --core at most its program");
        return;
    }
    require(!asked->has_find && !asked->unfold && !asked->deopt && !asked->sysroot &&
                !asked->trust_stack_sizes,
            "--find, --unfold, --deopt, --sysroot and --trust-stack-sizes go with --pid or --core");
    require(asked->files.count || asked->merge_to, "no file given");
}
