/* A move leaves a derived pointer as far from its base as it was, so only the base need be a root.
 */
#include "pass/ir/bases.h"
#include "pass/lower/lower.h"

namespace stackmap
{

void keep_as_distances(Function &function, Choice choose)
{
    Bases bases(function);
    Liveness liveness(function);
    SmallSetVector<Value *, 8> derived;
    for (Value *pointer : choose(function, liveness)) {
        if (bases.of(pointer) != pointer)
            derived.insert(pointer);
    }

    /* A phi goes altogether, as its base and its distance each have a phi of their own. */
    SmallVector<PHINode *> phis;
    SmallVector<std::pair<Value *, Use *>> uses;
    DenseMap<Value *, Value *> distances;
    for (Value *pointer : derived) {
        auto *phi = dyn_cast<PHINode>(pointer);
        for (Use &use : pointer->uses()) {
            if ((phi || liveness.crosses(use)) &&
                !(isa<PHINode>(use.getUser()) && derived.count(use.getUser())))
                uses.push_back({pointer, &use});
        }
        if (phi) {
            IRBuilder<> builder(phi);
            phis.push_back(phi);
            distances[phi] = builder.CreatePHI(phi->getType()->getWithNewType(builder.getInt64Ty()),
                                               phi->getNumIncomingValues(), "distance");
        }
    }
    auto distance_of = [&](Value *pointer) {
        Value *&distance = distances[pointer];
        Type *bits = pointer->getType()->getWithNewType(Type::getInt64Ty(function.getContext()));
        if (auto *constant = dyn_cast<Constant>(pointer)) {
            distance = ConstantExpr::getPtrToInt(constant, bits);
        } else if (bases.of(pointer) == pointer) {
            distance = Constant::getNullValue(bits);
        } else if (!distance) {
            IRBuilder<> builder(place_after(*pointer));
            distance = distance_from(builder, bases.of(pointer), pointer);
        }
        return distance;
    };
    for (PHINode *phi : phis) {
        auto *merge = cast<PHINode>(distances[phi]);
        for (auto [input, block] : zip(phi->incoming_values(), phi->blocks()))
            merge->addIncoming(distance_of(input), block);
    }
    for (auto [pointer, use] : uses) {
        Value *distance = distance_of(pointer);
        IRBuilder<> builder(place_of(*use));
        replace_use(*use, builder.CreateGEP(builder.getInt8Ty(), bases.of(pointer), distance));
    }
    for (PHINode *phi : phis)
        phi->dropAllReferences();
    for (PHINode *phi : phis)
        phi->eraseFromParent();
}

} // namespace stackmap
