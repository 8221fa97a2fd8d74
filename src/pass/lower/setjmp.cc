/* After setjmp's second return only memory is right, so what is live across it gets an alloca. */
#include "pass/lower/lower.h"

namespace stackmap
{

static SmallVector<Value *> live_across_setjmp(Function &function, const Liveness &liveness)
{
    SmallVector<Value *> pointers = gc_pointers_of(function);
    erase_if(pointers, [&](const Value *pointer) {
        return none_of(liveness.crossed_by(*pointer),
                       [](const CallBase *call) { return returns_twice(*call); });
    });
    return pointers;
}

void keep_in_frame_across_setjmp(Function &function)
{
    if (none_of(instructions(function), returns_twice))
        return;
    keep_as_distances(function, live_across_setjmp);
    Liveness liveness(function);
    SmallVector<std::pair<Value *, SmallVector<Use *>>> crossings;
    for (Value *pointer : live_across_setjmp(function, liveness))
        crossings.push_back({pointer, liveness.crossing_uses(*pointer)});
    for (auto &[pointer, uses] : crossings) {
        AllocaInst *memory = add_alloca(function, pointer->getType());
        memory->setAlignment(Align(WORD));
        IRBuilder<>(place_after(*pointer)).CreateAlignedStore(pointer, memory, Align(WORD), true);
        for (Use *use : uses)
            replace_use(*use,
                        IRBuilder<>(place_of(*use))
                            .CreateAlignedLoad(pointer->getType(), memory, Align(WORD), true));
    }
}

} // namespace stackmap
