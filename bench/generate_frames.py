"""generate_frames.py KIND: prints the LLVM IR of 100 managed functions, with 10 call sites each.

A function reads a plan entry (which site to use, whom to call next), keeps some pointers live
across that call, and so any stack of these frames can be built from a plan. All are internal, so
one object linked many times gives a larger program, and they refer to nothing outside themselves,
so a copy runs at any address.
"""

import random
import sys

FUNCTIONS = 100
SITES = 10
GC = "ptr addrspace(1)"


def call_site(kind: str, number: int, roots: int, integers: int, scope: int) -> list[str]:
    live = [(GC, f"%p{number}.{i}") for i in range(roots)]
    live += [("i64", f"%n{number}.{i}") for i in range(integers)]
    lines = [f"site{number}:", *(f"  {name} = load volatile {of}, ptr %plan" for of, name in live)]
    if kind == "derived" and roots:
        lines.append(f"  %d{number} = getelementptr i8, {GC} %p{number}.0, i64 %site")
        live.append((GC, f"%d{number}"))
    return [
        *lines,
        f"  call void %next(ptr %rest), !dbg !DILocation(line: {scope + number}, scope: !{scope})",
        *(f"  store volatile {of} {name}, ptr %locals" for of, name in live),
        "  ret void",
    ]


def function(kind: str, number: int, rng: random.Random) -> list[str]:
    cases = " ".join(f"i64 {site}, label %site{site}" for site in range(1, SITES))
    scope = SITES * (number + 1)
    integers = rng.randint(0, 2)
    words = rng.randint(64, 256) if kind == "large" else rng.randint(1, 3)
    lines = [
        f'define internal void @f{number}(ptr %plan) #0 gc "statepoint-example" !dbg !{scope} {{',
        "  %site = load i64, ptr %plan",
        "  %count = add i64 %site, 1",
        f"  %locals = alloca i64, i64 {'%count' if kind == 'dynamic' else words}",
        "  store volatile i64 0, ptr %locals",
        "  %next_at = getelementptr i64, ptr %plan, i64 1",
        "  %next = load ptr, ptr %next_at",
        "  %rest = getelementptr i64, ptr %plan, i64 2",
        f"  switch i64 %site, label %site0 [ {cases} ]",
    ]
    for site in range(SITES):
        lines += call_site(kind, site, rng.randint(0, 24 if kind == "wide" else 6), integers, scope)
    return lines + ["}", f'!{scope} = distinct !DISubprogram(name: "f{number}", file: !1, '
                         "type: !DISubroutineType(types: !{}), unit: !0)"]


def function_list(count: int) -> list[str]:
    """`extent` gives the benchmark the functions of every copy that is linked."""
    names = ", ".join(f"ptr @f{number}" for number in range(count))
    return [
        f'@functions = internal global [{count} x ptr] [{names}], section "bench_functions"',
        '@llvm.used = appending global [1 x ptr] [ptr @functions], section "llvm.metadata"',
        "@__start_bench_functions = external global ptr",
        "@__stop_bench_functions = external global ptr",
        "@extent = weak global [2 x ptr] "
        "[ptr @__start_bench_functions, ptr @__stop_bench_functions]",
    ]


def main(kind: str) -> None:
    rng = random.Random(1)
    frame_pointer = "all" if kind == "fp" else "none"
    lines = [
        f'attributes #0 = {{ uwtable "no-jump-tables"="true" "frame-pointer"="{frame_pointer}" }}',
        *function_list(FUNCTIONS),
        "!llvm.dbg.cu = !{!0}",
        "!llvm.module.flags = !{!2}",
        "!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: FullDebug)",
        '!1 = !DIFile(filename: "frames.lang", directory: "")',
        '!2 = !{i32 2, !"Debug Info Version", i32 3}',
    ]
    for number in range(FUNCTIONS):
        lines += function(kind, number, rng)
    print("\n".join(lines))


if __name__ == "__main__":
    main(sys.argv[1])
