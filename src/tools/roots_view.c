/* --pid and --core: the frames and roots of each thread and parked fiber, and the globals. */
#include "tools/cli.h"
#include "tools/json.h"
#include "tools/kept_text.h"
#include "tools/locations.h"
#include "tools/source_text.h"
#include "tools/triage_text.h"
#include "tools/views.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *const statuses[] = {[SM_TARGET_FRAME_PRECISE] = "precise",
                                       [SM_TARGET_FRAME_FOREIGN] = "foreign",
                                       [SM_TARGET_FRAME_OFF_SAFEPOINT] = "not at a safepoint",
                                       [SM_TARGET_FRAME_LOST] = "lost"};
static const char *const roles[] = {[SM_VALUE_BASE] = "base",
                                    [SM_VALUE_DERIVED] = "derived",
                                    [SM_VALUE_OBJECT] = "object",
                                    [SM_VALUE_DEOPT] = "deopt"};

typedef struct fold {
    size_t first, count, period;
} fold;

typedef struct listing {
    const request *asked;
    const char *name;
    sm_cpu cpu;
    size_t found;
    bool hides_folds;

    /* The current stack is one of these two. */
    const sm_snapshot_thread *thread;
    const sm_target_fiber *fiber;
    size_t fiber_number;
    size_t frame_number;
    bool has_shown_stack, has_guessed;
    fold open_fold; /* Its `count` is 0 outside a fold. */
    size_t suspects_in_fold;
    fold *folds; /* For the JSON, which has every frame, and lists these after them. */
    size_t fold_count;
} listing;

static bool is_wanted(const request *asked, const sm_target_value *value)
{
    return (value->role != SM_VALUE_DEOPT || asked->deopt) &&
           (!asked->has_find || (value->has_value && value->value >= asked->find_low &&
                                 value->value <= asked->find_high));
}

static void put_value(sm_cpu cpu, const sm_target_value *value)
{
    printf("      %-8s ", roles[value->role]);
    if (value->has_value)
        printf("%s0x%" PRIx64 "%s", paint(CYAN), value->value, paint(PLAIN));
    else
        fputs("unknown", stdout);
    if (value->has_distance)
        printf(" = base%+" PRId64, value->distance);
    if (value->location.kind && value->location.kind != SM_LOCATION_CONSTANT) {
        fputs(value->location.kind == SM_LOCATION_DIRECT ? " = " : " in ", stdout);
        put_location(cpu, value->location);
    }
    if (value->has_address && value->location.kind != SM_LOCATION_DIRECT)
        printf("%s at 0x%" PRIx64, value->location.kind == SM_LOCATION_REGISTER ? ", saved" : "",
               value->address);
    if (value->variable) {
        fputs(": ", stdout);
        put_painted(BOLD, value->variable);
    }
    if (value->suspicions & SM_SUSPECT_UNREADABLE)
        put_painted(RED, " (unmapped or protected)");
    if (value->suspicions & SM_SUSPECT_NEAR_FAULT)
        put_painted(RED, " (near the faulting address)");
    putchar('\n');
}

static void put_frame(listing *list, const sm_target_frame *frame, const char *function)
{
    if (!list->has_shown_stack && list->fiber) {
        printf("%sFiber %zu%s with data 0x%" PRIx64 "\n", paint(BOLD), list->fiber_number,
               paint(PLAIN), list->fiber->data);
    } else if (!list->has_shown_stack) {
        printf("%sThread %d%s%s", paint(BOLD), list->thread->id, paint(PLAIN),
               list->thread->name ? " " : "");
        put_name(list->thread->name ? list->thread->name : "", stdout);
        putchar('\n');
    }
    bool is_sure =
        frame->status == SM_TARGET_FRAME_PRECISE || frame->status == SM_TARGET_FRAME_FOREIGN;
    printf("  #%-2zu ", list->frame_number);
    put_painted(is_sure ? PLAIN : YELLOW, statuses[frame->status]);
    if (frame->pc)
        printf(" 0x%" PRIx64, frame->pc);
    if (function || frame->module) {
        putchar(' ');
        put_painted(function ? BOLD : PLAIN, function ? function : frame->module);
        if (!function && frame->is_added)
            printf("@0x%" PRIx64, frame->pc - frame->module_offset);
        printf("+0x%" PRIx64, function ? frame->symbol_offset : frame->module_offset);
    }
    puts(frame->is_guessed ? " (its caller is a guess)" : "");
    put_lines("      ", frame->lines, frame->line_count);
    for (size_t i = 0; i < frame->value_count; i++) {
        if (is_wanted(list->asked, &frame->values[i]))
            put_value(list->cpu, &frame->values[i]);
    }
}

