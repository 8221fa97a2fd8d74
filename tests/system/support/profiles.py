"""Makes profiles of tests/programs/profiled, and reads and writes such files by hand."""

import struct
import zlib

from toolchain import run
from views import SMDUMP, view

SCANS = 400


def profile(shop, program, *steps, **options):
    made = shop.new_path(".profile")
    shop.run(program, *steps, env={"STACKMAP_PROFILE": str(made)}, **options)
    return made


def report(profiles, *arguments):
    return view(*(f"--coverage={path}" for path in profiles), *arguments)


def frames_by_line(profiles, binary):
    return {site["line"]: int(site["frames"]) for site in report(profiles, binary)["safepoints"]}


def expected_counts(*depths):
    return {11: SCANS * sum(depths), 12: SCANS * len(depths), 13: 0, 0: 0}


def fnv_1a(data):
    state = 0xcbf29ce484222325
    for byte in data:
        state = (state ^ byte) * 0x100000001b3 % 2**64
    return state


def sections(data):
    """(type, flags, plain bytes) of each, as docs/coverage.md lays them out."""
    magic, version, count, checksum = struct.unpack_from("<8sIIQ", data)
    assert (magic, version, checksum) == (b"SMPROF\r\n", 1, fnv_1a(data[:16] + data[24:]))
    entries = [struct.unpack_from("<IIQQQ", data, 24 + 32 * i) for i in range(count)]
    return [(kind, flags, (zlib.decompress if flags else bytes)(data[offset:offset + size]))
            for kind, flags, offset, size, _ in entries]


def write_profile(parts, version=1, claimed=None):
    head, table, body = struct.pack("<8sII", b"SMPROF\r\n", version, len(parts)), b"", b""
    for kind, flags, plain in parts:
        stored = zlib.compress(plain) if flags else plain
        table += struct.pack("<IIQQQ", kind, flags, 24 + 32 * len(parts) + len(body), len(stored),
                             claimed or len(plain))
        body += stored
    return head + struct.pack("<Q", fnv_1a(head + table + body)) + table + body


def merge(shop, content):
    given, merged = shop.folder / "given", shop.folder / "merged"
    given.write_bytes(content)
    return run(SMDUMP, "--merge-to", merged, given, check=False), merged
