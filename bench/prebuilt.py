"""prebuilt.py LLVM_BINDIR TRACE OBJECT...: what a prebuilt index costs to ship, start and make.

The objects make a program of startup.c. Run it in the build folder.
"""

import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import generate_trace
import generate_varied
from generate_frames import SITES
from report import at_most, print_table, run, time_over

WAYS = ["no map", "plain", "prebuilt"]
MANY_OBJECTS = 200
SAFEPOINTS_A_COPY = 1000
STARTS, INDEXINGS = 41, 5


class Builder:
    def __init__(self, llvm: Path, folder: Path) -> None:
        self.llvm, self.folder = llvm, folder

    def compile(self, name: str, text: str) -> Path:
        source = self.folder / name
        source.write_text(text)
        made = source.with_suffix(".o")
        if source.suffix == ".s":
            subprocess.check_call(["cc", "-c", source, "-o", made])
            return made
        bitcode = subprocess.check_output([
            self.llvm / "opt", "-passes=rewrite-statepoints-for-gc",
            "-spp-rematerialization-threshold=0", source, "-o", "-"])
        subprocess.run([self.llvm / "llc", "-O2", "-relocation-model=pic", "-filetype=obj",
                        "-enable-tail-merge=false", "-o", made], input=bitcode, check=True)
        return made

    def compile_all(self, suffix: str, texts: list[str]) -> list[Path]:
        with ThreadPoolExecutor() as pool:
            return list(pool.map(self.compile, (f"{i}{suffix}" for i in range(len(texts))), texts))

    def prepare(self, made: Path, way: str) -> Path:
        prepared = self.folder / f"{made.stem}-{WAYS.index(way)}.o"
        if way == "no map":
            subprocess.check_call([self.llvm / "llvm-objcopy", "--allow-broken-links",
                                   "--remove-section=.llvm_stackmaps", made, prepared])
        else:
            subprocess.check_call(["./smprep", *["--compact"] * (way == "prebuilt"), made,
                                   "-o", prepared])
        return prepared

    def link(self, name: str, *inputs: str | Path) -> Path:
        subprocess.check_call(["cc", *inputs, "-o", self.folder / name])
        return self.folder / name


def ship(linked: Path, way: str) -> Path:
    if way == "prebuilt":
        subprocess.check_call(["./smprep", "--index", "--statepoints-by-shape", linked])
    subprocess.check_call(["strip", linked])
    return linked


