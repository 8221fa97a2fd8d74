/* The library's calls as one unit, for the reason that all_steps.cc gives. */
// NOLINTBEGIN(bugprone-suspicious-include)
#include "pass/orc.cc"
#include "pass/run.cc"
// NOLINTEND(bugprone-suspicious-include)
