/* The text of `llvm-readobj --stackmap`, as the release that wrote each format version has it. */
#ifndef SM_TOOLS_READOBJ_TEXT_H
#define SM_TOOLS_READOBJ_TEXT_H

#include <stackmap/inspect.h>

void print_readobj_preamble(const char *name, const sm_object_info *info);
void print_readobj_blob(const sm_blob *blob);

#endif
