#include "pass/target.h"

#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Target/TargetMachine.h>

#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>

namespace stackmap
{
namespace
{

constexpr int RELEASE = LLVM_VERSION_MAJOR, LAST_TESTED = 22;

/* A release that has not been tested is taken to have every fault. */
constexpr bool is_from(int first, int last)
{
    return RELEASE > LAST_TESTED || (RELEASE >= first && RELEASE <= last);
}

/* By number, as not every release has a name for each. */
enum : CallingConv::ID {
    PRESERVE_NONE = 21,
    HHVM = 81,
};

/* How many registers of each kind some values fill. */
struct Registers {
    uint64_t words = 0, floats = 0;
    bool has_odd_float = false; /* One that x86-64 returns on the x87's stack. */

    bool has_odd_vector = false;
    bool has_large_float = false; /* A vector, or one of over 64 bits. */

    void add(Type *type, uint64_t count = 1);
};

void Registers::add(Type *type, uint64_t count)
{
    if (type->isAggregateType()) {
        for (Type *member : type->subtypes())
            add(member, type->isArrayTy() ? count * type->getArrayNumElements() : count);
    } else if (auto *lanes = dyn_cast<FixedVectorType>(type)) {
        uint64_t bits = lanes->isPtrOrPtrVectorTy() ? 64 : lanes->getScalarSizeInBits();
        floats += count * divideCeil(bits * lanes->getNumElements(), 128);
        has_odd_vector |= is_odd_vector(lanes);
        has_large_float = true;
    } else if (type->isIntOrPtrTy()) {
        words += count * (type->isIntegerTy() ? divideCeil(type->getIntegerBitWidth(), 64) : 1);
    } else if (!type->isVoidTy()) {
        floats += count;
        has_odd_float |= type->isX86_FP80Ty();
        has_large_float |= type->isX86_FP80Ty() || type->isFP128Ty();
    }
}

uint64_t count_stack_words(const Target &target, const DataLayout &layout, FunctionType *type,
                           AttributeList attributes, uint64_t word_registers)
{
    Registers needed;
    uint64_t by_value = 0;
    for (unsigned i = 0; i < type->getNumParams(); i++) {
        if (Type *copied = attributes.getParamByValType(i))
            by_value += divideCeil(layout.getTypeAllocSize(copied), WORD);
        else if (!attributes.hasParamAttr(i, Attribute::SwiftSelf) &&
                 !attributes.hasParamAttr(i, Attribute::SwiftAsync))
            needed.add(type->getParamType(i));
    }
    if (!target.float_registers)
        needed.words += std::exchange(needed.floats, 0);
    return by_value + needed.words - std::min(needed.words, word_registers) + needed.floats -
           std::min<uint64_t>(needed.floats, target.float_registers);
}

void describe_x86_64(Target &target)
{
    target.cpu = Target::X86_64;
    target.word_registers = 6;
    target.float_registers = 8;
    target.faults.loses_arguments_in_growing_jump = is_from(22, 22);
    target.faults.omits_room_for_growing_jump = is_from(16, 16);
    target.faults.corrupts_registers_in_regcall_jump = is_from(16, 21);
    target.faults.misplaces_roots_in_async_frame = true;
    target.thread_local_address = "movq ${1:c}@gottpoff(%rip), $0\n\taddq %fs:0, $0";
    target.thread_local_constraints = "=r,s,~{flags}";
}

/* Where a release does not lose the arguments, it crashes. */
void describe_win64(Target &target)
{
    describe_x86_64(target);
    target.word_registers = 4;
    target.float_registers = 0;
    target.passes_large_values_by_address = true;
    target.faults.loses_arguments_in_growing_jump = true;
    target.faults.omits_room_for_growing_jump = false;
    target.faults.miscompiles_async_frame = is_from(16, 18);
    target.faults.omits_nop_before_epilogue = is_from(16, 16);
}

void describe_aarch64(Target &target)
{
    target.cpu = Target::AARCH64;
    target.word_registers = target.float_registers = 8;
    target.faults.checks_signature_after_popping = true;
    target.faults.misplaces_saves_of_preserve_all = true;
    target.faults.loses_return_address_in_ghc = true;
    target.faults.spills_before_undoing_pop = true;
    target.faults.lacks_gc_transition = true;
    target.faults.misplaces_slot_among_saves = true;
    target.faults.crashes_loading_root_into_lane = is_from(16, 21);
    target.thread_local_address = "adrp $0, :gottprel:$1\n\tldr $0, [$0, :gottprel_lo12:$1]\n\t"
                                  "mrs x16, tpidr_el0\n\tadd $0, $0, x16";
    target.thread_local_constraints = "=r,s,~{x16}";
}

/* Whether floats have registers of their own is an option that the IR need not show. */
void describe_riscv64(Target &target)
{
    target.cpu = Target::RISCV64;
    target.word_registers = 8;
    target.passes_large_values_by_address = true;
    target.faults.loses_return_address_in_ghc = true;
    target.faults.lacks_gc_transition = true;
    target.faults.takes_statepoint_for_vector_load = is_from(19, 20);
    target.faults.misdescribes_probed_frame = true;
}

bool has_only_small_members(const Type *type)
{
    if (type->isAggregateType())
        return all_of(type->subtypes(), has_only_small_members);
    return is_word_or_float(type);
}

} // namespace

Target::Target(const Module &module)
{
    Triple triple(module.getTargetTriple());
    const DataLayout &layout = module.getDataLayout();
    if (layout.getPointerSize() != WORD || layout.getPointerSize(GC_ADDRESS_SPACE) != WORD)
        return;
    has_compact_unwind = triple.isOSBinFormatMachO();
    bool is_unix = triple.isOSBinFormatELF() || triple.isOSBinFormatMachO();
    if (triple.getArch() == Triple::x86_64 && is_unix)
        describe_x86_64(*this);
    else if (triple.getArch() == Triple::x86_64 && triple.isOSBinFormatCOFF())
        describe_win64(*this);
    else if (triple.getArch() == Triple::aarch64 && is_unix)
        describe_aarch64(*this);
    else if (triple.getArch() == Triple::riscv64 && triple.isOSBinFormatELF() && RELEASE >= 19)
        describe_riscv64(*this);
    if (!triple.isOSBinFormatELF())
        thread_local_address = "";
}

bool Target::has_convention(CallingConv::ID convention) const
{
    constexpr CallingConv::ID RISCV_VECTOR = 110;
    return cpu != RISCV64 || convention == CallingConv::C || convention == CallingConv::Fast ||
           convention == CallingConv::GHC || convention == RISCV_VECTOR;
}

bool Target::destroys_frame_pointer(CallingConv::ID convention) const
{
    return convention == CallingConv::GHC ||
           (cpu == X86_64 &&
            (convention == CallingConv::HiPE || convention == CallingConv::CFGuard_Check ||
             convention == CallingConv::Intel_OCL_BI || convention == HHVM));
}

bool Target::destroys_base_pointer(CallingConv::ID convention) const
{
    return convention == PRESERVE_NONE || destroys_frame_pointer(convention);
}

bool Target::returns_in_registers(Type *result, CallingConv::ID convention) const
{
    Registers needed;
    needed.add(result);
    if (needed.has_odd_vector)
        return false;
    if (cpu == AARCH64)
        return needed.words <= 8 && needed.floats <= 8;
    if (cpu == RISCV64)
        return !needed.has_large_float && needed.words + needed.floats <= 2;
    bool is_swift = convention == CallingConv::Swift || convention == CallingConv::SwiftTail;
    return !needed.has_odd_float && needed.words <= (is_swift ? 4 : 3) &&
           needed.floats <= (is_swift ? 4 : 2);
}

uint64_t Target::stack_words(const CallBase &call, unsigned registers) const
{
    return count_stack_words(*this, call.getModule()->getDataLayout(), call.getFunctionType(),
                             call.getAttributes(), registers ? registers : word_registers);
}

uint64_t Target::stack_words(const Function &function) const
{
    return count_stack_words(*this, function.getParent()->getDataLayout(),
                             function.getFunctionType(), function.getAttributes(), word_registers);
}

bool Target::can_jump_with_arguments(const CallBase &call) const
{
    return (!passes_large_values_by_address ||
            all_of(call.getFunctionType()->params(), is_word_or_float)) &&
           (cpu != RISCV64 || !stack_words(call));
}

/* A value that goes by address would be copied into the frame that the jump gives up. */
bool Target::can_forward_by_jump(const Function &function) const
{
    return returns_in_registers(function.getReturnType(), function.getCallingConv()) &&
           (!passes_large_values_by_address ||
            all_of(function.getFunctionType()->params(), has_only_small_members));
}

bool Target::grows_arguments(const CallBase &call) const
{
    return pops_arguments(call.getCallingConv()) &&
           stack_words(call) > stack_words(*call.getFunction());
}

bool Target::has_growing_jump(const Function &function) const
{
    return pops_arguments(function.getCallingConv()) &&
           any_of(instructions(function), [&](const Instruction &instruction) {
               return is_jump(instruction) && grows_arguments(cast<CallBase>(instruction));
           });
}

bool is_word(const Type *type)
{
    return type->isPointerTy() || (type->isIntegerTy() && type->getIntegerBitWidth() <= 64);
}

bool is_word_or_float(const Type *type)
{
    return is_word(type) || type->isFloatTy() || type->isDoubleTy();
}

bool is_odd_vector(const Type *type)
{
    const auto *lanes = dyn_cast<FixedVectorType>(type);
    return lanes && (!isPowerOf2_32(lanes->getNumElements()) ||
                     (lanes->isIntOrIntVectorTy() && lanes->getScalarSizeInBits() < 8));
}

bool is_assigned(CallingConv::ID number)
{
    return number == CallingConv::C || (number >= 8 && number <= PRESERVE_NONE - (RELEASE < 19)) ||
           (number >= 64 && number <= 127 && number != 73 && number != 74);
}

bool pops_arguments(CallingConv::ID convention)
{
    return convention == CallingConv::Tail || convention == CallingConv::SwiftTail;
}

bool keeps_roots_in_registers(CallingConv::ID convention)
{
    return convention == CallingConv::C || convention == CallingConv::Fast ||
           convention == CallingConv::Swift || pops_arguments(convention);
}

bool is_over_aligned(const Function &function)
{
    constexpr uint64_t STACK_ALIGNMENT = 16;
    return function.hasFnAttribute("stackrealign") ||
           function.getFnStackAlign().valueOrOne() > STACK_ALIGNMENT ||
           any_of(instructions(function), [](const Instruction &instruction) {
               const auto *alloca = dyn_cast<AllocaInst>(&instruction);
               return alloca && alloca->getAlign() > STACK_ALIGNMENT;
           });
}

bool has_variable_alloca(const Function &function)
{
    return any_of(instructions(function), [](const Instruction &instruction) {
        return isa<AllocaInst>(instruction) && !cast<AllocaInst>(instruction).isStaticAlloca();
    });
}

bool signs_return_address(const Function &function)
{
    if (function.hasFnAttribute("sign-return-address"))
        return function.getFnAttribute("sign-return-address").getValueAsString() != "none";
    auto *flag = mdconst::dyn_extract_or_null<ConstantInt>(
        function.getParent()->getModuleFlag("sign-return-address"));
    return flag && !flag->isZero();
}

/* With SVE or RISC-V's vectors, the code generator may spill such a register where the IR has no
 * such value. */
bool may_use_scalable_vectors(const Function &function)
{
    auto is_scalable = [](const Value *value) {
        const auto *alloca = dyn_cast<AllocaInst>(value);
        return isa<ScalableVectorType>(alloca ? alloca->getAllocatedType() : value->getType());
    };
    StringRef features = function.getFnAttribute("target-features").getValueAsString();
    return function.hasFnAttribute(HAS_SCALABLE_VECTORS) || features.contains("+sve") ||
           features.contains("+zve") || features.contains("+v,") || features.ends_with("+v") ||
           any_of(make_pointer_range(function.args()), is_scalable) ||
           any_of(make_pointer_range(instructions(function)), is_scalable);
}

bool has_register_roots()
{
    cl::Option *option = cl::getRegisteredOptions().lookup("max-registers-for-gc-values");
    return option && option->getNumOccurrences();
}

/* LLVM's C calls for this are the same in every release. */
void complete_target(Module &module)
{
    if (Triple(module.getTargetTriple()).str().empty()) {
        char *host = LLVMGetDefaultTargetTriple();
        LLVMSetTarget(wrap(&module), host);
        LLVMDisposeMessage(host);
    }
    LLVMTargetRef target;
    const char *triple = LLVMGetTarget(wrap(&module));
    if (!module.getDataLayoutStr().empty() || LLVMGetTargetFromTriple(triple, &target, nullptr))
        return;
    std::unique_ptr<TargetMachine> machine(reinterpret_cast<TargetMachine *>(
        LLVMCreateTargetMachine(target, triple, "", "", LLVMCodeGenLevelDefault, LLVMRelocDefault,
                                LLVMCodeModelDefault)));
    if (machine)
        module.setDataLayout(machine->createDataLayout());
}

} // namespace stackmap
