"""What precise roots cost whole programs. docs/performance.md has the method.

Run it in the build folder. It fails if any build gives a wrong checksum.
"""

import argparse
import re
import resource
import statistics
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SOURCES = {path.stem: path for path in sorted((ROOT / "bench/programs").glob("[a-z]*.c*"))}
RUNTIME = SOURCES.pop("runtime")
# LLVM's own rewrite makes no roots of allocas, and no handler can read its exception.
BEYOND_LLVM = ["exceptions", "records"]
Table = dict[str, dict[str, float]]


@dataclass(frozen=True)
class Build:
    name: str
    roots: str  # "none", "llvm", "pass" or "shadow"
    macro: str = "PLAIN"


BASELINE = Build("no roots", "none")
BOEHM = Build("Boehm", "none", "BOEHM")
RIVALS = [Build(name + suffix, roots, macro)
          for suffix, macro in [("", "PLAIN"), (", polls", "POLLS")]
          for name, roots in [("the pass", "pass"), ("LLVM's rewrite", "llvm"),
                              ("shadow stack", "shadow")]]


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE).stdout


def cpu_seconds(work: Callable[[], object]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    work()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def programs_of(build: Build) -> list[str]:
    return [name for name in SOURCES if build.roots != "llvm" or name not in BEYOND_LLVM]


class Workshop:
    def __init__(self, folder: Path, llvm: Path, plugin: Path, links: int) -> None:
        self.folder, self.llvm, self.plugin, self.links = folder, llvm, plugin, links
        (folder / "empty.c").write_text("#include <stackmap/managed.h>\n")

    def path(self, build: Build, name: str) -> Path:
        return self.folder / f"{build.roots}-{build.macro}-{name}"

    def write_ir(self, build: Build, name: str) -> None:
        """Every build starts from the same IR, before any optimiser."""
        text = run(self.llvm / "clang", "-O2", "-Xclang", "-disable-llvm-passes", "-S",
                   "-emit-llvm", f"-D{build.macro}", f"-I{ROOT}/include", "-o", "-",
                   SOURCES.get(name, self.folder / "empty.c"))
        if build.roots in ("none", "llvm"):
            text = re.sub(r"(?m)^module asm .*", "", text)
        if build.roots == "llvm":
            text = re.sub(r"(?m)^(define (?!.*safepoint_poll).*) \{$",
                          r'\1 gc "statepoint-example" {', text)
            text = re.sub(r'(?m)^(target datalayout.*)"$', r'\1-ni:1"', text)
        self.path(build, name + ".ll").write_text(text)

    def compile(self, build: Build, name: str) -> None:
        source, made = self.path(build, name + ".ll"), self.path(build, name + ".o")
        if build.roots == "llvm":
            polls = "function(place-safepoints)," if build.macro == "POLLS" else ""
            run(self.llvm / "opt", f"-passes=default<O2>,{polls}rewrite-statepoints-for-gc", source,
                "-o", made.with_suffix(".bc"))
            run(self.llvm / "llc", "-O2", "-function-sections", "-relocation-model=pic",
                "-filetype=obj", made.with_suffix(".bc"), "-o", made)
            return
        plugins = [self.plugin] * (build.roots != "none")
        plugins += [Path("bench/shadow_stack.so").resolve()] * (build.roots == "shadow")
        run(self.llvm / "clang", "-O2", "-ffunction-sections", "-c", source, "-o", made,
            *(f"-fpass-plugin={plugin}" for plugin in plugins))

    def link(self, build: Build) -> None:
        """A program that a build cannot have is the baseline's, and is never run."""
        own = [self.path(build, name + ".o") for name in programs_of(build)]
        others = [self.path(BASELINE, name + ".o") for name in SOURCES
                  if name not in programs_of(build)]
        if build.roots == "llvm":
            run("./smprep", *own)
        runtime = self.path(build, "runtime.o")
        run(self.llvm / "clang", "-O2", f"-I{ROOT}/include", "-c", RUNTIME, "-o", runtime,
            "-DSHADOW_STACK" if build.roots == "shadow" else f"-D{build.macro}")
        for link in range(self.links):
            run(self.llvm / "clang++", "-fuse-ld=lld", *own, *others, runtime,
                ".libs/libstackmap.a", f"-Wl,--shuffle-sections=*text*={link + 1}",
                "-o", self.path(build, str(link)), *(["-lgc"] if build == BOEHM else []))

    def run(self, build: Build, name: str, mode: str, link: int, checksum: str | None) -> list[str]:
        passes = "4" if mode in ("time", "collect") else "1"
        said = run(self.path(build, str(link)), name, mode, passes).split()
        if checksum not in (None, said[0]):
            raise SystemExit(f"{name}, built with {build.name}, gives a wrong checksum")
        return said

    def code_bytes(self, build: Build, name: str) -> float:
        symbols = run("nm", "-S", "-t", "d", self.path(build, name + ".o"))
        return sum(map(int, re.findall(r"(?m)^\d+ (\d+) [tTW] ", symbols)))

    def file_bytes(self, build: Build, is_indexed: bool) -> float:
        """Of the programs that every build has, stripped, in a library of their own."""
        made = self.path(build, "whole.so")
        objects = [self.path(build, name + ".copy.o")
                   for name in SOURCES if name not in BEYOND_LLVM]
        for copy in objects:
            copy.write_bytes(copy.with_suffix("").with_suffix(".o").read_bytes())
        is_indexed &= build.roots in ("pass", "llvm")
        if is_indexed:
            run("./smprep", "--compact", *objects)
        run(self.llvm / "clang", "-fuse-ld=lld", "-shared", "-nostdlib", "-Wl,-Bsymbolic", *objects,
            self.folder / "data.o", "-o", made)
        if is_indexed:
            run("./smprep", "--index", made)
        run("strip", made)
        return made.stat().st_size


def time_compiling(shop: Workshop, builds: list[Build], trials: int) -> Table:
    """Each at its best, less what the tools take for an empty file."""
    samples = defaultdict(list)
    for _ in range(trials):
        for name in ["empty", *SOURCES]:
            for build in builds:
                if name == "empty" or name in programs_of(build):
                    samples[build, name].append(cpu_seconds(lambda: shop.compile(build, name)))
    return {build.name: {name: 1000 * (min(samples[build, name]) - min(samples[build, "empty"]))
                         for name in programs_of(build)} for build in builds}


def time_running(shop: Workshop, builds: list[Build], mode: str, trials: int) -> Table:
    """The median over the links, each at its best. The builds take turns."""
    samples = defaultdict(list)
    for name in SOURCES:
        checksum = shop.run(BASELINE, name, "time", 0, None)[0]
        for link in [*range(shop.links)] * trials:
            for build in builds:
                if name in programs_of(build):
                    took = shop.run(build, name, mode, link, checksum)[1]
                    samples[build, name, link].append(float(took))
    return {build.name: {name: statistics.median(min(samples[build, name, link])
                                                 for link in range(shop.links))
                         for name in programs_of(build)} for build in builds}


def show(title: str, table: Table) -> None:
    """The first row is in the title's unit, and the others are ratios to it."""
    print(f"\n{title:<24}", *(f"{name[:8]:>8}" for name in [*SOURCES, "mean", "worst"]))
    (first, baseline), *others = table.items()
    print(f"{first:<24}", *(f"{figure:8.0f}" for figure in baseline.values()))
    for build, figures in others:
        ratios = {name: max(figure, 1) / max(baseline[name], 1) for name, figure in figures.items()}
        print(f"{build:<24}", *(f"{ratios[name]:8.3f}" if name in ratios else f"{'-':>8}"
                                for name in SOURCES),
              f"{statistics.geometric_mean(ratios.values()):8.3f} {max(ratios.values()):8.3f}")


def measure(shop: Workshop, trials: int) -> None:
    builds = [BASELINE, *RIVALS]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda job: shop.write_ir(*job),
                      [(build, name) for build in [*builds, BOEHM]
                       for name in ["empty", *SOURCES]]))
        list(pool.map(lambda name: shop.compile(BOEHM, name), SOURCES))
        compiling = time_compiling(shop, builds, 2 * trials - 1)
        list(pool.map(shop.link, [*builds, BOEHM]))
    for build in RIVALS:
        for name in programs_of(build):
            shop.run(build, name, "stress", 0, shop.run(BASELINE, name, "small", 0, None)[0])

    show("Time, us", time_running(shop, builds, "time", trials))
    show("Code, bytes", {build.name: {name: shop.code_bytes(build, name)
                                      for name in programs_of(build)} for build in builds})
    show("Compile time, ms", compiling)
    show("With collections, us", time_running(shop, [*RIVALS[:3], BOEHM], "collect", trials))

    (shop.folder / "data.c").write_text("long heap_next, heap_limit, shadow_top; int stop_wanted;")
    run("cc", "-c", shop.folder / "data.c", "-o", shop.folder / "data.o")
    print(f"\n{'File, bytes':<24} {'as linked':>10} {'prebuilt':>10}")
    for build in builds:
        print(f"{build.name:<24}", *(f"{shop.file_bytes(build, way):10}" for way in (False, True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("llvm", type=Path, help="the folder of LLVM's programs")
    parser.add_argument("plugin", type=Path)
    parser.add_argument("--links", type=int, default=7)
    parser.add_argument("--trials", type=int, default=3)
    given = parser.parse_args()
    cpu = re.findall(r"(?m)^(?:model name|cpu family|model)\s*: (.*)",
                     Path("/proc/cpuinfo").read_text())
    print("Whole programs, on {2} (family {0}, model {1})".format(*cpu))
    with tempfile.TemporaryDirectory() as name:
        measure(Workshop(Path(name), given.llvm, given.plugin.resolve(), given.links), given.trials)


if __name__ == "__main__":
    main()