static void json_values(const listing *list, const sm_target_frame *frame, bool deopt)
{
    json_array(deopt ? "deopt" : "roots");
    for (size_t i = 0; i < frame->value_count; i++) {
        const sm_target_value *value = &frame->values[i];
        if ((value->role == SM_VALUE_DEOPT) != deopt || !is_wanted(list->asked, value))
            continue;
        json_object(NULL);
        json_text("role", roles[value->role]);
        json_location("location", list->cpu, value->location);
        json_hex_if("address", value->has_address, value->address);
        json_hex_if("value", value->has_value, value->value);
        if (value->has_distance)
            json_signed("distance", value->distance);
        json_text("variable", value->variable);
        if (value->suspicions & SM_SUSPECT_UNREADABLE)
            json_bool("unreadable", true);
        if (value->suspicions & SM_SUSPECT_NEAR_FAULT)
            json_bool("near_fault", true);
        json_close();
    }
    json_close();
}

static void json_frame(const listing *list, const sm_target_frame *frame, const char *function)
{
    json_object(NULL);
    json_number("number", (int64_t)list->frame_number);
    json_text("status", statuses[frame->status]);
    json_bool("guessed", frame->is_guessed);
    json_hex("pc", frame->pc);
    json_hex("sp", frame->sp);
    json_text("module", frame->module);
    json_hex_if("module_offset", frame->module, frame->module_offset);
    json_text("name", function);
    json_text("symbol", frame->symbol);
    json_lines(frame->lines, frame->line_count);
    if (frame->status == SM_TARGET_FRAME_PRECISE)
        json_unsigned("id", frame->id);
    json_values(list, frame, false);
    if (list->asked->deopt)
        json_values(list, frame, true);
    json_close();
}

static void end_fold(listing *list)
{
    fold ended = list->open_fold;
    if (ended.count && list->hides_folds) {
        printf("  #%zu to #%zu repeat the %zu above", ended.first, ended.first + ended.count - 1,
               ended.period);
        if (list->suspects_in_fold)
            printf(", with %s%zu flagged roots%s", paint(RED), list->suspects_in_fold,
                   paint(PLAIN));
        puts("; --unfold lists them");
    } else if (ended.count) {
        if (!(list->fold_count & (list->fold_count + 1)))
            list->folds =
                or_exit(reallocarray(list->folds, 2 * list->fold_count + 1, sizeof ended));
        list->folds[list->fold_count++] = ended;
    }
    list->suspects_in_fold = list->open_fold.count = 0;
}

static void json_folds(const listing *list)
{
    json_array("folds");
    for (const fold *each = list->folds; each < list->folds + list->fold_count; each++) {
        json_object(NULL);
        json_number("first", (int64_t)each->first);
        json_number("count", (int64_t)each->count);
        json_number("period", (int64_t)each->period);
        json_close();
    }
    json_close();
}

static bool show_frame(const sm_target_frame *frame, void *data)
{
    listing *list = data;
    if (!frame->fold_period)
        end_fold(list);
    else if (!list->open_fold.count++)
        list->open_fold = (fold){list->frame_number, 1, frame->fold_period};
    bool is_hidden = frame->fold_period && list->hides_folds;
    size_t found = 0;
    for (size_t i = 0; i < frame->value_count; i++) {
        found += is_wanted(list->asked, &frame->values[i]);
        list->suspects_in_fold += is_hidden && frame->values[i].suspicions;
    }
    /* What is sought may be in a frame whose roots are not known. */
    if (!is_hidden &&
        (!list->asked->has_find || found || frame->is_guessed ||
         frame->status == SM_TARGET_FRAME_OFF_SAFEPOINT || frame->status == SM_TARGET_FRAME_LOST)) {
        char *function = frame->symbol ? demangle(frame->symbol, true) : NULL;
        if (list->asked->json)
            json_frame(list, frame, function);
        else
            put_frame(list, frame, function);
        free(function);
        list->has_shown_stack = true;
    }
    list->found += found;
    list->has_guessed |= frame->is_guessed;
    list->frame_number++;
    return true;
}

