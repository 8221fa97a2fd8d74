#ifndef SM_PASS_PIPELINE_H
#define SM_PASS_PIPELINE_H

#include "pass/job.h"

#include <llvm/Passes/PassBuilder.h>

namespace stackmap
{

/* Those that come before any optimiser. */
constexpr StringLiteral FIRST_STAGES = "stackmap-prepare,stackmap-check,stackmap-protect";

/* Adds the stages to LLVM's own pipelines, and lets a pipeline's text name them. */
void register_stages(PassBuilder &builder, const Settings &settings);

} // namespace stackmap

#endif
