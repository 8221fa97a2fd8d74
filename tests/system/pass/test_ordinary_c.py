"""C that keeps the rules, but for which clang or LLVM would write code that does not."""

import pytest
from managed_c import EITHER, IN_CXX, compile_file, outcome, write
from toolchain import AARCH64, FULL, PASS_CONFIGS, QUICK, RELEASES, SAMPLED, X86_64, Config

CONFIGS = ([config.but(level=config.level and 3) for config in PASS_CONFIGS]
           if FULL and not SAMPLED else
           [Config(level=0, by_pass=True), Config(X86_64, RELEASES[-1], 3, by_pass=True)])
each_config = pytest.mark.parametrize("config", CONFIGS, ids=str)
RIGHT = (0, "42\n")
HEAP = '#include "heap.h"\n#define APART __attribute__((noinline))\n'
VISIT_EITHER = EITHER + """
    void visit_object(void *object, void *data)
    {
        word *words = object;
        words[1] = words[0] ? move(words[1]) : words[1];
    }"""

# Each has one file, or two.
PROGRAMS = {
    "one object's end is the next one's start": ["""
        typedef struct { word a, b, c; } cell;
        volatile word count = 2;
        static void SM_GC *take(word bytes)
        {
            void SM_GC *made = (void SM_GC *)nursery.next;
            nursery.next += bytes;
            return made;
        }
        APART static void raise_by_one(box SM_GC *b) { collect(), b->number++; }
        long run(void)
        {
            collect();
            word n = count;
            cell SM_GC *cells = take(n * sizeof(cell)), *end = cells + n;
            box SM_GC *b = take(sizeof(box));
            cells->a = HEADER(0, 3 * n), end[-1].c = 40;
            *b = (box){HEADER(0, 2), 1};
            raise_by_one(b);
            return end[-1].c + b->number;
        }"""],
    "an object starts in a frame and moves out": ["""
        static word *in_frame, elsewhere[2];
        word update(word bits)
        {
            elsewhere[1] = in_frame[1];
            return (word)elsewhere;
        }
        long run(void)
        {
            word room[2] = {HEADER(0, 2), 42};
            in_frame = room;
            box SM_GC *b = (box SM_GC *)(word)room;
            collect(), room[1] = 0;
            return b->number;
        }"""],
    "the new value of a compare-and-swap is allocated": ["""
        static box SM_GC *head;
        long run(void)
        {
            box SM_GC *old = head = make_box(1);
            __sync_bool_compare_and_swap(&head, old, make_box(42));
            return head->number;
        }"""],
    "a plain function chooses between constants": ["""
        SM_TAGGED_VALUES;
        box SM_GC *flag;
        void set(int on) { if (on) flag = (box SM_GC *)85; else flag = (box SM_GC *)1; }
        long run(void) { set(1); return (long)flag >> 1; }"""],
    "a plain function passes a handle on": ["""
        static long number_in(box SM_GC **handle) { return (*handle)->number; }
        long pass_on(box SM_GC **handle) { return number_in(handle); }
        long run(void) { box SM_GC *b = make_box(42); return pass_on(&b); }"""],
    "a plain function has a name from libc": ["""
        static int remove(const char *name) { collect(); return 0; }
        long run(void) { box SM_GC *b = make_box(42); remove(""); return b->number; }"""],
    "a file only copies structs": ["""
        typedef struct { box SM_GC *b; } ref;
        void copy_twice(ref *restrict first, ref *restrict second, const ref *restrict from)
        {
            *first = *from, collect(), *second = *from;
        }""", """
        typedef struct { box SM_GC *b; } ref;
        void copy_twice(ref *first, ref *second, const ref *from);
        long run(void)
        {
            ref from = {make_box(42)}, first, second;
            copy_twice(&first, &second, &from);
            return second.b->number;
        }"""],
    "a large result goes to plain C": ["""
        typedef struct { box SM_GC *first, *second, *third; } three;
        APART static void fill(three *t) { t->first = make_box(7), t->second = make_box(7); }
        three by_a_callee(void) { three made; fill(&made); return made; }
        three in_a_loop(void)
        {
            three made;
            for (int i = 0; i < 2; i++) {
                box SM_GC *b = make_box(7);
                if (i) made.second = b; else made.first = b;
            }
            return made;
        }
        static three in_place(void) { return (three){make_box(7), make_box(7)}; }
        three by_a_jump(void) { __attribute__((musttail)) return in_place(); }""", """
        typedef struct { box *first, *second, *third; } three;
        three by_a_callee(void), in_a_loop(void), by_a_jump(void);
        static long sum(three made) { return made.first->number + made.second->number; }
        long run(void) { return sum(by_a_callee()) + sum(in_a_loop()) + sum(by_a_jump()); }"""],
    "a file has its own copy of a function from libc": ["""
        __attribute__((weak)) unsigned long strlen(const char *text)
        {
            volatile unsigned long length = 0;
            while (text[length])
                length++;
            return length;
        }
        long run(void) { return 41 + strlen((const char *)&make_box('a')->number); }"""],
    "a function with a poll starts by copying the bump pointer": ["""
        SM_POLL { collect(); }
        APART static bool has_room(const struct nursery *n) { return n->next < n->limit; }
        APART box SM_GC *take(void)
        {
            struct nursery copy = nursery;
            box SM_GC *b = (box SM_GC *)copy.next;
            if (!has_room(&copy))
                return make_box(42);
            nursery.next += sizeof(box), *b = (box){HEADER(0, 2), 42};
            return b;
        }
        long run(void) { collect(); box SM_GC *b = take(); collect(); return b->number; }"""],
}


