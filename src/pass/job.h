/* One stage's work on one module. */
#ifndef SM_PASS_JOB_H
#define SM_PASS_JOB_H

#include "pass/ir/liveness.h"
#include "pass/target.h"

#include <llvm/IR/PassManager.h>

#include <functional>

namespace stackmap
{

struct Settings {
    /* Is told of each thing that the pass cannot make right. */
    std::function<void(const Value &at, const Twine &message)>
        complain;                /* An instruction or a global. */
    bool is_for_jit = false;     /* No linker will see the code. */
    bool is_unoptimised = false; /* The code generator is known not to optimise. */
};

/*
 * How far a function is. It is kept in an attribute, since a module may stop after one stage and go
 * on in another process, or be linked with one that is further.
 */
enum class Progress {
    NEW,
    PREPARED,
    PROTECTED,
    LOWERED,
    FINISHED
};

Progress progress_of(const Function &function);
void set_progress(Function &function, Progress progress);

class Job
{
  public:
    Module &module;
    const Settings &settings;
    FunctionAnalysisManager &analyses;
    const Target target;
    SmallVector<Function *> functions; /* The definitions that are ready for this stage. */

    Job(Module &module, const Settings &settings, FunctionAnalysisManager &analyses,
        Progress ready);

    SmallVector<Function *> managed_functions() const;
    void erase(Function &function);

    /* Only for a stage that changes nothing. */
    const Liveness &liveness_of(const Function &function);

    /* The message is the cause, a semicolon, and the remedy. */
    void refuse(const Instruction &at, const Twine &message);
    void refuse(const Function &function, const Twine &message);
    void refuse(const GlobalVariable &global, const Twine &message);

    bool has_refused() const
    {
        return refusals > 0;
    }

    /* clang goes on to generate code after an error, so this leaves none to trip over. */
    void abandon();

  private:
    unsigned refusals = 0;
    DenseMap<const Function *, std::unique_ptr<Liveness>> known_liveness;
};

/* For a message: "the call of f at line 7", with as much of that as is known. */
std::string name_call(const CallBase &call);
std::string name_callee(const CallBase &call);

} // namespace stackmap

#endif
