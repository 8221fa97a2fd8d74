/*
 * A *home* is a slot in one array of the frame. Its *tenant* is a GC pointer, which is stored there
 * once and loaded wherever it is used. Every call lists the whole array as one run, so a home
 * always holds a good root, and at a call it is null unless its tenant is live.
 *
 * Homes are given out as a register allocator gives registers, in an order in which a definition
 * comes before its uses. A phi takes the home of its inputs if it can, and then costs nothing.
 */
#include "pass/lower/lower.h"

#include <llvm/ADT/BitVector.h>
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include <map>

namespace stackmap
{
namespace
{

constexpr unsigned NO_HOME = UINT_MAX;

struct HomeAccess {
    Instruction *instruction; /* A load or a store. */
    unsigned tenant;
    bool is_last = false; /* The tenant is dead after it. */
};

struct HomeBlock {
    SmallVector<unsigned, 0> phis; /* Those that exist only in their homes, by tenant. */
    SmallVector<HomeAccess, 0> accesses;
    SmallVector<std::pair<unsigned, Value *>, 0> passed_on; /* A successor's phi, and its input. */
    BitVector live_in;                                      /* Tenants, other than `phis`. */
    BitVector taken_at_start, taken_at_end;                 /* Homes. */
};

class Homes
{
  public:
    Homes(Function &function, ArrayRef<Value *> tenants);
    void give();

  private:
    Function &function;
    const ArrayRef<Value *> tenants;
    PointerType *const type;
    AllocaInst *const array;
    DenseMap<const Value *, unsigned> numbers;
    std::vector<unsigned> homes; /* By tenant. */
    unsigned home_count = 0;
    std::map<const BasicBlock *, HomeBlock> blocks;
    SmallSetVector<User *, 16> merged; /* The phis that exist only in their homes. */

    unsigned home_of(const Value *value) const;
    Value *address_of(IRBuilder<> &builder, unsigned home) const;

