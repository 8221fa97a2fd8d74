#include "tools/kept_text.h"

#include "tools/cli.h"

#include <stdlib.h>
#include <string.h>

static ssize_t keep_text(void *cookie, const char *bytes, size_t size)
{
    kept_text *kept = cookie;
    if (size > kept->capacity - kept->size) {
        size_t capacity = kept->size + kept->size / 2 + size;
        char *grown = kept->is_cut_short ? NULL : realloc(kept->text, capacity);
        kept->is_cut_short = !grown;
        if (!grown)
            return 0;
        kept->text = grown;
        kept->capacity = capacity;
    }
    memcpy(kept->text + kept->size, bytes, size);
    kept->size += size;
    return (ssize_t)size;
}

FILE *keep_text_in(kept_text *kept)
{
    *kept = (kept_text){0};
    return or_exit(fopencookie(kept, "w", (cookie_io_functions_t){.write = keep_text}));
}

void write_kept_text(kept_text *kept, FILE *out)
{
    or_exit(kept->is_cut_short ? NULL : kept);
    if (kept->size)
        fwrite(kept->text, 1, kept->size, out);
    free(kept->text);
}
