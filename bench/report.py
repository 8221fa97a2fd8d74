"""Runs the scan, registration and whole-program benchmarks, and prints their tables as Markdown.

Run it in the build folder, where it also draws bench/scan.svg.
"""

import subprocess
from pathlib import Path
from typing import NamedTuple

import chart

KERNELS = ["AVX-512", "AVX2", "portable"]
WALKERS = [*KERNELS, "stepper", "profiling", "baseline", "libgcc", "libunwind", "floor"]
SIZES = {"1,000": "plain-1", "100,000": "plain-100", "1,000,000": "plain-1000"}
STATES = ["cold", "fresh", "rescan"]
ALLOWANCE_NS = 100
FIBER_DEPTH = 8


class Figure(NamedTuple):
    median: float
    spread: float

    def __str__(self) -> str:
        digits = 1 if self.median < 100 else 0
        return f"{self.median:,.{digits}f} ±{self.spread:.0f}%"


class Case(NamedTuple):
    title: str
    library: str
    pattern: str
    depth: int
    state: str

    @property
    def argument(self) -> str:
        return f"{self.pattern},{self.depth},{self.state}"

    @property
    def name(self) -> str:
        return f"{self.title}, {self.state}"


Row = dict[str, Figure]


def size_case(size: str, depth: int, state: str) -> Case:
    return Case(f"{size} safepoints, depth {depth:,}", SIZES[size], "random", depth, state)


BY_SIZE = [size_case(size, depth, state)
           for size in SIZES for depth in (16, 1000, 100000) for state in STATES]
BY_KIND = [Case(*kind, state) for kind in [
    ("Recursion", "plain-1", "recursion", 1000),
    ("Mutual recursion", "plain-1", "mutual", 1000),
    ("Large frames", "large-1", "random", 1000),
    ("Up to 24 roots", "wide-1", "random", 1000),
    ("Frame pointers", "fp-1", "random", 1000),
    ("1,000 fibers", "plain-1", "fibers", 1000 * FIBER_DEPTH),
    ("Derived roots", "derived-1", "random", 1000),
    ("Register roots", "registers-1", "random", 1000),
    ("Dynamic frames", "dynamic-1", "random", 1000),
    ("C frames", "plain-1", "c-frames", 1000),
] for state in STATES]


def run(*command: str) -> dict[str, Row]:
    rows: dict[str, Row] = {}
    for line in subprocess.check_output(command, text=True).splitlines():
        measure, subject, median, spread = line.split("\t")
        rows.setdefault(measure, {})[subject] = Figure(float(median), float(spread))
    return rows


def run_scans(cases: list[Case]) -> dict[Case, Row]:
    scans = {}
    for library in dict.fromkeys(case.library for case in cases):
        here = [case for case in cases if case.library == library]
        rows = run("bench/scan", f"bench/{library}.so", *(case.argument for case in here))
        scans.update({case: rows[case.argument] for case in here})
    return scans


def default_kernel(row: Row) -> str:
    return next(kernel for kernel in KERNELS if kernel in row)


def speed(row: Row, against: str) -> float:
    return row[against].median / row[default_kernel(row)].median


def speed_with_allowance(case: Case, row: Row) -> float:
    frames_a_stack = FIBER_DEPTH if case.pattern == "fibers" else case.depth
    allowed = row["baseline"].median + ALLOWANCE_NS / frames_a_stack
    return allowed / row[default_kernel(row)].median


def print_table(title: str, heading: list[str], rows: list[list[str]]) -> None:
    rows = [heading, ["---"] * len(heading), *rows]
    widths = [max(map(len, column)) for column in zip(*rows)]
    print(f"\n### {title}\n")
    for row in rows:
        print("|", " | ".join(cell.ljust(width) for cell, width in zip(row, widths)), "|")


