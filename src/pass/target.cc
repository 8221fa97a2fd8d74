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

constexpr int RELEASE = LLVM_VERSION_MAJOR;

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
    } else if (type->isIntOrPtrTy()) {
        words += count * (type->isIntegerTy() ? divideCeil(type->getIntegerBitWidth(), 64) : 1);
    } else if (!type->isVoidTy()) {
        floats += count;
        has_odd_float |= type->isX86_FP80Ty();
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
    return by_value + needed.words - std::min(needed.words, word_registers) + needed.floats -
           std::min<uint64_t>(needed.floats, target.float_registers);
}

} // namespace

Target::Target(const Module &module)
{
    Triple triple(module.getTargetTriple());
    const DataLayout &layout = module.getDataLayout();
    if (!triple.isOSBinFormatELF() || layout.getPointerSize() != WORD ||
        layout.getPointerSize(GC_ADDRESS_SPACE) != WORD)
        return;
    if (triple.getArch() == Triple::x86_64) {
        cpu = X86_64;
        word_registers = 6;
        faults.loses_arguments_in_growing_jump = RELEASE > 19;
        faults.omits_room_for_growing_jump = RELEASE < 19;
        faults.corrupts_registers_in_regcall_jump = RELEASE < 22;
        faults.misplaces_roots_in_async_frame = true;
        thread_local_address = "movq ${1:c}@gottpoff(%rip), $0\n\taddq %fs:0, $0";
        thread_local_constraints = "=r,s,~{flags}";
    } else if (triple.getArch() == Triple::aarch64) {
        cpu = AARCH64;
        word_registers = 8;
        faults.checks_signature_after_popping = true;
        faults.misplaces_saves_of_preserve_all = true;
        faults.loses_return_address_in_ghc = true;
        faults.spills_before_undoing_pop = true;
        faults.lacks_gc_transition = true;
        faults.crashes_loading_root_into_lane = RELEASE < 22;
        thread_local_address = "adrp $0, :gottprel:$1\n\tldr $0, [$0, :gottprel_lo12:$1]\n\t"
                               "mrs x16, tpidr_el0\n\tadd $0, $0, x16";
        thread_local_constraints = "=r,s,~{x16}";
    }
    float_registers = 8;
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

/* With SVE, the code generator may spill such a register where the IR has no such value. */
bool may_use_scalable_vectors(const Function &function)
{
    auto is_scalable = [](const Value *value) {
        const auto *alloca = dyn_cast<AllocaInst>(value);
        return isa<ScalableVectorType>(alloca ? alloca->getAllocatedType() : value->getType());
    };
    return function.getFnAttribute("target-features").getValueAsString().contains("+sve") ||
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