def outcome_of(shop, texts, *flags):
    return outcome(shop, *(compile_file(shop, write(shop, HEAP + text), *flags) for text in texts))


@each_config
@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program(shop, name):
    assert outcome_of(shop, PROGRAMS[name]) == RIGHT


@pytest.mark.parametrize("config", CONFIGS + [Config(AARCH64, by_pass=True)] * (not QUICK), ids=str)
def test_the_poll_at_entry_waits_for_each_parameter(shop):
    """Each of these types has a way of its own to arrive."""
    types = ["float __attribute__((vector_size(32)))", "char __attribute__((vector_size(2)))",
             "long double", "_Complex float", "__int128", "struct { int a[3]; }",
             "struct { char a[3]; }", "struct { float a[3]; }", "struct { long a[3]; }"]
    functions = "".join(f"""
        typedef {name} type{i};
        APART long number{i}(type{i} before, either v, type{i} after)
        {{
            volatile type{i} both[] = {{before, after}};
            collect();
            return v.boxed->number;
        }}""" for i, name in enumerate(types))
    calls = "".join(f"if (number{i}((type{i}){{0}}, v, (type{i}){{0}}) != 42) return {i};"
                    for i in range(len(types)))
    assert outcome_of(shop, [f"""SM_POLL {{ collect(); }} {VISIT_EITHER} {functions}
        long run(void) {{ box SM_GC *b = make_box(42); either v = {{1, {{.boxed = b}}}};
            {calls} return 42; }}"""], "-Wno-psabi") == RIGHT


@each_config
def test_locals_that_clang_fills_with_a_pattern(shop):
    assert outcome_of(shop, [VISIT_EITHER + """
        typedef struct { box SM_GC *b; long m, n; } big;
        APART void use(void *place) { collect(); }
        APART static big make(void) { big made; use(&made); made.b = make_box(42); return made; }
        long run(void)
        {
            volatile int three = 3;
            box SM_GC *one, *many[40], *varying[three];
            either e;
            char bytes[8];
            use(&one), use(many), use(varying), use(&e), use(bytes);
            return bytes[7] ? make().b->number : 0;
        }"""], "-ftrivial-auto-var-init=pattern") == RIGHT


@pytest.mark.parametrize("config", [Config(llvm=RELEASES[-1], level="g", by_pass=True)], ids=str)
def test_variables_that_clang_keeps_for_a_debugger(shop):
    assert outcome_of(shop, ["""
        static long take(word SM_GC *field) { long number = *field; collect(); return number; }
        long run(void) { return take(&make_box(42)->number); }"""]) == RIGHT


@pytest.mark.parametrize("config", [Config(by_pass=True)], ids=str)
def test_a_constant_that_another_file_initialises(shop):
    """It is initialised by hand, as there is no heap yet when constructors run."""
    user = IN_CXX + """
        extern const ref the_box;
        void initialise(), see(ref *copy);
        long run() {
            initialise();
            ref first, second;
            see(&first), see(&second);
            __builtin_memcpy(&first, &the_box, sizeof(ref)), collect();
            __builtin_memcpy(&second, &the_box, sizeof(ref)), see(&second);
            return first->number + second->number;
        }"""
    owner = IN_CXX + "ref the_box; void initialise() { the_box = make_box(); } void see(ref *) {}"
    assert outcome(shop, *(compile_file(shop, write(shop, text, ".cc"))
                           for text in (user, owner))) == RIGHT


@pytest.mark.parametrize("config", [Config(by_pass=True)], ids=str)
def test_a_recursion_that_passes_its_result_on_is_still_a_loop(shop):
    assert outcome_of(shop, ["""
        typedef struct { box SM_GC *b; long m, n; } big;
        APART big count(long n) { if (!n) return (big){make_box(42)}; return count(n - 1); }
        long run(void) { return count(10000000).b->number; }"""]) == RIGHT


@each_config
def test_a_result_in_cxx_is_a_root_or_keeps_its_address(shop):
    path = write(shop, IN_CXX + """
        struct linked {
            ref owner = nullptr;
            linked *self = this;
            linked() {}
            linked(const linked &) {}
        };
        extern "C" __attribute__((noinline)) linked link() { linked made; collect(); return made; }
        struct pair { ref first, second; long more; };
        __attribute__((noinline)) pair make() { return {make_box(), make_box(), 0}; }
        long run() {
            linked kept = link();
            pair *made = new pair(make());
            return kept.self == &kept ? made->first->number + made->second->number : 0;
        }""", ".cc")
    assert outcome(shop, compile_file(shop, path), "-lstdc++") == RIGHT
