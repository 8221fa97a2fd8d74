/*
 * A small Lisp, in which no line registers a root: lisp [--stress] FILE
 *
 * It has integers, symbols, pairs, closures, proper tail calls, and the forms and functions below.
 */
#include "heap.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define JUMP __attribute__((musttail)) return
#define LONGEST_NAME 63
#define MOST_NAMES 4096

/* The first names, by number. */
enum {
    QUOTE,
    IF,
    LAMBDA,
    DEFINE,
    SET,
    BEGIN,
    ADD,
    SUBTRACT,
    MULTIPLY,
    LESS,
    SAME,
    CONS,
    CAR,
    CDR,
    PRINT,
    KNOWN_NAMES
};

static const char *names[MOST_NAMES] = {"quote", "if",   "lambda", "define", "set!",
                                        "begin", "+",    "-",      "*",      "<",
                                        "eq?",   "cons", "car",    "cdr",    "print"};
static long name_count;
static value symbols, unbound;
static FILE *source;

static value from_integer(long number)
{
    return (value)((uintptr_t)number << 1 | 1);
}

static bool is_integer(value v)
{
    return (uintptr_t)v % 2;
}

static long to_integer(value v)
{
    if (!is_integer(v))
        fail("not an integer", "");
    return (long)v >> 1;
}

static bool is_a(kind type, value v)
{
    return v && !is_integer(v) && v->header == type;
}

static value cons(value head, value tail)
{
    return make(PAIR, head, tail);
}

static value as_pair(value v)
{
    if (!is_a(PAIR, v))
        fail("not a pair, or too short a list", "");
    return v;
}

static value car(value pair)
{
    return as_pair(pair)->first;
}

static value cdr(value pair)
{
    return as_pair(pair)->second;
}

static const char *name_of(value symbol)
{
    return names[to_integer(symbol->first)];
}

static value intern(const char *name)
{
    for (value rest = symbols; rest; rest = cdr(rest)) {
        if (strcmp(name_of(car(rest)), name) == 0)
            return car(rest);
    }
    if (name_count == MOST_NAMES || !(names[name_count] = strdup(name)))
        fail("too many symbols", "");
    value symbol = make(SYMBOL, from_integer(name_count++), unbound);
    symbols = cons(symbol, symbols);
    return symbol;
}

static int peek(void)
{
    int next;
    for (bool in_comment = false; (next = getc(source)) != EOF;) {
        in_comment = next == ';' || (in_comment && next != '\n');
        if (!in_comment && !isspace(next))
            break;
    }
    return ungetc(next, source);
}

static value read_value(void);

static value read_list(void)
{
    if (peek() == ')')
        return getc(source), (value)0;
    value head = read_value();
    return cons(head, read_list());
}

static value read_value(void)
{
    if (peek() == EOF || peek() == ')')
        fail("the brackets do not match", "");
    int next = getc(source);
    if (next == '(')
        return read_list();
    if (next == '\'')
        return cons(intern("quote"), cons(read_value(), 0));
    char word[LONGEST_NAME + 1] = "", *end = word;
    for (; next != EOF && !isspace(next) && !strchr("();", next); next = getc(source)) {
        if (end == word + LONGEST_NAME)
            fail("too long a word: ", word);
        *end++ = (char)next;
    }
    ungetc(next, source);
    long number = strtol(word, &end, 10);
    return *end ? intern(word) : from_integer(number);
}

static void print(value v)
{
    if (is_integer(v)) {
        printf("%ld", to_integer(v));
    } else if (v && !is_a(PAIR, v)) {
        fputs(is_a(SYMBOL, v) ? name_of(v) : "<function>", stdout);
    } else {
        putchar('(');
        for (; is_a(PAIR, v); v = cdr(v))
            print(car(v)), fputs(!cdr(v) ? "" : is_a(PAIR, cdr(v)) ? " " : " . ", stdout);
        if (v)
            print(v);
        putchar(')');
    }
}

