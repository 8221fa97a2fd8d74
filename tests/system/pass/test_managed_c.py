"""C and C++ that clang and the plug-in make managed: the manual's modules, and the Lisp."""

import re

import pytest
from managed_c import (EITHER, EXAMPLES, IN_CXX, INCLUDES, STRICT, compile_file, outcome,
                       write)
from toolchain import PASS_CONFIGS, ROOT, X86_64, Config, plugin, run, tool

MODULES = {heading: code for page in ("managed-c.md", "values.md") for heading, code in re.findall(
    r"^#+ ([^\n]*)\n(?:(?!^#).)*?```c\n(.*?)```", (ROOT / "docs" / page).read_text(),
    re.MULTILINE | re.DOTALL)}
WITH_OBJECTS = IN_CXX + """
    #include <array>
    #include <variant>
    extern "C" void visit_object(word *words, void *) { if (words[0]) words[1] = move(words[1]); }
    """
everywhere = pytest.mark.parametrize("config", PASS_CONFIGS, ids=str)
once = pytest.mark.parametrize("config", [Config(by_pass=True)], ids=str)


def outcome_of(shop, module):
    return outcome(shop, compile_file(shop, write(shop, module), *STRICT))


def test_the_manual_has_each_module():
    assert [*MODULES] == ["Managed C", "Tags", "NaN boxes", "Unions", "Slices", "Inline allocation",
                          "Write barriers", "Weak references"]


@pytest.mark.smoke
@everywhere
@pytest.mark.parametrize("name", MODULES)
def test_a_module_of_the_manual(shop, name):
    assert outcome_of(shop, MODULES[name]) == (0, "42\n")


@once
@pytest.mark.parametrize("name, needed", [("Write barriers", "remember((word)holder)"),
                                          ("Weak references", "SM_KEEP_ALIVE(kept)")])
def test_a_module_goes_wrong_without_what_it_shows(shop, name, needed):
    assert outcome_of(shop, MODULES[name].replace(needed, "(void)0")) != (0, "42\n")


@pytest.mark.smoke
@everywhere
def test_the_lisp(shop):
    objects = [compile_file(shop, path, *STRICT) for path in sorted(EXAMPLES.glob("lisp/*.c"))]
    program = shop.link_alone(*objects, shop.target.library("a"))
    lisp = EXAMPLES / "lisp/programs.lisp"
    expected = re.findall(r"\) ; (.*)", lisp.read_text())
    assert len(expected) == 5 and shop.run(program, lisp).stdout.splitlines() == expected
    stressed = shop.run(program, "--stress", write(shop, lisp.read_text().replace(
        "200000 0", "2000 20000100000").replace("(+ total n)", "total")))
    assert stressed.stdout.splitlines() == expected
    minors, minor_roots, majors, major_roots = map(int, re.findall(r"\d+", stressed.stderr))
    assert minors > 50_000 and 4 * minor_roots / minors < major_roots / majors


@pytest.mark.parametrize("config", [c for c in PASS_CONFIGS if c.level], ids=str)
def test_the_benchmarks_programs(shop):
    sources = sorted((ROOT / "bench/programs").glob("[a-z]*.c*"))
    objects = [shop.new_path(".o") for _ in sources]
    for path, made in zip(sources, objects):
        shop.clang(*INCLUDES[:1], "-DPOLLS", "-c", path, "-o", made)
    program = shop.link_alone(*objects, shop.target.library("a"), *shop.target.cxx_library)
    for name in {path.stem for path in sources} - {"runtime"}:
        still, moving = (shop.run(program, name, mode, "1").stdout for mode in ("small", "stress"))
        assert still.split()[0] == moving.split()[0], name


@once
@pytest.mark.parametrize("text, words", [
    ("typedef union { box SM_GC *b; long n; } u; void f(void) { u v = {0}; use(&v); }",
     "a union with a GC pointer.*SM_STACK_OBJECT"),
    ("union { box SM_GC *b; long n; } u;", "global u: .*a union with a GC pointer"),
    ("union { long n; box SM_GC *b; } u; void f(box SM_GC *b) { u.b = b; }",
     "kept in u, whose type does not show it"),
    ("typedef union { long n; box SM_GC *b; } u; void f(box SM_GC *b) { u v; v.b = b; use(&v); }",
     "alloca whose type does not show it"),
    ("typedef struct { long tag, n; } o; SM_STACK_OBJECT(o);"
     "void f(void) { struct { long n; o inner; } v; use(&v); }", "has a stack object in it"),
    (EITHER + "either e = {0, {.boxed = 0}};", "global e: .*no initialiser"),
    (EITHER + "either f(int n, ...) { __builtin_va_list list; __builtin_va_start(list, n);"
     "collect(); return __builtin_va_arg(list, either); }", "a variadic argument is no root"),
    *(("typedef struct { box SM_GC *b; long m, n; } big; big all[2], one;"
       "big f(int n, ...) { __builtin_va_list list; __builtin_va_start(list, n); collect();"
       + code.replace("ARG", "__builtin_va_arg(list, big)") + "}", "a variadic argument is no root")
      for code in ("big v = ARG; use(&v); return one;", "all[n] = ARG; return one;",
                   "one = ARG; return one;")),
    ("SM_TAGGED_VALUES; typedef union { long n; box SM_GC *b; } u;"
     "word g(u *v) { return v->b->number; } word f(long n) { u v = {n}; return g(&v); }",
     "make the pointer its first member"),
    ("union { long n; box SM_GC *b; } u; static void *at(void *place) { return place; }"
     "void f(box SM_GC *b) { *(box SM_GC **)at(&u) = b; }", "union whose type does not show it"),
    ("_Thread_local box SM_GC *own;", "a thread-local"),
    ("void f(box SM_GC *b, word SM_GC **out) { *out = &b->number; }", "stackmap.interior"),
])
def test_a_compile_error(shop, text, words):
    path = write(shop, f'#include "heap.h"\nvoid use(void *);\n{text}')
    done = shop.clang(*INCLUDES, "-c", path, "-o", shop.new_path(".o"), check=False)
    assert done.returncode == 1 and re.search(words, done.stderr), done.stderr