def print_scans(title: str, cases: list[Case], scans: dict[Case, Row]) -> None:
    walkers = [walker for walker in WALKERS if any(walker in scans[case] for case in cases)]
    print_table(f"{title}: ns a frame", ["", "Speed", *walkers], [
        [case.name, f"{speed(row, 'baseline'):.2f}x" if "baseline" in row else "",
         *(str(row.get(walker, "")) for walker in walkers)]
        for case, row in ((case, scans[case]) for case in cases)])


def at_least(measure: str, goal: float, figure: float) -> list[str]:
    return [measure, f"{goal:g}x", f"{figure:.2f}x", "met" if figure >= goal else "missed"]


def at_most(measure: str, goal: float, figure: float) -> list[str]:
    return [measure, f"at most {goal:g}", f"{figure:.2f}", "met" if figure <= goal else "missed"]


def scan_goals(scans: dict[Case, Row]) -> list[list[str]]:
    cold, fresh = size_case("100,000", 1000, "cold"), size_case("1,000", 1000, "fresh")
    goals = [at_least(f"{case.name}, against {other}", goal, speed(scans[case], other))
             for case, other, goal in [(cold, "baseline", 10), (fresh, "baseline", 2.5),
                                       (fresh, "libunwind", 200)]]
    others = {case: speed_with_allowance(case, row) for case, row in scans.items()
              if "baseline" in row and case not in (cold, fresh)}
    met = [figure for figure in others.values() if figure >= 1]
    goals.append(at_least(f"The worst of {len(met)} other cases, against baseline", 1, min(met)))
    goals += [at_least(f"{case.name}, against baseline", 1, figure)
              for case, figure in others.items() if figure < 1]
    goals += [at_least(f"{title}, at worst, against libgcc", 5,
                       min(speed(row, "libgcc") for case, row in scans.items()
                           if case.title == title))
              for title in ("Register roots", "Dynamic frames", "C frames")]
    measure = "AVX2 time over AVX-512's, at worst"
    if "AVX-512" in scans[cold]:
        return [*goals, at_most(measure, 1.3, max(speed(row, "AVX2") for row in scans.values()))]
    return [*goals, [measure, "at most 1.3", "", "needs a CPU with AVX-512"]]


def registration_goals(results: dict[str, dict[str, Row]]) -> list[list[str]]:
    times = {size: rows["registration"] for size, rows in results.items()}
    ours = {size: row["sm_index_sync"].median for size, row in times.items()}
    return [
        at_most("Bytes a safepoint at 100,000", 16, results["100,000"]["memory"]["index"].median),
        *(at_most(f"Registration time over DenseMap's at {size}", 2,
                  ours[size] / times[size]["DenseMap"].median) for size in list(SIZES)[1:]),
        ["Registration time a safepoint, 1,000,000 over 100,000", "linear",
         f"{ours['1,000,000'] / ours['100,000']:.2f}", ""]]


def main() -> None:
    scans = run_scans(BY_SIZE + BY_KIND)
    print_scans("By size", BY_SIZE, scans)
    print_scans("By kind, with 1,000 safepoints", BY_KIND, scans)

    results = {size: run("bench/registration", f"bench/{library}.so")
               for size, library in SIZES.items()}
    print_table("Registration: ns a safepoint",
                ["Safepoints", *results["1,000"]["registration"], "Bytes a safepoint"],
                [[size, *map(str, rows["registration"].values()),
                  f"{rows['memory']['index'].median:.1f}"] for size, rows in results.items()])

    whole = run("bench/whole_program")["whole program"]
    print_table("A whole program: ms", list(whole), [list(map(str, whole.values()))])
    print_table("Goals", ["Measure", "Goal", "Figure", ""],
                scan_goals(scans) + registration_goals(results))

    Path("bench/scan.svg").write_text(chart.draw("ns a frame, 1,000 frames deep", {
        f"{size} safepoints, {state}": {
            "sm_scan": row[default_kernel(row)].median,
            **{other: row[other].median for other in ("baseline", "libgcc", "libunwind")}}
        for size in SIZES for state in STATES for row in [scans[size_case(size, 1000, state)]]}))


if __name__ == "__main__":
    main()
