/* The argument @FILE stands for the words in FILE, as it does for compilers and linkers. */
#ifndef SM_TOOLS_RESPONSE_FILES_H
#define SM_TOOLS_RESPONSE_FILES_H

/* The new arguments last as long as the process. It exits if a file cannot be read. */
void expand_response_files(int *argc, char ***argv);

#endif
