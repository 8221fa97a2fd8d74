/* Names and source lines, as every view shows them. */
#ifndef SM_TOOLS_SOURCE_TEXT_H
#define SM_TOOLS_SOURCE_TEXT_H

#include <stackmap/names.h>

/* For free(). A name that is not mangled is copied. */
char *demangle(const char *symbol, bool with_parameters);

/* "FILE:LINE:COLUMN", as far as that is known. */
void put_position(const sm_source_line *line);

/* A line of text for each: the innermost, then the calls that it was inlined into. */
void put_lines(const char *indent, const sm_source_line *lines, size_t count);

/* The member "source". */
void json_lines(const sm_source_line *lines, size_t count);

#endif
