#include "tools/triage_text.h"

#include "tools/cli.h"
#include "tools/json.h"
#include "tools/source_text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char *const verdicts[] = {
    [SM_VERDICT_STALE_ROOT] = "stale-root",         [SM_VERDICT_NOT_A_ROOT] = "not-a-root",
    [SM_VERDICT_NEAR_GOOD_ROOT] = "near-good-root", [SM_VERDICT_NULL_POINTER] = "null-pointer",
    [SM_VERDICT_STACK_OVERFLOW] = "stack-overflow", [SM_VERDICT_NO_ADDRESS] = "no-address",
    [SM_VERDICT_NEVER_POLLS] = "never-polls"};
static const char *const clue_kinds[] = {[SM_CLUE_FRAME] = "frame",
                                         [SM_CLUE_ROOT] = "root",
                                         [SM_CLUE_REGISTER] = "register",
                                         [SM_CLUE_STACK_WORD] = "stack word"};

static char *function_of(const sm_clue *clue)
{
    const char *symbol = clue->line.function ? clue->line.function : clue->symbol;
    return symbol ? demangle(symbol, true) : NULL;
}

static void put_frame_of(const sm_clue *clue)
{
    char *function = function_of(clue);
    printf("#%zu ", clue->frame);
    if (function)
        put_painted(BOLD, function);
    else
        printf("0x%" PRIx64, clue->pc);
    if (clue->line.file) {
        fputs(" at ", stdout);
        put_position(&clue->line);
    }
    putchar('\n');
    free(function);
}

void put_crash(const sm_triage *triage)
{
    if (!triage->fault.signal)
        return;
    printf("%sSIG%s%s", paint(RED), sigabbrev_np(triage->fault.signal), paint(PLAIN));
    if (triage->fault.has_address)
        printf(" at address 0x%" PRIx64, triage->fault.address);
    printf(" in thread %d, ", triage->faulting_frame.thread);
    put_frame_of(&triage->faulting_frame);
    if (triage->source_frame.frame != triage->faulting_frame.frame) {
        fputs("  called from ", stdout);
        put_frame_of(&triage->source_frame);
    }
    putchar('\n');
}

void put_verdict(const sm_triage *triage, sm_cpu cpu)
{
    if (!triage->verdict)
        return;
    printf("%sVerdict:%s %s\n", paint(BOLD), paint(PLAIN), triage->explanation);
    for (const sm_clue *clue = triage->clues; clue < triage->clues + triage->clue_count; clue++) {
        fputs("  ", stdout);
        if (clue->kind != SM_CLUE_FRAME && clue->address)
            printf("%s at 0x%" PRIx64, clue_kinds[clue->kind], clue->address);
        else if (clue->kind != SM_CLUE_FRAME)
            printf("%s %s", clue->kind == SM_CLUE_ROOT ? "root in" : "register",
                   sm_cpu_register_name(cpu, clue->reg).text);
        if (clue->kind != SM_CLUE_FRAME)
            printf(" holds 0x%" PRIx64 ": ", clue->value);
        if (clue->fiber)
            printf("fiber %zu, ", clue->fiber);
        else
            printf("thread %d, ", clue->thread);
        put_frame_of(clue);
    }
}

static void json_clue(const char *key, const sm_clue *clue, sm_cpu cpu)
{
    char *function = function_of(clue);
    json_object(key);
    json_text("kind", clue_kinds[clue->kind]);
    json_number(clue->fiber ? "fiber" : "thread",
                clue->fiber ? (int64_t)clue->fiber : clue->thread);
    json_number("frame", (int64_t)clue->frame);
    json_hex("pc", clue->pc);
    json_text("function", function);
    json_text("file", clue->line.file);
    json_number("line", clue->line.line);
    if (clue->kind != SM_CLUE_FRAME) {
        json_hex("value", clue->value);
        if (clue->address)
            json_hex("address", clue->address);
        else
            json_text("register", sm_cpu_register_name(cpu, clue->reg).text);
    }
    json_close();
    free(function);
}

void json_triage(const sm_triage *triage, sm_cpu cpu)
{
    if (triage->fault.signal) {
        char *name = format_text("SIG%s", sigabbrev_np(triage->fault.signal));
        json_object("crash");
        json_text("signal", name);
        json_hex_if("address", triage->fault.has_address, triage->fault.address);
        json_clue("frame", &triage->faulting_frame, cpu);
        json_clue("source", &triage->source_frame, cpu);
        json_close();
        free(name);
    } else {
        json_text("crash", NULL);
    }
    if (!triage->verdict) {
        json_text("verdict", NULL);
        return;
    }
    json_object("verdict");
    json_text("kind", verdicts[triage->verdict]);
    json_text("explanation", triage->explanation);
    json_array("clues");
    for (size_t i = 0; i < triage->clue_count; i++)
        json_clue(NULL, &triage->clues[i], cpu);
    json_close();
    json_close();
}