static void json_stack_head(const listing *list)
{
    json_object(NULL);
    if (list->fiber) {
        json_number("number", (int64_t)list->fiber_number);
        json_hex("address", list->fiber->address);
        json_hex("data", list->fiber->data);
    } else {
        json_number("id", list->thread->id);
        json_text("name", list->thread->name);
    }
    json_array("frames");
}

static bool show_stack(listing *list, sm_target *target)
{
    bool json = list->asked->json;
    const sm_snapshot_thread *thread = list->thread;
    list->frame_number = list->fold_count = 0;
    list->has_shown_stack = list->has_guessed = false;
    if (json)
        json_stack_head(list);
    sm_error err;
    const char *problem = NULL;
    if ((thread
             ? sm_target_walk(target, thread->get_register, thread->thread, show_frame, list, &err)
             : sm_target_walk_fiber(target, list->fiber, show_frame, list, &err)) != SM_OK)
        problem = err.message;
    else if (list->has_guessed)
        problem = "a frame has no usable unwind data, so frames above it may be missing";
    end_fold(list);

    if (json) {
        json_close();
        json_folds(list);
        json_text("problem", problem);
        json_close();
    } else if (list->has_shown_stack) {
        put_name(problem ? "      " : "", stdout);
        put_name(problem ? problem : "", stdout);
        puts(problem ? "\n" : "");
    }
    return !problem ||
           (thread ? complain(list->name, "thread %d: %s", thread->id, problem)
                   : complain(list->name, "fiber %zu: %s", list->fiber_number, problem));
}

static void json_global(const sm_target_global *global, const char *name)
{
    json_object(NULL);
    json_text("role", roles[global->root.role]);
    json_hex("address", global->root.address);
    json_hex("value", global->root.value);
    json_text("module", global->module);
    json_text("name", name);
    json_text("symbol", global->symbol);
    json_number("offset", (int64_t)global->offset);
    if (global->root.suspicions & SM_SUSPECT_UNREADABLE)
        json_bool("unreadable", true);
    if (global->root.suspicions & SM_SUSPECT_NEAR_FAULT)
        json_bool("near_fault", true);
    json_close();
}

static bool show_global(const sm_target_global *global, void *data)
{
    listing *list = data;
    if (!is_wanted(list->asked, &global->root))
        return true;
    char *name = global->symbol ? demangle(global->symbol, true) : NULL;
    if (list->asked->json) {
        json_global(global, name);
    } else {
        if (!list->has_shown_stack)
            printf("%sGlobals%s\n", paint(BOLD), paint(PLAIN));
        char *place = global->offset ? format_text("%s+%" PRIu64, name, global->offset) : NULL;
        sm_target_value root = global->root;
        root.variable = place ? place : name ? name : global->module;
        put_value(list->cpu, &root);
        free(place);
    }
    free(name);
    list->has_shown_stack = true;
    list->found++;
    return true;
}

static bool show_globals(listing *list, sm_target *target)
{
    sm_error err;
    list->has_shown_stack = false;
    bool ok = sm_target_walk_globals(target, show_global, list, &err) == SM_OK;
    if (list->has_shown_stack && !list->asked->json)
        putchar('\n');
    return ok || complain(list->name, "%s", err.message);
}

static const sm_triage *triage_of(const char *name, sm_snapshot *snapshot, sm_target *target)
{
    size_t count = 0;
    while (sm_snapshot_get_thread(snapshot, count))
        count++;
    sm_triage_thread *threads = or_exit(calloc(count + 1, sizeof *threads));
    for (size_t i = 0; i < count; i++) {
        const sm_snapshot_thread *thread = sm_snapshot_get_thread(snapshot, i);
        threads[i] =
            (sm_triage_thread){thread->id, thread->get_register, thread->thread, thread->fault};
    }
    const sm_triage *triage;
    sm_error err;
    if (sm_target_triage(target, threads, count, &triage, &err) != SM_OK)
        complain(name, "%s", err.message);
    free(threads);
    return triage;
}

