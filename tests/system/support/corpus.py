"""corpus.py FOLDER: real files for each fuzz target to start from, in a folder each."""

import shutil
import struct
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from debuggee import build, dump_core, segments, started
from prebuilt import shipped_sites, sites_library
from toolchain import EACH_TARGET, ROOT, Config, Workshop, run, source, tool
from views import (ARM_MAC, MAC, MINGW, WINDOWS, archive, compile_cxx, compile_ir, fat, link_image,
                   section_of, three_functions, view)


def linked_program(shop):
    """The addresses in its sections are not zero."""
    made = shop.compile(source("frames/dynamic.ll"))
    return link_image(shop, "linux", made, "-Bsymbolic", "--apply-dynamic-relocs", "--eh-frame-hdr",
                      "-z", "max-page-size=16")


def compile_for(shop, triple, *flags):
    target = replace(shop.target, name="-".join([triple, *flags]), triple=triple)
    return shop.for_config(Config(target)).compile(source("frames/dynamic.ll"), *flags,
                                                   prepare=False)


def through_the_pass(shop):
    """It has runs, a chain, listed globals and both notes."""
    text = source("pass/variable_allocas.ll") + "@root = global [3 x { i64, %gc }] zeroinitializer"
    return shop.for_config(Config(by_pass=True)).compile(text)


def linked_mach_o(shop, triple):
    """It has statepoints, so a check reads its compact unwind data."""
    return link_image(shop, triple, compile_for(shop, triple), "-undefined", "dynamic_lookup")


def linked_from_the_pass(shop):
    return link_image(shop, "linux", through_the_pass(shop), "-Bsymbolic", "--eh-frame-hdr", "-z",
                      "max-page-size=16")


def objects(shop):
    small = {triple: compile_ir(shop, three_functions(), triple, *flags) for triple, *flags in [
        ("powerpc64-linux",), ("x86_64-linux-gnux32",), ("riscv64-linux", "-mattr=+relax"),
        (WINDOWS,), (MAC,), (ARM_MAC,)]}
    compressed = compile_cxx(shop, "aarch64-linux")
    run(tool("llvm-objcopy-19"), "--compress-debug-sections=zlib", compressed)
    return [*small.values(), compressed, shop.compile(source("frames/derived.ll")),
            linked_program(shop), fat(shop, small[MAC], small[ARM_MAC]),
            archive(shop, "gnu", small[WINDOWS]), archive(shop, "darwin", small[MAC]),
            link_image(shop, MINGW, compile_cxx(shop, MINGW, debug="-g0"), "/debug:symtab",
                       "/build-id", "/lldmingw", "/export:entry"),
            link_image(shop, ARM_MAC, small[ARM_MAC], "-fixup_chains", "-undefined",
                       "dynamic_lookup"),
            linked_mach_o(shop, MAC), linked_mach_o(shop, ARM_MAC), linked_from_the_pass(shop),
            link_image(shop, MINGW, compile_for(shop, MINGW), "/force:unresolved"),
            link_image(shop, "linux", compile_for(shop, "riscv64-linux", "-mattr=+c,+relax"),
                       "-Bsymbolic", "--eh-frame-hdr", "-z", "max-page-size=16")]


def smprep_inputs(shop):
    made = shop.compile(source("frames/derived.ll"), "-function-sections", prepare=False)
    return [made, archive(shop, "gnu", made), compile_for(shop, MINGW, "-function-sections"),
            through_the_pass(shop),
            sites_library(shop, "--statepoints-by-shape", padded=False)]


def maps(shop):
    old = shop.new_path(".o")
    shutil.copy(ROOT / "tests/data/records-v1.elf", old)
    return [section_of(linked_program(shop)), section_of(old), section_of(through_the_pass(shop))]


def unwind_data(shop):
    return [section_of(path, ".eh_frame") for path in (linked_program(shop), shop.link_alone(
        "-shared", shop.compile_c("bridges.c")))]


def cores(shop):
    """A real one, cut down to its notes, its vDSO and the top of each stack."""
    with started(shop, build(shop), "signal") as running:
        path = dump_core(shop, running)
    data = path.read_bytes()
    tops = [int(thread["frames"][0]["sp"], 16) for thread in view("--core", path)["threads"]]
    vdso = data.index(b"linux-vdso.so.1\0LINUX")
    kept = []
    for kind, offset, address, size in segments(data):
        top = next((top - address for top in tops if address <= top < address + size), None)
        if kind == 4 or offset <= vdso < offset + size:
            kept.append((kind, address, data[offset:offset + size]))
        elif top is not None:
            kept.append((kind, address + top, data[offset + top:offset + top + 1024]))
    small = bytearray(data[:56] + struct.pack("<H", len(kept)) + data[58:64])
    offset = len(small) + 56 * len(kept)
    for kind, address, content in kept:
        small += struct.pack("<I4xQQ8xQQ8x", kind, offset, address, len(content), len(content))
        offset += len(content)
    small += b"".join(content for _, _, content in kept)
    # The threads are moved into the vDSO, which is the only code that the target can find.
    code = kept[1 + [b"LINUX_2.6" in content for _, _, content in kept[1:]].index(True)][1] + 0xa00
    for thread in view("--core", path)["threads"]:
        small = small.replace(struct.pack("<Q", int(thread["frames"][0]["pc"], 16)),
                              struct.pack("<Q", code))
    path.write_bytes(small)
    return [path]


def indexed_files(shop):
    return [shipped_sites(shop.for_config(config), padded=False) for config in EACH_TARGET]


def profiles(_):
    return list((ROOT / "tests/data").glob("*.profile"))


SEEDS = {"core": cores, "objects": objects, "map": maps, "eh_frame": unwind_data,
         "profile": profiles, "index": indexed_files, "rewrite": smprep_inputs}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        workshop = Workshop(Path(scratch), Path(scratch))
        for target, make in SEEDS.items():
            folder = Path(sys.argv[1], target)
            folder.mkdir(parents=True, exist_ok=True)
            for seed in make(workshop):
                shutil.copy(seed, folder)
