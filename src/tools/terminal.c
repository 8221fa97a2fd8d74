#include "tools/terminal.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <uchar.h>
#include <unistd.h>
#include <wctype.h>

#define LAST_CHARACTER 0x10ffff

character read_character(const char *text)
{
    unsigned char first = (unsigned char)*text;
    if (first < 0x80)
        return (character){first, 1, true, first < 0x20 || first == 0x7f};

    static bool has_locale;
    has_locale = has_locale || setlocale(LC_CTYPE, "C.UTF-8");
    char32_t code = 0;
    size_t size = mbrtoc32(&code, text, strnlen(text, 4), &(mbstate_t){0});
    if (size > 4 || code > LAST_CHARACTER)
        return (character){first, 1, false, false};
    return (character){code, size, true, iswcntrl(code) != 0};
}

void put_name(const char *name, FILE *out)
{
    const char *at = name;
    for (character c; *at && at - name < LONGEST_NAME; at += c.size) {
        c = read_character(at);
        for (size_t i = 0; i < c.size; i++) {
            if (c.is_valid && !c.is_control)
                putc_unlocked(at[i], out);
            else
                fprintf(out, "\\x%02x", (unsigned char)at[i]);
        }
    }
    if (*at)
        fputs("...", out);
}

void put_hex(const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        printf("%02x", bytes[i]);
}

static bool wants_colour(void)
{
    const char *refusal = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    return isatty(STDOUT_FILENO) && !(refusal && *refusal) &&
           !(terminal && strcmp(terminal, "dumb") == 0);
}

const char *paint(colour wanted)
{
    static const char *const sequences[] = {"\33[0m", "\33[1m", "\33[1;31m", "\33[1;33m",
                                            "\33[36m"};
    static int is_wanted = -1;
    if (is_wanted < 0)
        is_wanted = wants_colour();
    return is_wanted ? sequences[wanted] : "";
}

void put_painted(colour wanted, const char *name)
{
    fputs(paint(wanted), stdout);
    put_name(name, stdout);
    fputs(paint(PLAIN), stdout);
}