static void put_nothing_found(const request *asked)
{
    printf("No known root holds 0x%" PRIx64, asked->find_low);
    if (asked->find_high != asked->find_low)
        printf("..0x%" PRIx64, asked->find_high);
    puts(".\nOnly threads, a world's parked fibers and globals were searched. Any other stack that "
         "was left "
         "with sm_park() cannot be seen.");
}

static bool show_snapshot(const request *asked, const char *name, sm_snapshot *snapshot)
{
    sm_target_options options = {
        .size = sizeof options,
        .flags = asked->trust_stack_sizes ? SM_INDEX_TRUST_STACK_SIZES : 0,
        .sysroot = asked->sysroot,
        .debug_dir = asked->debug_dir,
    };
    sm_snapshot_describe(snapshot, &options);
    sm_target *target;
    sm_error err;
    if (sm_target_create(&options, &target, &err) != SM_OK)
        return complain(name, "%s", err.message);

    listing list = {.asked = asked, .name = name, .cpu = options.cpu};
    const sm_triage *triage = triage_of(name, snapshot, target);
    bool ok = triage;
    /* A script may count the frames of a healthy process. */
    bool is_for_a_person = isatty(STDOUT_FILENO) || (triage && triage->fault.signal);
    list.hides_folds = is_for_a_person && !asked->json && !asked->unfold && !asked->has_find;
    if (triage && !asked->json && !asked->has_find)
        put_crash(triage);
    for (size_t i = 0; (list.thread = sm_snapshot_get_thread(snapshot, i)); i++)
        ok &= show_stack(&list, target);
    if (asked->json) {
        json_close();
        json_array("fibers");
    }
    while ((list.fiber = sm_target_get_fiber(target, list.fiber_number++)))
        ok &= show_stack(&list, target);
    if (asked->json) {
        json_close();
        json_array("globals");
    }
    ok &= show_globals(&list, target);
    for (size_t i = 0; sm_target_get_problem(target, i); i++)
        ok = complain(name, "%s", sm_target_get_problem(target, i)->message);
    if (asked->json)
        json_close();
    if (triage && (asked->json || !asked->has_find))
        (asked->json ? json_triage : put_verdict)(triage, list.cpu);
    if (asked->has_find && !list.found && !asked->json)
        put_nothing_found(asked);
    free(list.folds);
    sm_target_destroy(target);
    return ok;
}

static bool show_core(const request *asked)
{
    input in;
    if (!input_open(&in, asked->core))
        return false;
    sm_snapshot *snapshot;
    sm_error err;
    const char *executable = asked->files.count ? asked->files.items[0] : NULL;
    bool ok = sm_snapshot_open_core(in.data, in.size, executable, &snapshot, &err) == SM_OK
                  ? show_snapshot(asked, asked->core, snapshot)
                  : complain(asked->core, "%s", err.message);
    sm_snapshot_close(snapshot);
    input_close(&in);
    return ok;
}

/* The output waits in memory, or a pager would keep the process stopped. */
static bool show_process(const request *asked)
{
    FILE *streams[2] = {stdout, stderr};
    kept_text kept[2];
    stdout = keep_text_in(&kept[0]);
    stderr = keep_text_in(&kept[1]);

    char *name = format_text("process %d", asked->pid);
    sm_snapshot *snapshot;
    sm_error err;
    bool ok = sm_snapshot_attach(asked->pid, &snapshot, &err) == SM_OK
                  ? show_snapshot(asked, name, snapshot)
                  : complain(name, "%s", err.message);
    sm_snapshot_close(snapshot);

    fclose(stdout);
    fclose(stderr);
    stdout = streams[0];
    stderr = streams[1];
    for (int i = 0; i < 2; i++) {
        write_kept_text(&kept[i], streams[i]);
        fflush(streams[i]);
    }
    free(name);
    return ok;
}

bool show_roots(const request *asked)
{
    if (asked->json)
        json_array("threads");
    return asked->view == VIEW_CORE ? show_core(asked) : show_process(asked);
}
