"""llvm_pass.py LLVM_BINDIR PLUGIN VARIED.ll: what the pass costs code that needs no repair.

Both sides run opt at -O2 and then llc. One has LLVM's own rewrite, or for tagged integers no
roots at all, and the other the plug-in.
Run it in the build folder.
"""

import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# Varied code keeps its pointers alive by storing them, in a local whose type the pass would refuse.
SINK = """
@sink = external global ptr addrspace(1)
!llvm.module.flags = !{!0}
!0 = !{i32 1, !"stackmap.interior", i32 1}
"""
TAGGED = """
#include <stdlib.h>
long add_and_sum(long *array, long length, long step);
long add_slowly(void) { abort(); }
int main(void)
{
    static long array[1000];
    for (int i = 0; i < 1000; i++)
        array[i] = 1;
    for (long round = 1; round <= 100000; round++)
        if (add_and_sum(array, 1000, 3) != 2000 * round + 1)
            abort();
}
"""


def run(*command: str | Path) -> None:
    subprocess.run(command, check=True)


def compare(name: str, rounds: int, work: Callable[[int], None]) -> None:
    samples: list[list[float]] = [[], []]
    for number in range(2 * rounds):
        side = (number + number // 2) % 2
        start = time.perf_counter()
        work(side)
        samples[side].append((time.perf_counter() - start) * 1000)
    own, passed = (statistics.median(times) for times in samples)
    print(f"{name:<28} {own:8.1f} {passed:8.1f} {passed / own:7.2f}x")


def main() -> None:
    llvm, plugin, varied = map(Path, sys.argv[1:])
    triple = "-mtriple=" + subprocess.check_output(["cc", "-dumpmachine"], text=True).strip()
    pipelines = [["-passes=default<O2>,rewrite-statepoints-for-gc"],
                 [f"-load-pass-plugin={plugin}", "-passes=default<O2>"]]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def compile_ir(side: int, source: Path) -> None:
            run(llvm / "opt", triple, *pipelines[side], source, "-o", folder / "made.bc")
            run(llvm / "llc", "-O2", "-relocation-model=pic", "-filetype=obj", folder / "made.bc",
                "-o", folder / "made.o")

        print("\nThe pass: median ms with LLVM's rewrite and with the plug-in, and their ratio")
        valid = folder / "varied.ll"
        valid.write_text(re.sub(r"(store volatile ptr addrspace\(1\) \S+ ptr) %locals", r"\1 @sink",
                                varied.read_text()) + SINK)
        compare("compile varied code", 5, lambda side: compile_ir(side, valid))

        print("\nThe pass: median ms with no roots and with the plug-in, and their ratio")
        pipelines[0] = ["-passes=default<O2>"]
        (folder / "main.c").write_text(TAGGED)
        for side in range(2):
            text = (ROOT / "bench/tagged.ll").read_text()
            (folder / "loop.ll").write_text(text if side else text.replace(' gc "stackmap"', ""))
            compile_ir(side, folder / "loop.ll")
            run("./smprep", folder / "made.o")
            run("cc", "-O2", folder / "main.c", folder / "made.o", "-o", folder / f"tagged{side}")
        compare("a loop over tagged integers", 21, lambda side: run(folder / f"tagged{side}"))


if __name__ == "__main__":
    main()