    void merge_phis();
    void add_accesses();
    bool update_liveness(BasicBlock &block);
    unsigned favourite_of(const PHINode &phi) const;
    void move_in(unsigned tenant, unsigned wish, BitVector &taken);
    void choose_homes(HomeBlock &block);
    void vacate(BitVector &dead, const BitVector &taken, Instruction &place) const;
    void pass_on(const HomeBlock &block, Instruction &end, BitVector &dead) const;
    void finish(BasicBlock &block);
};

Homes::Homes(Function &function, ArrayRef<Value *> tenants)
    : function(function), tenants(tenants),
      type(PointerType::get(function.getContext(), GC_ADDRESS_SPACE)),
      array(add_alloca(function, type)), homes(tenants.size(), NO_HOME)
{
    array->setName("homes");
    for (unsigned i = 0; i < tenants.size(); i++)
        numbers[tenants[i]] = i;
}

unsigned Homes::home_of(const Value *value) const
{
    auto found = numbers.find(value);
    return found == numbers.end() ? NO_HOME : homes[found->second];
}

Value *Homes::address_of(IRBuilder<> &builder, unsigned home) const
{
    return builder.CreateConstInBoundsGEP1_64(type, array, home);
}

/* A store for one edge needs a block that leads nowhere else. A computed goto cannot have that. */
bool give_edges_own_blocks(BasicBlock &block)
{
    SmallSetVector<BasicBlock *, 4> sources(pred_begin(&block), pred_end(&block));
    if (!all_of(sources, [](BasicBlock *from) {
            return isa<BranchInst, SwitchInst>(from->getTerminator());
        }))
        return false;
    return all_of(sources, [&](BasicBlock *from) {
        return from->getUniqueSuccessor() ||
               SplitCriticalEdge(from, &block,
                                 CriticalEdgeSplittingOptions().setMergeIdenticalEdges());
    });
}

void Homes::merge_phis()
{
    MapVector<BasicBlock *, SmallVector<PHINode *>> phis;
    for (Value *tenant : tenants) {
        if (auto *phi = dyn_cast<PHINode>(tenant))
            phis[phi->getParent()].push_back(phi);
    }
    phis.remove_if([](const auto &entry) { return !give_edges_own_blocks(*entry.first); });
    for (const auto &[block, its_phis] : phis) {
        for (PHINode *phi : its_phis) {
            unsigned number = numbers[phi];
            merged.insert(phi);
            blocks[block].phis.push_back(number);
            for (auto [input, from] : zip(phi->incoming_values(), phi->blocks()))
                blocks[from].passed_on.push_back({number, input});
        }
    }
}

/* They all name the first home for now. */
void Homes::add_accesses()
{
    Liveness liveness(function);
    SmallVector<Use *> uses;
    for (Value *tenant : tenants) {
        bool is_merged = merged.count(dyn_cast<User>(tenant));
        for (Use &use : tenant->uses()) {
            if (!merged.count(use.getUser()) && (is_merged || liveness.crosses(use)))
                uses.push_back(&use);
        }
    }
    DenseMap<const Instruction *, unsigned> accesses;
    for (unsigned i = 0; i < tenants.size(); i++) {
        if (!merged.count(dyn_cast<User>(tenants[i])))
            accesses[IRBuilder<>(place_after(*tenants[i])).CreateStore(tenants[i], array)] = i;
    }
    for (Use *use : uses) {
        auto tenant = numbers.find(use->get());
        if (tenant == numbers.end()) /* A phi has listed its block twice. */
            continue;
        LoadInst *load = IRBuilder<>(place_of(*use)).CreateLoad(type, array, use->get()->getName());
        accesses[load] = tenant->second;
        replace_use(*use, load);
    }
    for (Instruction &instruction : instructions(function)) {
        if (auto found = accesses.find(&instruction); found != accesses.end())
            blocks[instruction.getParent()].accesses.push_back({&instruction, found->second});
    }
}

bool Homes::update_liveness(BasicBlock &block)
{
    HomeBlock &known = blocks[&block];
    BitVector live(tenants.size());
    for (const BasicBlock *next : successors(&block))
        live |= blocks[next].live_in;
    for (auto [phi, input] : known.passed_on) {
        if (auto tenant = numbers.find(input); tenant != numbers.end())
            live.set(tenant->second);
    }
    for (HomeAccess &access : reverse(known.accesses)) {
        access.is_last = !live[access.tenant];
        live[access.tenant] = isa<LoadInst>(access.instruction);
    }
    for (unsigned phi : known.phis)
        live.reset(phi);
    return std::exchange(known.live_in, live) != live;
}

/* The home that most of its inputs have. */
unsigned Homes::favourite_of(const PHINode &phi) const
{
    SmallDenseMap<unsigned, unsigned, 4> votes;
    unsigned favourite = NO_HOME, most = 0;
    for (const Value *input : phi.incoming_values()) {
        if (unsigned home = home_of(input); home != NO_HOME && ++votes[home] > most) {
            favourite = home;
            most = votes[home];
        }
    }
    return favourite;
}

void Homes::move_in(unsigned tenant, unsigned wish, BitVector &taken)
{
    homes[tenant] = wish != NO_HOME && !taken[wish] ? wish : taken.find_first_unset();
    taken.set(homes[tenant]);
    home_count = std::max(home_count, homes[tenant] + 1);
}

void Homes::choose_homes(HomeBlock &block)
{
    BitVector taken(tenants.size());
    for (unsigned tenant : block.live_in.set_bits())
        taken.set(homes[tenant]);
    for (unsigned phi : block.phis) {
        unsigned wish = favourite_of(*cast<PHINode>(tenants[phi]));
        if (wish != NO_HOME && !taken[wish])
            move_in(phi, wish, taken);
    }
    for (unsigned phi : block.phis) {
        if (homes[phi] == NO_HOME)
            move_in(phi, NO_HOME, taken);
    }
    block.taken_at_start = taken;
    for (const HomeAccess &access : block.accesses) {
        if (isa<StoreInst>(access.instruction)) {
            unsigned wish = NO_HOME;
            for (User *user : tenants[access.tenant]->users())
                wish = merged.count(user) ? std::min(wish, home_of(user)) : wish;
            move_in(access.tenant, wish, taken);
        }
        taken[homes[access.tenant]] = !access.is_last;
    }
    block.taken_at_end = taken;
}

/* One memset serves all the dead homes between two that are taken. */
void Homes::vacate(BitVector &dead, const BitVector &taken, Instruction &place) const
{
    IRBuilder<> builder(&place);
    for (int first = dead.find_first(); first >= 0; first = dead.find_next(first)) {
        int end = taken.find_next(first);
        int last = end < 0 ? dead.find_last() : dead.find_prev(end);
        int second = dead.find_next(first);
        if (second < 0 || second >= last) {
            builder.CreateStore(ConstantPointerNull::get(type), address_of(builder, first));
        } else {
            builder.CreateMemSet(address_of(builder, first), builder.getInt8(0),
                                 uint64_t(WORD) * (last + 1 - first), Align(WORD));
            first = last;
        }
    }
    dead.reset();
}

/* Phis take their inputs all at once, so every load comes before the first store. */
void Homes::pass_on(const HomeBlock &block, Instruction &end, BitVector &dead) const
{
    IRBuilder<> builder(&end);
    SmallVector<std::pair<unsigned, Value *>> stores;
    for (auto [phi, input] : block.passed_on) {
        unsigned from = home_of(input);
        if (from != homes[phi])
            stores.push_back(
                {homes[phi],
                 from == NO_HOME ? input : builder.CreateLoad(type, address_of(builder, from))});
        dead.reset(homes[phi]);
    }
    vacate(dead, block.taken_at_end, end);
    for (auto [home, value] : stores)
        builder.CreateStore(value, address_of(builder, home));
}

/* A home is made null only once a call or the block's end shows that it has no new tenant. */
void Homes::finish(BasicBlock &block)
{
    const HomeBlock &known = blocks[&block];
    BitVector taken = known.taken_at_start, dead(tenants.size());
    for (const BasicBlock *before : predecessors(&block))
        dead |= blocks[before].taken_at_end;
    dead.reset(taken);

    const HomeAccess *access = known.accesses.begin();
    for (Instruction &at : block) {
        if (gets_record(at))
            vacate(dead, taken, at);
        if (access == known.accesses.end() || access->instruction != &at)
            continue;
        unsigned home = homes[access->tenant];
        IRBuilder<> builder(&at);
        at.setOperand(isa<StoreInst>(at), address_of(builder, home));
        taken[home] = !access->is_last;
        dead[home] = access++->is_last;
    }
    if (!succ_empty(&block))
        pass_on(known, *block.getTerminator(), dead);
}

void Homes::give()
{
    merge_phis();
    add_accesses();
    ReversePostOrderTraversal<Function *> order(&function);
    for (bool has_changed = true; std::exchange(has_changed, false);) {
        for (BasicBlock *block : reverse(order))
            has_changed |= update_liveness(*block);
    }
    for (BasicBlock *block : order)
        choose_homes(blocks[block]);
    array->setAllocatedType(ArrayType::get(type, home_count));
    for (BasicBlock *block : order)
        finish(*block);
    for (User *phi : merged)
        phi->dropAllReferences();
    for (User *phi : merged)
        cast<Instruction>(phi)->eraseFromParent();
}

} // namespace

void give_homes(Function &function, ArrayRef<Value *> pointers)
{
    Homes(function, pointers).give();
}

} // namespace stackmap
