"""Runs the scan and registration benchmarks, and prints their tables as Markdown.

Run it in the build folder, where it also draws bench/scan.svg.
"""

import subprocess
from pathlib import Path
from typing import NamedTuple

import chart

WALKERS = ["default", "portable", "AVX2", "stepper", "profiling", "singly", "skimming",
           "describing", "baseline", "prefetching", "libgcc", "libunwind", "floor"]
SIZES = {"1,000": "plain-1", "100,000": "plain-100", "1,000,000": "plain-1000"}
REGISTERED = {"A real compiler": "trace-plain", "Varied code": "varied-plain-1",
              "Varied code, ten deopt values": "varied-deopt-1",
              **{f"{size} uniform safepoints": library for size, library in SIZES.items()}}
STATES = ["cold", "fresh", "rescan"]
REPLAYS = {"Real stacks, cold": ("trace-plain", "cold"),
           "With derived pointers, cold": ("trace-derived", "cold"),
           "Real stacks, warm": ("trace-plain", "warm"),
           "10,000 fibers, after 8 MB": ("trace-plain", "fibers"),
           "10,000 fibers, after 64 MB": ("trace-plain", "evicted-fibers")}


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
    ("Varied code", "varied-plain-1", "random", 1000),
    ("Recursion", "plain-1", "recursion", 1000),
    ("Mutual recursion", "plain-1", "mutual", 1000),
    ("Large frames", "large-1", "random", 1000),
    ("Up to 24 roots", "wide-1", "random", 1000),
    ("Frame pointers", "fp-1", "random", 1000),
    ("1,000 fibers", "plain-1", "fibers", 8000),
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


def run_scans(cases: list[Case]) -> dict[str, Row]:
    scans = {}
    for library in dict.fromkeys(case.library for case in cases):
        here = [case for case in cases if case.library == library]
        rows = run("bench/scan", f"bench/{library}.so", *(case.argument for case in here))
        scans.update({case.name: rows[case.argument] for case in here})
    return scans


def time_over(row: Row, subject: str, other: str) -> float:
    return row[subject].median / row[other].median


def speed(row: Row) -> float:
    return time_over(row, "baseline", "default")


def print_table(title: str, heading: list[str], rows: list[list[str]]) -> None:
    rows = [heading, ["---"] * len(heading), *rows]
    widths = [max(map(len, column)) for column in zip(*rows)]
    print(f"\n### {title}\n")
    for row in rows:
        print("|", " | ".join(cell.ljust(width) for cell, width in zip(row, widths)), "|")


def print_scans(title: str, scans: dict[str, Row]) -> None:
    walkers = [walker for walker in WALKERS if any(walker in row for row in scans.values())]
    print_table(f"{title}: ns a frame", ["", "Speed", *walkers], [
        [name, f"{speed(row):.2f}x" if "baseline" in row else "",
         *(str(row.get(walker, "")) for walker in walkers)] for name, row in scans.items()])


def at_least(measure: str, goal: float, figure: float) -> list[str]:
    return [measure, f"{goal:g}x", f"{figure:.2f}x", "met" if figure >= goal else "missed"]


def at_most(measure: str, goal: float, figure: float) -> list[str]:
    return [measure, f"at most {goal:g}", f"{figure:.2f}", "met" if figure <= goal else "missed"]


def scan_goals(replays: dict[str, Row], by_size: dict[str, Row],
               by_kind: dict[str, Row]) -> list[list[str]]:
    small, large = size_case("1,000", 1000, "fresh").name, size_case("100,000", 1000, "cold").name
    return [
        *(at_least(name, goal, speed(replays[name]))
          for name, goal in zip(REPLAYS, [2, 1.8, 1, 1.2, 2])),
        at_least(small, 1.5, speed(by_size[small])),
        at_least(large, 4, speed(by_size[large])),
        *(at_most(f"{kind}, time over a plain frame's", 2,
                  by_kind[f"{kind}, fresh"]["default"].median / by_size[small]["default"].median)
          for kind in ("Register roots", "Derived roots")),
        *(at_most(f"{name}: a skimming cursor's time over a scan's", 3,
                  time_over(row, "skimming", "default"))
          for name, row in replays.items() if "skimming" in row),
        at_most("Profiling real stacks, time over a scan's", 2,
                max(time_over(row, "profiling", "default") for row in replays.values()))]


def compare_minor_scans() -> list[list[str]]:
    """Prints the table, and returns the goals."""
    rows = run("bench/minor", "bench/trace-lasting.so")
    titles = {"cold": "Real stacks with their returns, cold, a frame",
              "warm": "Real stacks with their returns, warm, a frame",
              "deep": "100,000 frames, of which 50 are new",
              "fibers": "100,000 fibers, of which 100 ran"}
    speeds = {name: time_over(row, "whole", "minor") for name, row in rows.items()}
    scans = ["minor", "whole", "new frames alone"]
    print_table("Scans that stop at marks: ns", ["", "Speed", *scans], [
        [title, f"{speeds[name]:,.2f}x", *(str(rows[name].get(scan, "")) for scan in scans)]
        for name, title in titles.items()])
    return [at_most(f"{titles['deep']}: time over those alone", 3,
                    time_over(rows["deep"], "minor", "new frames alone")),
            *(at_least(titles[name], goal, speeds[name])
              for name, goal in [("fibers", 50), ("cold", 1), ("warm", 1)])]


def main() -> None:
    replays = {name: run("bench/replay", f"bench/{library}.so", case)[case]
               for name, (library, case) in REPLAYS.items()}
    print_scans("A real compiler's stacks", replays)
    minor_goals = compare_minor_scans()
    by_size, by_kind = run_scans(BY_SIZE), run_scans(BY_KIND)
    print_scans("Random stacks, by size", by_size)
    print_scans("Random stacks, by kind", by_kind)

    results = {name: run("bench/registration", f"bench/{library}.so")
               for name, library in REGISTERED.items()}
    times = {name: rows["registration"] for name, rows in results.items()}
    sizes = {name: rows["memory"]["index"].median for name, rows in results.items()}
    print_table("Registration: ns a safepoint",
                ["", *times["Varied code"], "Time over DenseMap's", "Bytes a safepoint"],
                [[name, *map(str, row.values()),
                  f"{time_over(row, 'sm_index_sync', 'DenseMap'):.2f}", f"{sizes[name]:.1f}"]
                 for name, row in times.items()])

    print_table("Goals", ["Measure", "Goal", "Figure", ""], [
        *scan_goals(replays, by_size, by_kind), *minor_goals,
        *(at_most(f"{name}: bytes a safepoint", goal, sizes[name])
          for name, goal in zip(REGISTERED, [14, 20, 32])),
        at_most("Varied code: registration time over DenseMap's", 2.5,
                time_over(times["Varied code"], "sm_index_sync", "DenseMap"))])

    Path("bench/scan.svg").write_text(chart.draw("ns a frame", {
        name: {"libstackmap": row["default"].median, "frame table": row["baseline"].median,
               "floor": row["floor"].median} for name, row in replays.items()}))


if __name__ == "__main__":
    main()
