"""dump.py LLVM_BINDIR OBJECT: times smdump and llvm-readobj on one blob of 100,000 records.

Run it in the build folder. llvm-readobj reads only a file's first blob, so the object's own is
repeated inside one.
"""

import os
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COPIES = 100
ROUNDS = 7
HEADER = struct.Struct("<4I")
FUNCTION_SIZE = 24


def enlarge(llvm: Path, small: Path, large: Path) -> int:
    section = large.with_suffix(".section")
    objcopy = llvm / "llvm-objcopy"
    subprocess.run([objcopy, f"--dump-section=.llvm_stackmaps={section}", small, large], check=True)
    blob = section.read_bytes()
    version, functions, constants, records = HEADER.unpack_from(blob)
    if constants:
        sys.exit("the object must have no constant pool")
    records_at = HEADER.size + functions * FUNCTION_SIZE
    section.write_bytes(HEADER.pack(version, functions * COPIES, 0, records * COPIES)
                        + blob[HEADER.size:records_at] * COPIES + blob[records_at:] * COPIES)
    subprocess.run([objcopy, f"--update-section=.llvm_stackmaps={section}", large], check=True)
    return int(records * COPIES)


def measure(command: list[str], output: Path) -> tuple[float, float]:
    """Milliseconds, and peak megabytes."""
    with output.open("wb") as sink:
        start = time.perf_counter()
        done = subprocess.run(["time", "--format=%M", *command], check=True, stdout=sink,
                              stderr=subprocess.PIPE,
                              env={**os.environ, "LD_LIBRARY_PATH": ".libs"})
    return (time.perf_counter() - start) * 1000, int(done.stderr) / 1024


def main() -> None:
    llvm = Path(sys.argv[1])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        large = folder / "large.o"
        records = enlarge(llvm, Path(sys.argv[2]), large)
        programs = [llvm / "llvm-readobj", Path(".libs/smdump")]
        rounds = [[measure([str(program), "--stackmap", str(large)], folder / program.name)
                   for program in programs] for _ in range(ROUNDS)]
        if len({(folder / program.name).read_bytes() for program in programs}) != 1:
            sys.exit("the two dumps differ")

    print(f"\nDumping {records} records to a file: median ms, speed, and peak MB")
    times = [statistics.median(ms for ms, _ in samples) for samples in zip(*rounds)]
    for program, ms, samples in zip(programs, times, zip(*rounds)):
        peak = max(megabytes for _, megabytes in samples)
        print(f"{program.name:<18} {ms:8.1f} {times[0] / ms:7.2f}x {peak:8.1f}")


if __name__ == "__main__":
    main()
