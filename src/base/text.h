#ifndef SM_BASE_TEXT_H
#define SM_BASE_TEXT_H

/* Puts '?' for each byte of a control character, and each that is not part of valid UTF-8. */
void sm_make_printable(char *text);

#endif
