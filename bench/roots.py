"""Times smdump --pid on a stack of 100,000 frames. Run it in the build folder."""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from dump import ROUNDS, measure


def main() -> None:
    waiting = ["bench/waiting", "bench/plain-100.so"]
    with (subprocess.Popen(waiting, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child,
          tempfile.TemporaryDirectory() as folder):
        assert child.stdout
        frames, roots = map(int, child.stdout.readline().split())
        print(f"\nListing {frames} frames of a live process, with their lines: median ms, peak MB")
        output = Path(folder, "listing")
        for name, option, mark in [("text", "", b" base "), ("JSON", "--json", b'"base"')]:
            command = [".libs/smdump", "--pid", str(child.pid), *option.split()]
            samples = [measure(command, output) for _ in range(ROUNDS)]
            listing = output.read_bytes()
            if listing.count(mark) != roots or listing.count(b"frames.lang") != frames:
                sys.exit("smdump and the scan found different roots")
            median = statistics.median(ms for ms, _ in samples)
            print(f"{name:<18} {median:8.1f} {max(megabytes for _, megabytes in samples):8.1f}")


if __name__ == "__main__":
    main()
