#include "tools/response_files.h"

#include "tools/cli.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Files can name each other, and so in a circle. */
#define MOST_FILES 1000
#define MOST_DEPTH 16

static char **words;
static size_t word_count, files_read;

static void add_word(char *word)
{
    if (!(word_count & (word_count + 1)))
        words = or_exit(realloc(words, 2 * (word_count + 1) * sizeof *words));
    words[word_count++] = word;
    words[word_count] = NULL;
}

/* Blanks part words, unless they are quoted or follow a backslash. NULL at the end. */
static char *next_word(char **at, const char *end)
{
    while (*at < end && (isspace((unsigned char)**at) || !**at))
        ++*at;
    if (*at == end)
        return NULL;
    /* The word is put together over its own text, which is never shorter. */
    char *word = *at, *out = word;
    for (char quote = 0; *at < end && **at && (quote || !isspace((unsigned char)**at)); ++*at) {
        if (**at == '\\' && *at + 1 < end)
            *out++ = *++*at;
        else if (quote ? **at == quote : **at == '"' || **at == '\'')
            quote = (char)(quote ? 0 : **at);
        else
            *out++ = **at;
    }
    return or_exit(strndup(word, (size_t)(out - word)));
}

/* NOLINTNEXTLINE(misc-no-recursion): it stops at MOST_DEPTH. */
static void expand(char *word, int depth)
{
    /* A file whose own name starts with @ is still that file. */
    if (word[0] != '@' || access(word, F_OK) == 0) {
        add_word(word);
        return;
    }
    input in;
    if (depth == MOST_DEPTH || ++files_read > MOST_FILES) {
        complain(word, "too many files of arguments; does one name itself?");
        exit(EXIT_BAD_INPUT);
    }
    if (!input_open_regular(&in, word + 1))
        exit(EXIT_BAD_INPUT);
    char *at = in.data;
    for (char *inner; in.size && (inner = next_word(&at, (const char *)in.data + in.size));)
        expand(inner, depth + 1);
    input_close(&in);
    if (depth)
        free(word);
}

void expand_response_files(int *argc, char ***argv)
{
    add_word((*argv)[0]);
    for (int i = 1; i < *argc; i++)
        expand((*argv)[i], 0);
    *argc = (int)word_count;
    *argv = words;
}