@pytest.mark.parametrize("config", [c for c in PASS_CONFIGS if c.target == X86_64], ids=str)
@pytest.mark.parametrize("members", ["V() : is_box(0), number(0) {} ~V() { is_box = 0; }",
                                     "constexpr V() : is_box(0), truth(false) {}"])
def test_a_stack_object_with_a_constructor(shop, members):
    path = write(shop, WITH_OBJECTS + """namespace {
        struct V { word is_box; union { long number; ref boxed; bool truth; }; %s };
        SM_STACK_OBJECT(V);
        }
        __attribute__((noinline)) void fill(V &v) { ref b = make_box(); v.is_box = 1, v.boxed = b; }
        long run() {
            std::array<V, 2> both;
            fill(both[0]), fill(both[1]), collect();
            return both[0].boxed->number + both[1].boxed->number;
        }""" % members, ".cc")
    assert outcome(shop, compile_file(shop, path, "-fno-exceptions"), "-lstdc++") == (0, "42\n")


@once
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "full", "thin"])
def test_an_inline_variable_that_two_files_initialise(shop, linker):
    shared = IN_CXX + """
        extern "C" bool is_generational; /* It is false, as there is no heap yet. */
        inline ref kept = is_generational ? make_box() : nullptr;\n"""
    lto = [f"-flto={linker}"] * (linker in ("full", "thin"))
    objects = [compile_file(shop, write(shop, shared + more, ".cc"), *lto) for more in (
        "", "long run() { kept = make_box(), collect(); return 2 * kept->number; }")]
    flags = [*shop.linker("lld"), f"-Wl,--load-pass-plugin={plugin(19)}"] if lto else shop.linker(
        linker)
    assert outcome(shop, *flags, "-Wl,--gc-sections", *objects, "-lstdc++") == (0, "42\n")


@once
@pytest.mark.parametrize("text, words", [
    ("std::variant<long, ref> held; void f() { held = make_box(); }", "union whose type does not"),
    ("struct V { word is_box; union { long number; ref boxed; }; V(); char last; };"
     "SM_STACK_OBJECT(V); struct D : V { char more; }; void f() { D d; }", "has a stack object in"),
])
def test_a_compile_error_in_cxx(shop, text, words):
    done = shop.clang(*INCLUDES, "-c", write(shop, WITH_OBJECTS + text, ".cc"), "-o",
                      shop.new_path(".o"), check=False)
    assert done.returncode == 1 and words in done.stderr, done.stderr


@pytest.mark.parametrize("compiler, words", [
    ("clang-19", "-fpass-plugin"), ("clang-19 -O2 -flto", "-fpass-plugin"), ("gcc", "needs clang")])
def test_the_plug_in_cannot_be_forgotten(shop, compiler, words):
    name, *flags = compiler.split()
    done = run(tool(name), *flags, *INCLUDES, "-c", write(shop, MODULES["Tags"]), "-o",
               shop.new_path(".o"), check=False)
    assert done.returncode == 1 and words in done.stderr


@once
@pytest.mark.parametrize("line, call", [("", "gc.statepoint"),
                                        ("SM_MANAGED_CALLBACKS;", "musttail")])
def test_a_call_through_a_pointer_is_a_jump_if_its_callee_is_managed(shop, line, call):
    assert call in shop.clang(*INCLUDES, "-S", "-emit-llvm", "-o", "-", write(shop, f"""
        #include "heap.h"
        {line}
        long pass_on(box SM_GC *b, long (*next)(box SM_GC *, void *)) {{ return next(b, 0); }}
        """)).stdout


@once
def test_which_functions_are_managed_and_poll(shop):
    listing = shop.clang(*INCLUDES, "-O0", "-S", "-emit-llvm", "-o", "-", write(shop, """
        #include <stackmap/managed.h>
        extern "C" {
        extern volatile int busy;
        void slow_path(), other();
        SM_LEAF void quick();
        SM_POLL { slow_path(); }
        void plain() { while (busy) other(); }
        SM_MANAGED void spins() { while (busy) quick(); }
        void holds(char SM_GC *object) { while (busy) ++*object; }
        SM_LEAF void clears(char SM_GC *object) { while (busy) *object = 0; }
        }""", ".cc")).stdout
    bodies = dict(re.findall(r"^define [^@]*@(\w+)(.*?)^}", listing, re.MULTILINE | re.DOTALL))
    calls = {name: re.findall(r"gc\.statepoint.*@(\w+),", body) for name, body in bodies.items()}
    assert calls == {"plain": [], "spins": ["slow_path"], "holds": ["slow_path"], "clears": []}