def parts(count: int, part_count: int) -> list[range]:
    return [range(count * i // part_count, count * (i + 1) // part_count)
            for i in range(part_count)]


def bytes_a_safepoint(builder: Builder, objects: list[Path], safepoints: int) -> list[float]:
    """With a plain map and with an index, over a file with neither."""
    sizes = [ship(builder.link("sized.so", "-shared", *(builder.prepare(made, way)
                                                        for made in objects)), way).stat().st_size
             for way in WAYS]
    return [(size - sizes[0]) / safepoints for size in sizes[1:]]


def report_sizes(builder: Builder, trace: str) -> list[list[str]]:
    sites, _ = generate_trace.read_trace(trace)
    rng = random.Random(1)
    functions = [generate_varied.Function(rng, number, False).text()
                 for number in range(generate_varied.FUNCTIONS)]
    sizes = {}
    for count in 1, MANY_OBJECTS:
        objects = builder.compile_all(".s", [
            "\n".join([*generate_trace.code_and_map(sites[part.start:part.stop], None), ""])
            for part in parts(len(sites), count)])
        sizes[f"A real compiler, objects: {count}", 12] = bytes_a_safepoint(builder, objects,
                                                                            len(sites))
        objects = builder.compile_all(".ll", [
            "\n".join([generate_varied.NOTHING, *functions[part.start:part.stop]])
            for part in parts(len(functions), count)])
        sizes[f"Varied code, objects: {count}", 18] = bytes_a_safepoint(
            builder, objects, len(functions) * SITES)
    print_table("A stripped file: bytes a safepoint, over one with no map", ["", *WAYS[1:]],
                [[name, *(f"{size:.1f}" for size in row)] for (name, _), row in sizes.items()])
    return [at_most(f"{name}: bytes a safepoint", goal, row[1])
            for (name, goal), row in sizes.items()]


def time_starts(programs: list[Path], safepoints: int) -> list[list[float]]:
    """The median microseconds and private KB of each. They take turns."""
    samples: list[list[list[float]]] = [[] for _ in programs]
    for start in range(STARTS):
        for way, program, runs in zip(WAYS, programs, samples):
            if way != "plain" or start < INDEXINGS:
                runs.append([*map(float, subprocess.check_output(program).split())])
                if runs[-1][2] != safepoints * (way != "no map"):
                    sys.exit(f"{program} has the wrong number of safepoints")
    return [[statistics.median(column) for column in zip(*runs)][:2] for runs in samples]


def time_indexing(linked: Path) -> float:
    """In microseconds, with reading and writing the file."""
    copy, samples = linked.with_name("copy"), []
    for _ in range(INDEXINGS):
        shutil.copy(linked, copy)
        start = time.perf_counter()
        subprocess.check_call(["./smprep", "--index", copy])
        samples.append((time.perf_counter() - start) * 1e6)
    return statistics.median(samples)


def report_starts(builder: Builder, main: list[str]) -> list[list[str]]:
    one = builder.folder / "one.o"
    subprocess.check_call(["strip", "--strip-debug", "bench/plain.frames.o", "-o", one])
    rows, goals = [], []
    for place, copies in ("a program", 500), ("a program", 2000), ("a shared object", 2000):
        programs = []
        for number, way in enumerate(WAYS):
            objects = [builder.prepare(one, way)] * copies
            is_shared = place != "a program"
            linked = builder.link(f"{number}.linked", *objects, *["-shared"] * is_shared,
                                  *main * (not is_shared))
            indexing = time_indexing(linked) if way == "prebuilt" else 0
            ship(linked, way)
            programs.append(builder.link(f"{number}.host", "-Wl,--no-as-needed", linked, *main)
                            if is_shared else linked)
        safepoints = copies * SAFEPOINTS_A_COPY
        bare, plain, prebuilt = time_starts(programs, safepoints)
        name = f"{safepoints:,} safepoints in {place}"
        rows.append([name, *(f"{cost:,.0f}" for costs in zip(bare, plain, prebuilt)
                             for cost in costs), f"{indexing:,.0f}"])
        goals += [at_most(f"{name}: start, ms", 10, prebuilt[0] / 1000),
                  at_most(f"{name}: more private KB", 100, prebuilt[1] - bare[1]),
                  at_most(f"{name}: --index, over a plain sync", 2, indexing / plain[0])]
    print_table("Create and sync", ["", *(f"{way}, {unit}" for unit in ("µs", "KB")
                                          for way in WAYS),
                                    "--index, µs"], rows)
    return goals


def report_scans() -> None:
    rows = run("bench/replay", "bench/trace-plain.so", "bench/trace-prebuilt.so")
    print_table("Real stacks: ns a frame", ["", "plain", "prebuilt", "Time over plain"], [
        [name, *map(str, row.values()), f"{time_over(row, 'prebuilt', 'plain'):.2f}"]
        for name, row in rows.items()])


def main(llvm: str, trace: str, *program: str) -> None:
    print("\n## A prebuilt index")
    with tempfile.TemporaryDirectory(dir="bench") as folder:
        builder = Builder(Path(llvm), Path(folder).resolve())
        goals = [*report_sizes(builder, trace), *report_starts(builder, [*program])]
    report_scans()
    print_table("Goals", ["Measure", "Goal", "Figure", ""], goals)


if __name__ == "__main__":
    main(*sys.argv[1:])
