#include "base/error.h"

#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void sm_error_set(sm_error *err, sm_status status, uint64_t address, const char *format, ...)
{
    if (!err)
        return;
    err->status = status;
    err->address = address;

    va_list args;
    va_start(args, format);
    vsnprintf(err->message, sizeof err->message, format, args);
    va_end(args);
    /* Messages quote names from files, may be cut inside a character, and end up on terminals. */
    sm_make_printable(err->message);
}

void sm_error_prefix(sm_error *err, const char *format, ...)
{
    if (!err)
        return;
    char place[sizeof err->message];
    va_list args;
    va_start(args, format);
    vsnprintf(place, sizeof place, format, args);
    va_end(args);

    /* The cause and its remedy matter most, so a long place loses its start. */
    size_t cause_size = strlen(err->message) + 1;
    size_t room = sizeof err->message - cause_size;
    size_t length = strlen(place);
    size_t kept = length < room ? length : room;
    memmove(err->message + kept, err->message, cause_size);
    memcpy(err->message, place + length - kept, kept);
    sm_make_printable(err->message);
}

sm_status sm_error_copy(sm_error *err, const sm_error *kept)
{
    if (err)
        *err = *kept;
    return kept->status;
}
