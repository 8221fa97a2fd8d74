"""Builds managed C and C++ with the collector of the manual's modules."""

from toolchain import ROOT

EXAMPLES = ROOT / "examples"
INCLUDES = [f"-I{ROOT}/include", f"-I{EXAMPLES}/values"]
STRICT = ["-Wall", "-Wextra", "-Werror", "-Wno-missing-field-initializers"]
EITHER = """typedef struct { word is_box; union { long number; box SM_GC *boxed; }; } either;
    SM_STACK_OBJECT(either);"""
IN_CXX = """
    #include <stackmap/managed.h>
    using word = unsigned long;
    struct box { word header, number; };
    using ref = box SM_GC *;
    extern "C" {
    ref allocate(word header);
    void collect();
    word move(word bits);
    long run();
    }
    inline ref make_box() { ref made = allocate(2UL << 32 | 1); made->number = 21; return made; }
    """


def write(shop, text, suffix=".c"):
    path = shop.new_path(suffix)
    path.write_text(text)
    return path


def compile_file(shop, path, *flags):
    made = shop.new_path(".o")
    shop.clang(*INCLUDES, *["-std=c++17"] * (path.suffix == ".cc"), *flags, "-c", path, "-o", made)
    return made


def heap(shop):
    made = shop.cache / f"heap-{shop.config}.o"
    if not made.exists():
        compile_file(shop, EXAMPLES / "values/heap.c", *STRICT).replace(made)
    return made


def outcome(shop, *inputs):
    done = shop.run(shop.link_alone(*inputs, heap(shop), shop.target.library("a")), check=False)
    return done.returncode, done.stdout
