#include "pass/job.h"

#include "pass/ir/placeholders.h"

namespace stackmap
{

constexpr StringLiteral PROGRESS = "stackmap-progress";
constexpr StringLiteral PROGRESS_NAMES[] = {"", "prepared", "protected", "lowered"};

/* Bitcode from every release has this name for it. */
constexpr StringLiteral IS_FINISHED = "stackmap-finished";

Progress progress_of(const Function &function)
{
    if (function.hasFnAttribute(IS_FINISHED))
        return Progress::FINISHED;
    const auto *found = find(PROGRESS_NAMES, function.getFnAttribute(PROGRESS).getValueAsString());
    return found == std::end(PROGRESS_NAMES) ? Progress::NEW
                                             : static_cast<Progress>(found - PROGRESS_NAMES);
}

void set_progress(Function &function, Progress progress)
{
    function.removeFnAttr(PROGRESS);
    if (progress == Progress::FINISHED)
        function.addFnAttr(IS_FINISHED);
    else if (progress != Progress::NEW)
        function.addFnAttr(PROGRESS, PROGRESS_NAMES[static_cast<int>(progress)]);
}

Job::Job(Module &module, const Settings &settings, FunctionAnalysisManager &analyses,
         Progress ready)
    : module(module), settings(settings), analyses(analyses), target(module)
{
    for (Function &function : module) {
        if (!function.isDeclaration() && progress_of(function) == ready)
            functions.push_back(&function);
    }
}

SmallVector<Function *> Job::managed_functions() const
{
    return to_vector(make_filter_range(functions, [](Function *one) { return is_managed(*one); }));
}

void Job::erase(Function &function)
{
    erase_if(functions, [&](const Function *other) { return other == &function; });
    analyses.clear(function, function.getName());
    function.eraseFromParent();
}

const Liveness &Job::liveness_of(const Function &function)
{
    std::unique_ptr<Liveness> &known = known_liveness[&function];
    if (!known)
        known = std::make_unique<Liveness>(const_cast<Function &>(function));
    return *known;
}

/* A conversion is shown as the cast that the front end wrote. */
static std::string text_of(const Instruction &instruction)
{
    std::string text;
    raw_string_ostream stream(text);
    if (const Value *source = source_of_conversion(&instruction)) {
        bool from_pointer = source->getType()->isPtrOrPtrVectorTy();
        bool to_pointer = instruction.getType()->isPtrOrPtrVectorTy();
        instruction.printAsOperand(stream, false);
        stream << (!from_pointer ? " = inttoptr "
                   : to_pointer  ? " = addrspacecast "
                                 : " = ptrtoint ");
        source->printAsOperand(stream);
        stream << " to " << *instruction.getType();
    } else {
        stream << instruction;
    }
    return StringRef(text).split('\n').first.split(", !").first.trim().str();
}

/* Printing an instruction takes time in proportion to its module. */
void Job::refuse(const Instruction &at, const Twine &message)
{
    constexpr unsigned MOST_REFUSALS = 20;
    if (++refusals > MOST_REFUSALS)
        return;
    if (at.getDebugLoc() && at.getDebugLoc().getLine())
        settings.complain(at, message);
    else
        settings.complain(at, message + " (at `" + text_of(at) + "`)");
}

void Job::refuse(const Function &function, const Twine &message)
{
    refusals++;
    settings.complain(function.front().front(), message);
}

void Job::refuse(const GlobalVariable &global, const Twine &message)
{
    refusals++;
    settings.complain(global, message);
}

void Job::abandon()
{
    for (Function &function : module) {
        if (function.isDeclaration())
            continue;
        for (BasicBlock &block : function)
            block.dropAllReferences();
        while (!function.empty())
            function.begin()->eraseFromParent();
        IRBuilder<>(BasicBlock::Create(module.getContext(), "", &function)).CreateUnreachable();
        function.clearGC();
        function.removeFnAttr(Attribute::PresplitCoroutine);
        set_progress(function, Progress::FINISHED);
    }
}

std::string name_callee(const CallBase &call)
{
    const Value *callee = call.getCalledOperand();
    return isa<GlobalValue>(callee) ? callee->getName().str() : "a function pointer";
}

std::string name_call(const CallBase &call)
{
    std::string name = is_poll(call) ? "the poll" : "the call of " + name_callee(call);
    const DebugLoc &place = call.getDebugLoc();
    return place && place.getLine() ? name + " at line " + std::to_string(place.getLine()) : name;
}

} // namespace stackmap
