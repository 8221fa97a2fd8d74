/* The pass as one unit: LLVM's headers take far longer to compile than any of these files. */
// NOLINTBEGIN(bugprone-suspicious-include)
#include "pass/aggregates.cc"
#include "pass/allocas.cc"
#include "pass/attributes.cc"
#include "pass/casts.cc"
#include "pass/checks.cc"
#include "pass/facts.cc"
#include "pass/landing_pads.cc"
#include "pass/large_results.cc"
#include "pass/llvm_bugs.cc"
#include "pass/pipeline.cc"
#include "pass/polls.cc"
#include "pass/sections.cc"
#include "pass/slot_checks.cc"
#include "pass/slots.cc"
// NOLINTEND(bugprone-suspicious-include)
