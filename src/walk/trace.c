#include "walk/trace.h"

#include "walk/places.h"

#include <stdio.h>

static void print_place(const sm_walker *walker, const sm_walk_frame *frame, const char *role,
                        sm_location place)
{
    const char *name = sm_arch_register_name(walker->regs.arch, place.reg);
    uint64_t address = sm_place_of(&walker->regs, frame->sp, place);
    fprintf(stderr, "stackmap:     %-7s %s", role, name);
    if (place.kind != SM_LOCATION_REGISTER)
        fprintf(stderr, "%+" PRId64, place.value);
    fprintf(stderr, " at 0x%" PRIx64, address);
    if (place.kind != SM_LOCATION_DIRECT)
        fprintf(stderr, " = 0x%" PRIx64,
                sm_load(sm_pointer(address), place.size, SM_HOST_BIG_ENDIAN));
    fputc('\n', stderr);
}

static void print_roots(const sm_walker *walker, const sm_walk_frame *frame)
{
    static const char *const roles[] = {
        [SM_BASE] = "base", [SM_DERIVED] = "derived", [SM_OBJECT] = "object", [SM_CHAIN] = "chain"};
    for (sm_root_iterator roots = {.layout = &frame->layout}; sm_next_root(&roots);)
        print_place(walker, frame, roles[roots.role], roots.location);
}

static void print_exit(const sm_walker *walker, const sm_walk_frame *frame)
{
    if (frame->kind == SM_FRAME_END) {
        fputs("end of the stack\n", stderr);
        return;
    }
    fprintf(stderr, "%s%s, sp 0x%" PRIx64 ", cfa 0x%" PRIx64,
            frame->kind == SM_FRAME_MANAGED ? "managed"
            : frame->kind == SM_FRAME_SCOPE ? "scope"
                                            : "foreign",
            walker->interrupted ? " (interrupted)" : "", frame->sp, frame->exit.cfa);
    const sm_rule *rule = &frame->exit.rule;
    if (frame->exit.kind == SM_EXIT_BY_RULE)
        fprintf(stderr, " = %s%+d\n", walker->regs.arch->column_names[rule->cfa_column],
                rule->cfa_offset);
    else if (frame->exit.kind == SM_EXIT_BY_LINK)
        fputs(" from sm_reenter's context\n", stderr);
    else
        fputs(frame->exit.kind == SM_EXIT_BY_SIGNAL ? " from a signal frame\n"
                                                    : " from its unwind row\n",
              stderr);
}

void sm_trace_frame(const sm_walker *walker, const sm_walk_frame *frame)
{
    /* An error's prefix is the frame's place, made safe for a terminal. */
    sm_error place = {0};
    sm_walker_blame(walker, SM_OK, &place);

    /* Printing is a cancellation point, which would leave the stream locked. */
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    flockfile(stderr);
    fprintf(stderr, "stackmap: %s", place.message);
    print_exit(walker, frame);
    if (frame->kind == SM_FRAME_MANAGED &&
        sm_require_registers(&walker->regs, frame->layout.address_columns,
                             frame->layout.root_columns, NULL) == SM_OK)
        print_roots(walker, frame);
    funlockfile(stderr);
    pthread_setcancelstate(cancel_state, NULL);
}

void sm_trace_mark(bool stops)
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    fprintf(stderr, "stackmap: a mark, %s\n", stops ? "where the scan stops" : "which it passes");
    pthread_setcancelstate(cancel_state, NULL);
}
