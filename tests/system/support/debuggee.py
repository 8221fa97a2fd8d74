"""Builds and runs tests/programs/debuggee, and reads what its own scans found."""

import re
import resource
import signal
import struct
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from toolchain import BUILD, REGISTER_ROOTS, ROOT, run, source, tool
from views import SMDUMP


@dataclass
class Program:
    path: Path
    library: Path
    arguments: list


@dataclass
class Running:
    process: subprocess.Popen
    scenes: dict = field(default_factory=dict)  # Thread IDs by name.
    dead: dict = field(default_factory=dict)
    roots: dict = field(default_factory=dict)  # By thread ID: (role, address, value).


def build(shop, *flags, plain=False):
    def managed(name, *options):
        return shop.compile(source("debuggee/hold.ll", NAME=name), *options, optimise=False)

    library = shop.link_alone("-shared", managed("in_library", *REGISTER_ROOTS))
    plugin = shop.link_alone("-shared", "-nostdlib", "-Wl,-z,noseparate-code", managed("in_jit"))
    sections = {name: (f"0x{address}", f"0x{size}") for name, address, size in re.findall(
        r"\] (\S+) +PROGBITS +(\w+) \w+ (\w+)", run("readelf", "-SW", plugin).stdout.replace(
            "X86_64_UNWIND", "PROGBITS"))}
    parts = [shop.compile_c("debuggee/debuggee.c", "-g", *["-DPLAIN"] * plain),
             shop.compile_c("debuggee/bare_frame.c", "-fno-omit-frame-pointer",
                            "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"),
             shop.compile_c("bridges.c", "-ffunction-sections"), "-Wl,--gc-sections",
             managed("in_program"), library]
    path = shop.link_alone("-pie", *flags, *parts, *[shop.target.library("a")] * (not plain))
    return Program(path, library, [plugin, sections[".text"][0], *sections[".llvm_stackmaps"],
                                   *sections[".eh_frame"]])


def allow_cores():
    resource.setrlimit(resource.RLIMIT_CORE, (resource.getrlimit(resource.RLIMIT_CORE)[1],) * 2)


@contextmanager
def started(shop, program, *scenes):
    process = subprocess.Popen([*shop.target.emulator, program.path, *program.arguments, *scenes],
                               stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=shop.folder,
                               preexec_fn=allow_cores, bufsize=0)
    try:
        running = Running(process)
        while (words := process.stdout.readline().decode().split()) != ["ready"]:
            assert words and words[0] in ("scene", "base", "derived", "object"), words
            if words[0] == "scene":
                running.scenes[words[2]], running.dead[words[2]] = int(words[1]), words[3]
            else:
                running.roots.setdefault(int(words[1]), []).append((words[0], *words[2:]))
        yield running
    finally:
        process.kill()
        process.wait()


def require_ptrace(running):
    done = run(SMDUMP, "--pid", running.process.pid, check=False)
    if "no permission to trace" in done.stderr or "cannot trace it" in done.stderr:
        pytest.skip(f"ptrace is forbidden here: {done.stderr}")


def dump_core(shop, running):
    """By the kernel, or by qemu."""
    pattern = Path("/proc/sys/kernel/core_pattern").read_text()
    if not resource.getrlimit(resource.RLIMIT_CORE)[1] or (
            not shop.target.emulator and re.search("[|/]", pattern)):
        pytest.skip("cores are off here, or are not written to the working folder")
    before = set(shop.folder.iterdir())
    running.process.send_signal(signal.SIGABRT)
    running.process.wait(timeout=60)
    return max(set(shop.folder.iterdir()) - before, key=lambda path: "qemu_" in path.name)


def in_gdb(shop, *arguments, check_python=True):
    script = shop.folder / "gc_roots.py"
    script.write_text((ROOT / "src/tools/gc_roots.py").read_text().replace(
        "@libdir@", str(BUILD / ".libs")).replace(".@SONAME_NUMBER@", ""))
    done = run(tool("gdb"), "-batch", "-nx", "-x", script, *arguments,
               env={"LD_LIBRARY_PATH": str(BUILD / ".libs")}, check=False)
    assert not check_python or not re.search("Python|Traceback", done.stderr), done.stderr
    return done


def gcore(shop, running):
    require_ptrace(running)
    made = shop.new_path(".core")
    run(tool("gdb"), "-batch", "-nx", "-p", running.process.pid, "-ex", f"gcore {made}")
    return made


def segments(core):
    """(type, offset, address, stored size) of each."""
    start, count = struct.unpack_from("<Q", core, 32)[0], struct.unpack_from("<H", core, 56)[0]
    return [struct.unpack_from("<I4xQQ8xQ", core, start + 56 * i) for i in range(count)]


def file_offset(core, address):
    return next(offset + address - start for kind, offset, start, size in segments(core)
                if kind == 1 and start <= address < start + size)


def listed_roots(document):
    found = {thread["id"]: sorted((root["role"], root["address"] or "live", root["value"])
                                  for frame in thread["frames"] for root in frame["roots"])
             for thread in document["threads"]}
    return {thread: roots for thread, roots in found.items() if roots}


def scanned_roots(running):
    return {thread: sorted(roots) for thread, roots in running.roots.items()}


def roots_in_text(text):
    found = {}
    for thread, listing in re.findall(r"^Thread (?:\d+ \(LWP )?(\d+).*\n((?:  .*\n)+)", text, re.M):
        roots = re.findall(r"(base|derived) +(0x\w+) .* at (0x\w+)", listing)
        roots += [("object", at, at) for at in re.findall(r"object +(0x\w+) = ", listing)]
        if roots:
            found[int(thread)] = sorted((role, address, value) for role, value, address in roots)
    return found
