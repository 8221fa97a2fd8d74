#include "tools/json.h"
#include "tools/kept_text.h"

#include "tools/cli.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define FORMAT_VERSION 1
#define DEEPEST 16

static struct {
    size_t depth;
    char closers[DEEPEST];
    bool needs_comma;
    /* The errors come last, whenever they happen. */
    FILE *errors;
    kept_text error_text;
    size_t error_count;
} document;

static void put_string(const char *text, FILE *out)
{
    putc_unlocked('"', out);
    const char *start = text;
    for (character c; *text; text += c.size) {
        if (text - start >= LONGEST_NAME) {
            fputs("...", out);
            break;
        }
        c = read_character(text);
        if (!c.is_valid || c.is_control)
            fprintf(out, "\\u%04x", c.is_valid ? c.code : 0xfffd);
        else if (c.code == '"' || c.code == '\\')
            fprintf(out, "\\%c", *text);
        else
            for (size_t i = 0; i < c.size; i++)
                putc_unlocked(text[i], out);
    }
    putc_unlocked('"', out);
}

static void start_value(const char *key)
{
    if (document.needs_comma)
        putchar_unlocked(',');
    document.needs_comma = true;
    if (!key)
        return;
    putchar_unlocked('"');
    fputs_unlocked(key, stdout);
    fputs_unlocked("\":", stdout);
}

static void open_value(const char *key, char opener, char closer)
{
    start_value(key);
    putchar_unlocked(opener);
    document.closers[document.depth++] = closer;
    document.needs_comma = false;
}

void json_object(const char *key)
{
    open_value(key, '{', '}');
}

void json_array(const char *key)
{
    open_value(key, '[', ']');
}

void json_close(void)
{
    putchar_unlocked(document.closers[--document.depth]);
    document.needs_comma = true;
}

size_t json_depth(void)
{
    return document.depth;
}

void json_close_to(size_t depth)
{
    while (document.depth > depth)
        json_close();
}

void json_text(const char *key, const char *text)
{
    start_value(key);
    if (text)
        put_string(text, stdout);
    else
        fputs("null", stdout);
}

void json_bool(const char *key, bool value)
{
    start_value(key);
    fputs(value ? "true" : "false", stdout);
}

void json_number(const char *key, int64_t value)
{
    start_value(key);
    printf("%" PRId64, value);
}

void json_hex(const char *key, uint64_t value)
{
    start_value(key);
    printf("\"0x%" PRIx64 "\"", value);
}

void json_hex_if(const char *key, bool is_known, uint64_t value)
{
    if (is_known)
        json_hex(key, value);
    else
        json_text(key, NULL);
}

void json_unsigned(const char *key, uint64_t value)
{
    start_value(key);
    printf("\"%" PRIu64 "\"", value);
}

void json_signed(const char *key, int64_t value)
{
    start_value(key);
    printf("\"%" PRId64 "\"", value);
}

void json_bytes(const char *key, const uint8_t *bytes, size_t size)
{
    start_value(key);
    fputs(size ? "\"" : "null", stdout);
    put_hex(bytes, size);
    fputs(size ? "\"" : "", stdout);
}

static void keep_error(const char *path, const char *message)
{
    FILE *out = document.errors;
    fputs(document.error_count++ ? ",{\"file\":" : "{\"file\":", out);
    put_string(path, out);
    fputs(",\"message\":", out);
    put_string(message, out);
    putc('}', out);
}

void json_start(const char *view)
{
    document.errors = keep_text_in(&document.error_text);
    on_complaint = keep_error;
    json_object(NULL);
    json_number("version", FORMAT_VERSION);
    json_text("view", view);
}

void json_finish(void)
{
    on_complaint = NULL;
    json_close_to(1);
    fclose(document.errors);
    fputs(",\"errors\":[", stdout);
    write_kept_text(&document.error_text, stdout);
    puts("]}");
}
