/*
 * The port's macros for stubs that capture the callee-saved registers as a context, call C with it,
 * and reload them. Their arguments are names:
 *
 *     scan_stub name, callee               the context goes in as the second argument
 *     scan_with_stub name, callee, parked  it takes the second's place, unless that is given
 *     park_stub name, callee, return       it is the third; `return` points to where `callee` returns
 */
#if defined(_WIN64)
#include "arch/win64/capture.inc"
#elif defined(__x86_64__)
#include "arch/x86_64/capture.inc"
#elif defined(__aarch64__)
#include "arch/aarch64/capture.inc"
#elif defined(__riscv)
#include "arch/riscv64/capture.inc"
#endif
