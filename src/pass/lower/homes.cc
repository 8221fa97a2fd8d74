/*
 * A *home* is a slot that holds a GC pointer from its definition on. After setjmp's second return
 * only memory is right, so what is live across that call needs one.
 */
#include "pass/ir/bases.h"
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

/* A derived pointer is made again from its base. */
static void keep_as_distances(Function &function)
{
    Bases bases(function);
    Liveness liveness(function);
    SmallVector<std::pair<Value *, SmallVector<Use *>>> derived;
    for (Value *pointer : live_across_setjmp(function, liveness)) {
        if (bases.of(pointer) != pointer)
            derived.push_back({pointer, liveness.crossing_uses(*pointer)});
    }
    for (auto &[pointer, uses] : derived) {
        IRBuilder<> builder(place_after(*pointer));
        Value *base = bases.of(pointer), *distance = distance_from(builder, base, pointer);
        for (Use *use : uses) {
            builder.SetInsertPoint(place_of(*use));
            replace_use(*use, builder.CreateGEP(builder.getInt8Ty(), base, distance));
        }
    }
}

void keep_in_frame_across_setjmp(Function &function)
{
    if (none_of(instructions(function), returns_twice))
        return;
    keep_as_distances(function);
    Liveness liveness(function);
    SmallVector<std::pair<Value *, SmallVector<Use *>>> homeless;
    for (Value *pointer : live_across_setjmp(function, liveness))
        homeless.push_back({pointer, liveness.crossing_uses(*pointer)});
    for (auto &[pointer, uses] : homeless) {
        AllocaInst *home = add_alloca(function, pointer->getType());
        home->setAlignment(Align(WORD));
        IRBuilder<>(place_after(*pointer)).CreateAlignedStore(pointer, home, Align(WORD), true);
        for (Use *use : uses)
            replace_use(*use, IRBuilder<>(place_of(*use))
                                  .CreateAlignedLoad(pointer->getType(), home, Align(WORD), true));
    }
}

} // namespace stackmap
