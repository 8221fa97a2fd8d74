"""Print the LLVM IR of the benchmark's managed functions: 100 of them, with 10 call sites each.

A function reads a plan entry (which site to use, whom to call next), keeps some pointers live
across that call, and so any stack of these frames can be built from a plan. All are internal, so
one object linked many times gives a larger program, and they refer to nothing outside themselves,
so a copy runs at any address.
"""

import random

FUNCTIONS = 100
SITES = 10
MOST_ROOTS = 6
GC = "ptr addrspace(1)"


def call_site(number: int, roots: int, integers: int, scope: int) -> list[str]:
    live = [(GC, f"%p{number}.{i}") for i in range(roots)]
    live += [("i64", f"%n{number}.{i}") for i in range(integers)]
    return [
        f"site{number}:",
        *(f"  {name} = load volatile {kind}, ptr %plan" for kind, name in live),
        f"  call void %next(ptr %rest), !dbg !DILocation(line: {scope + number}, scope: !{scope})",
        *(f"  store volatile {kind} {name}, ptr %locals" for kind, name in live),
        "  ret void",
    ]


def function(number: int, rng: random.Random) -> list[str]:
    cases = " ".join(f"i64 {site}, label %site{site}" for site in range(1, SITES))
    scope = SITES * (number + 1)
    integers = rng.randint(0, 2)
    lines = [
        f'define internal void @f{number}(ptr %plan) #0 gc "statepoint-example" !dbg !{scope} {{',
        f"  %locals = alloca [{rng.randint(1, 3)} x i64]",
        "  store volatile i64 0, ptr %locals",
        "  %site = load i64, ptr %plan",
        "  %next_at = getelementptr i64, ptr %plan, i64 1",
        "  %next = load ptr, ptr %next_at",
        "  %rest = getelementptr i64, ptr %plan, i64 2",
        f"  switch i64 %site, label %site0 [ {cases} ]",
    ]
    for site in range(SITES):
        lines += call_site(site, rng.randint(0, MOST_ROOTS), integers, scope)
    return lines + ["}", f'!{scope} = distinct !DISubprogram(name: "f{number}", file: !1, '
                         "type: !DISubroutineType(types: !{}), unit: !0)"]


def main() -> None:
    rng = random.Random(1)
    names = ", ".join(f"ptr @f{number}" for number in range(FUNCTIONS))
    lines = [
        'attributes #0 = { uwtable "no-jump-tables"="true" }',
        f'@functions = internal global [{FUNCTIONS} x ptr] [{names}], section "bench_functions"',
        '@llvm.used = appending global [1 x ptr] [ptr @functions], section "llvm.metadata"',
        "!llvm.dbg.cu = !{!0}",
        "!llvm.module.flags = !{!2}",
        "!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: FullDebug)",
        '!1 = !DIFile(filename: "frames.lang", directory: "")',
        '!2 = !{i32 2, !"Debug Info Version", i32 3}',
    ]
    for number in range(FUNCTIONS):
        lines += function(number, rng)
    print("\n".join(lines))


if __name__ == "__main__":
    main()
