/*
 * Which values are live across which safepoints. The checks, the rewrite and the verifier all ask
 * here.
 *
 * A *stretch* is code in which nothing moves. One starts at the function's entry, after each
 * safepoint, and where paths from different stretches meet. A definition dominates its uses, so a
 * safepoint can run between the two just if they lie in different stretches.
 */
#ifndef SM_PASS_LIVENESS_H
#define SM_PASS_LIVENESS_H

#include "pass/ir/ir.h"

#include <vector>

namespace stackmap
{

/* It knows the instructions that were there when it was made. Any other may cross anything. */
class Liveness
{
  public:
    explicit Liveness(Function &function);

    /* Whether a safepoint can run after the value is made, and before this use of it. */
    bool crosses(const Use &use) const;
    SmallVector<Use *> crossing_uses(Value &value) const;

    bool follows_safepoint(const Instruction &instruction) const;

    /* Each safepoint that the value is live across, once. It stops when it has enough. */
    SmallVector<CallBase *> crossed_by(const Value &value, size_t enough = SIZE_MAX) const;
    CallBase *one_crossed_by(const Use &use) const;

  private:
    struct Block {
        SmallVector<CallBase *, 2> safepoints;
        SmallVector<unsigned, 2> predecessors;
        const Value *first_stretch = nullptr; /* Named by the safepoint or block that starts it. */
    };
    struct Point {
        unsigned block;
        unsigned passed; /* Of the block's safepoints. */
    };

    std::vector<Block> blocks;
    DenseMap<const Instruction *, Point> points_before;

    std::optional<Point> point_before(const Instruction &instruction) const;
    std::optional<Point> point_after(const Value &value) const;
    std::optional<Point> point_of(const Use &use) const;
    const Value *stretch_at(Point point) const;
    SmallVector<CallBase *> search_back(Point definition, SmallVector<Point> uses,
                                        size_t enough) const;
};

} // namespace stackmap

#endif