static value truth(bool condition)
{
    return condition ? from_integer(1) : 0;
}

static value call_builtin(value builtin, value arguments)
{
    long number = to_integer(builtin->first);
    value a = car(arguments), b = number < CAR ? car(cdr(arguments)) : 0;
    switch (number) {
    case ADD:
        return from_integer(to_integer(a) + to_integer(b));
    case SUBTRACT:
        return from_integer(to_integer(a) - to_integer(b));
    case MULTIPLY:
        return from_integer((long)((unsigned long)to_integer(a) * (unsigned long)to_integer(b)));
    case LESS:
        return truth(to_integer(a) < to_integer(b));
    case SAME:
        return truth(a == b);
    case CONS:
        return cons(a, b);
    case PRINT:
        return print(a), putchar('\n'), a;
    default:
        return number == CAR ? car(a) : cdr(a);
    }
}

/* The object whose second field is the variable: a pair in the environment, or else the symbol. */
static value find_variable(value symbol, value environment)
{
    if (!is_a(SYMBOL, symbol))
        fail("not a symbol", "");
    for (; environment; environment = cdr(environment)) {
        if (car(car(environment)) == symbol)
            return car(environment);
    }
    return symbol;
}

static value evaluate(value form, value environment);

static value evaluate_each(value forms, value environment)
{
    if (!forms)
        return 0;
    value head = evaluate(car(forms), environment);
    return cons(head, evaluate_each(cdr(forms), environment));
}

static value evaluate_body(value forms, value environment)
{
    for (; cdr(forms); forms = cdr(forms))
        evaluate(car(forms), environment);
    JUMP evaluate(car(forms), environment);
}

static value apply(value function, value arguments)
{
    if (is_a(BUILTIN, function))
        JUMP call_builtin(function, arguments);
    if (!is_a(CLOSURE, function))
        fail("not a function", "");
    value environment = function->second;
    for (value rest = car(function->first); rest; rest = cdr(rest), arguments = cdr(arguments))
        environment = cons(cons(car(rest), car(arguments)), environment);
    JUMP evaluate_body(cdr(function->first), environment);
}

static value evaluate(value form, value environment)
{
    if (is_a(SYMBOL, form)) {
        value found = find_variable(form, environment)->second;
        if (found == unbound)
            fail("unbound: ", name_of(form));
        return found;
    }
    if (!is_a(PAIR, form))
        return form;
    value head = car(form), rest = cdr(form);
    long number = is_a(SYMBOL, head) ? to_integer(head->first) : KNOWN_NAMES;
    if (number == QUOTE)
        return car(rest);
    if (number == LAMBDA)
        return make(CLOSURE, rest, environment);
    if (number == BEGIN)
        JUMP evaluate_body(rest, environment);
    if (number == IF) {
        value choices = evaluate(car(rest), environment) ? cdr(rest) : cdr(cdr(rest));
        JUMP evaluate(car(choices), environment);
    }
    if (number == DEFINE || number == SET) {
        value result = evaluate(car(cdr(rest)), environment);
        set_second(find_variable(car(rest), number == SET ? environment : 0), result);
        return result;
    }
    value function = evaluate(head, environment);
    value arguments = evaluate_each(rest, environment);
    JUMP apply(function, arguments);
}

int main(int argc, char **argv)
{
    bool stress = argc == 3 && strcmp(argv[1], "--stress") == 0;
    if (argc != 2 + stress)
        fail("usage: lisp [--stress] FILE", "");
    if (!(source = fopen(argv[argc - 1], "r")))
        fail("cannot open the file: ", strerror(errno));
    start_heap(stress);
    unbound = cons(0, 0);
    for (long number = 0; number < KNOWN_NAMES; number++) {
        value symbol = intern(names[number]);
        if (number >= ADD)
            set_second(symbol, make(BUILTIN, from_integer(number), 0));
    }
    while (peek() != EOF)
        evaluate(read_value(), 0);
    report_heap();
    return 0;
}
