#ifndef SM_TOOLS_KEPT_TEXT_H
#define SM_TOOLS_KEPT_TEXT_H

#include <stdbool.h>
#include <stdio.h>

/* Output that waits in memory. open_memstream() would cut it short without a word. */
typedef struct kept_text {
    char *text;
    size_t size, capacity;
    bool is_cut_short;
} kept_text;

FILE *keep_text_in(kept_text *kept);

/* After the stream is closed. Frees the text, or exits if memory ran out for it. */
void write_kept_text(kept_text *kept, FILE *out);

#endif
