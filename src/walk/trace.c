#include "walk/trace.h"

#include <stdio.h>

static void print_place(const sm_walker *walker, const sm_walk_frame *frame, const char *role,
                        sm_location place)
{
    const char *name = sm_arch_register_name(walker->regs.arch, place.reg);
    uint64_t address = sm_walker_locate(walker, frame->sp, place);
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
    const sm_shape *shape = frame->shape;
    uint32_t next = 0;
    for (uint32_t i = 0; i < shape->base_count; i++) {
        print_place(walker, frame, "base", shape->locations[i]);
        for (; next < shape->derived_count && sm_shape_base_of(shape)[next] == i; next++)
            print_place(walker, frame, "derived", sm_shape_derived(shape)[next]);
    }
    for (uint32_t i = 0; i < shape->object_count; i++)
        print_place(walker, frame, "object", sm_shape_objects(shape)[i]);
}

static void print_stepping(const sm_walker *walker, const sm_walk_frame *frame)
{
    if (frame->kind == SM_FRAME_END) {
        fputs("end of the stack\n", stderr);
        return;
    }
    fprintf(stderr, "%s%s, sp 0x%" PRIx64 ", cfa 0x%" PRIx64, frame->shape ? "managed" : "foreign",
            walker->interrupted ? " (interrupted)" : "", frame->sp, frame->cfa);
    const sm_rule *rule = sm_frame_rule(frame);
    if (frame->stepping == SM_BY_RULE)
        fprintf(stderr, " = %s%+d\n", walker->regs.arch->column_names[rule->cfa_column],
                rule->cfa_offset);
    else if (frame->stepping == SM_BY_LINK)
        fputs(" from sm_reenter's context\n", stderr);
    else
        fputs(frame->stepping == SM_BY_SIGNAL ? " from a signal frame\n" : " from its unwind row\n",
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
    print_stepping(walker, frame);
    const sm_shape *shape = frame->shape;
    if (shape &&
        sm_walker_require(walker, shape->address_columns, shape->root_columns, NULL) == SM_OK)
        print_roots(walker, frame);
    funlockfile(stderr);
    pthread_setcancelstate(cancel_state, NULL);
}
