"""Compiles, links and runs test programs, with any LLVM, for any port."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass, field, replace
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
PROGRAMS = ROOT / "tests/programs"
BUILD = Path(os.environ.get("STACKMAP_BUILD", ROOT / "build")).resolve()
SMPREP = BUILD / "smprep"
FULL = os.environ.get("STACKMAP_TEST_FULL") == "1"
SAMPLED = os.environ.get("STACKMAP_TEST_SAMPLED") == "1"  # Every test, on fewer inputs.
QUICK = os.environ.get("STACKMAP_TEST_QUICK") == "1"  # Only the main build is up to date.
ONLY = os.environ.get("STACKMAP_TEST_ONLY")  # "llvms" or "macos", from `./dev test-...`.
VM = os.environ.get("STACKMAP_TEST_VM")  # The folder of the machine that tests/vm/run has started.
IN_VM = VM and (ROOT / "tests/vm/guest.py", VM)
REFUSED = 3

REGISTER_ROOTS = ("-max-registers-for-gc-values=16", "-fixup-allow-gcptr-in-csr")


def run(*command, check=True, env=None, **options):
    options = {"text": True, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 120,
               **options}
    words = [str(word) for word in command]
    done = subprocess.run(words, env={**os.environ, **(env or {})}, **options)
    assert not check or done.returncode == 0, (
        f"{' '.join(words)} gave {done.returncode}\n{done.stdout}{done.stderr}"
    )
    return done


def lacking(what):
    """The full run is CI's, where everything is installed."""
    (pytest.fail if FULL else pytest.skip)(f"{what} is missing; `./dev test --full` provides it")


def tool(name):
    return shutil.which(name) or lacking(name)


def header_constant(name):
    text = "".join(path.read_text() for path in (ROOT / "include/stackmap").iterdir())
    value, shift = re.search(rf"\b{name} = (\d+)(?: << (\d+))?", text).groups()
    return int(value) << int(shift or 0)


@dataclass(frozen=True)
class Target:
    name: str
    build: Path
    sp: int
    fp: int
    base_pointer: int
    triple: str = ""  # For LLVM, if it is not that of the GNU tools.
    prefix: str = ""  # Of the GNU tools, if it is not the usual one.
    compiler: str = ""  # If it is not their gcc.
    llc_flags: tuple = ()
    cflags: tuple = ()
    link_flags: tuple = ()
    cxx_library: tuple = ("-lstdc++",)
    emulator: tuple = ()
    environment: tuple = ()
    first_llvm: int = 16  # That can compile a statepoint for it.

    def __str__(self):
        return self.name

    @property
    def llvm_triple(self):
        return self.triple or self.prefix or f"{self.name}-linux-gnu"

    @property
    def is_windows(self):
        return "mingw" in self.prefix

    @property
    def is_macos(self):
        return "apple" in self.triple

    @property
    def is_elf(self):
        return not self.is_windows and not self.is_macos

    @property
    def is_musl(self):
        return "musl" in self.compiler

    @property
    def clang_flags(self):
        """MinGW's gcc emulates thread-local variables."""
        return ["-femulated-tls" if self.is_windows else "-fPIC"]

    @property
    def can_verify(self):
        return "GC_NO_VERIFY" not in dict(self.environment)

    @property
    def cpu(self):
        return self.llvm_triple.split("-")[0]

    def gnu(self, name):
        return tool(f"{self.prefix or self.name + '-linux-gnu'}-{name}")

    def cc(self, source=""):
        """musl-gcc has no headers for C++."""
        serves = self.compiler and (self.is_macos or not source.endswith(".cc"))
        return tool(self.compiler) if serves else self.gnu("gcc")

    def library(self, suffix):
        path = self.build / f".libs/libstackmap.{suffix}"
        return path if path.exists() else lacking(path)


NO_VERIFY = (("GC_NO_VERIFY", "1"),)
X86_64 = Target("x86_64", BUILD, 7, 6, 3)
AARCH64 = Target(
    "aarch64", BUILD / "aarch64", 31, 29, 19,
    cflags=("-mbranch-protection=standard",),
    emulator=IN_VM or (
        "qemu-aarch64", "-cpu", "max,pauth-impdef=on", "-seed", "1", "-L", "/usr/aarch64-linux-gnu",
        "-E", f"LD_LIBRARY_PATH={BUILD}/arm64/usr/lib/aarch64-linux-gnu"
        f":{BUILD}/arm64/lib/aarch64-linux-gnu"),
)
RISCV64 = Target(
    "riscv64", BUILD / "riscv64", 2, 8, 9, first_llvm=19, environment=NO_VERIFY,
    llc_flags=("-mattr=+m,+a,+f,+d,+c,+relax", "-target-abi=lp64d"),
    cflags=("-fasynchronous-unwind-tables",),
    emulator=IN_VM or (
        "qemu-riscv64", "-cpu", "rv64,v=true,vext_spec=v1.0", "-L", "/usr/riscv64-linux-gnu"),
)
MUSL = Target(
    "musl", BUILD / "musl", 7, 6, 3, "x86_64-linux-musl", "x86_64-linux-gnu", "musl-gcc",
    environment=NO_VERIFY,
    # Debian has no C++ library for musl, but the part of glibc's that throws needs little.
    cxx_library=("-Wl,--eh-frame-hdr,--undefined=pthread_once", "-lsupc++",
                 PROGRAMS / "ports/for_libsupcxx.c"),
)
STATIC_MUSL = replace(MUSL, name="musl-static", link_flags=("-static",))
OLD_GLIBC = Target(
    "old-glibc", BUILD / "old-glibc", 7, 6, 3, prefix="x86_64-linux-gnu", environment=NO_VERIFY,
    compiler=str(BUILD / "old-glibc-root/cc"), link_flags=("-pthread", "-ldl"),
    cxx_library=("-l:libstdc++.so.6",),
)
MINGW = Target(
    "mingw", BUILD / "windows", 7, 6, 3, prefix="x86_64-w64-mingw32",
    link_flags=("-static", "-Wl,--stack,16000000"), emulator=("wine",),
    environment=(("WINEPREFIX", str(BUILD / "wine")), ("WINEDEBUG", "-all"),
                 ("WINEDLLOVERRIDES", "winedbg.exe=d;mscoree=;mshtml=")),
)
MSVC = replace(MINGW, name="msvc", triple="x86_64-pc-windows-msvc",
               link_flags=(*MINGW.link_flags, "-Wl,--defsym=__chkstk=___chkstk_ms"))


def on_macos(linux, cpu):
    """Linked by lld, and by Apple's open linker."""
    folder = BUILD / f"macos-{cpu}"
    by_lld = Target(
        f"macos-{cpu}", folder, linux.sp, linux.fp, linux.base_pointer,
        f"{linux.name}-apple-macos13", compiler=str(folder / "cc"), environment=NO_VERIFY,
        cflags=(f"-I{ROOT}/tests/macos/include",),
        emulator=(*linux.emulator, folder / "loader", folder / "dyld.dylib",
                  folder / "system.dylib"))
    ld64 = BUILD / "apple/ld64/bin/arm64-apple-darwin20.0.0-ld"
    return by_lld, replace(by_lld, name=f"macos-{cpu}-ld64",
                           link_flags=("-fuse-ld=ld", f"--ld-path={ld64}"))


MACOS = [*on_macos(X86_64, "x86_64"), *on_macos(AARCH64, "arm64")]


@dataclass(frozen=True)
class Config:
    target: Target = X86_64
    llvm: int = 19
    level: int = 2
    frame_pointer: bool = False
    by_pass: bool = False  # Built by clang and the plug-in alone.

    def __str__(self):
        return (f"{self.target.name}-llvm{self.llvm}-O{self.level}"
                + "-fp" * self.frame_pointer + "-pass" * self.by_pass)

    @property
    def tries_prebuilt_index(self):
        """Under an emulator that doubles a test's time, so a sampled run leaves it to others."""
        return self.llvm == 19 and not (SAMPLED and self.target.emulator)

    def but(self, **changes):
        return replace(self, **changes)


def every_config(*targets):
    return [Config(target, llvm, level, frame_pointer)
            for target in targets
            for llvm in (16, 19, 22) if llvm >= target.first_llvm
            for level in (0, 2)
            for frame_pointer in (False, True)]


EVERY_CONFIG = every_config(X86_64, AARCH64)
EACH_TARGET = [Config(), *[Config(AARCH64)] * (not QUICK)]
FULL_CONFIGS = EVERY_CONFIG if not SAMPLED else [
    *(config.but(llvm=llvm) for config in EACH_TARGET for llvm in (16, 19, 22)),
    Config(level=0), Config(llvm=16, frame_pointer=True), Config(AARCH64, 19, 0, True)]
CONFIGS = FULL_CONFIGS if FULL else [*EACH_TARGET, Config(level=0, frame_pointer=True)]

# Only the full run builds these.
EACH_PORT = [Config(port) for port in (MINGW, MUSL, STATIC_MUSL, OLD_GLIBC, RISCV64)] * FULL
PORT_CONFIGS = EACH_PORT + [
    Config(MINGW, 16, 0), Config(MINGW, 22, 2, True), Config(MSVC, 22),
    Config(RISCV64, 22, 0), Config(RISCV64, 22, 2, True)] * FULL

PASS_CONFIGS = [config.but(by_pass=True) for config in (
    FULL_CONFIGS if FULL else [*EACH_TARGET, Config(level=0)]) if not config.frame_pointer]
PORT_PASS_CONFIGS = [Config(*choice, by_pass=True) for choice in [
    (MINGW, 19, 2), (MSVC, 22, 0), (RISCV64, 22, 2),
    *[(MINGW, 16, 0), (MINGW, 22, 2), (MSVC, 19, 2), (RISCV64, 19, 0), (RISCV64, 19, 2)]
    * (not SAMPLED)]] * FULL
DEBIANS_RELEASES = [16, 19, 22]
RELEASES = DEBIANS_RELEASES if FULL else [19]

if ONLY == "llvms":
    RELEASES = [17, 18, 20, 21]
    CONFIGS = [Config(target, llvm) for target in (X86_64, AARCH64) for llvm in RELEASES]
    CONFIGS += [Config(llvm=llvm, level=0, frame_pointer=True) for llvm in RELEASES]
    PASS_CONFIGS = [config.but(frame_pointer=False, by_pass=True) for config in CONFIGS]
    EACH_PORT = PORT_CONFIGS = PORT_PASS_CONFIGS = []
elif ONLY == "macos":
    CONFIGS = PASS_CONFIGS = []
    EACH_TARGET = EACH_PORT = [Config(target) for target in MACOS]
    PORT_CONFIGS = [Config(target, *choice) for target, choice in zip(
        MACOS, [(19, 2), (22, 2, True), (19, 2, True), (22, 0)])]
    PORT_PASS_CONFIGS = [Config(target, *choice, by_pass=True) for target, choice in zip(
        MACOS, [(16, 0), (19, 2), (22, 2), (19, 0)])]


def pass_build(llvm):
    return BUILD if llvm in DEBIANS_RELEASES else BUILD / "llvm/pass"


def plugin(llvm):
    path = pass_build(llvm) / f"pass/stackmap-llvm-{llvm}.so"
    return path if path.exists() else lacking(path)


def llvm_headers(llvm=19):
    return run(tool(f"llvm-config-{llvm}"), "--includedir").stdout.strip()


def source(name, **words):
    """A program's IR, with each of its placeholders replaced."""
    text = (PROGRAMS / name).read_text()
    for word, value in words.items():
        text = re.sub(rf"\b{word}\b", str(value), text)
    return text


def for_llvms_rewrite(path):
    return path.read_text().replace('gc "stackmap"', 'uwtable gc "statepoint-example"')


@dataclass(frozen=True)
class Location:
    kind: str
    register: int
    size: int
    text: str


@dataclass(frozen=True)
class Record:
    offset: int
    stack_size: int
    convention: int
    roots: list

    @property
    def pairs(self):
        return list(zip(self.roots[::2], self.roots[1::2]))


def read_records(path, only=None):
    """An object's statepoints, as LLVM's own dumper reads them. `only` is the ID to look for."""
    text = run(tool("llvm-readobj-19"), "--stackmap", path).stdout
    functions = re.findall(r"stack size: (\d+), callsite record count: (\d+)", text)
    sizes = [int(size) for size, count in functions for _ in range(int(count))]
    records = []
    for size, chunk in zip(sizes, text.split("Record ID: ")[1:]):
        if only and not chunk.startswith(f"{only},"):
            continue
        found = [
            Location(match[2], int(match[3] or -1), int(match[4]), match[1])
            for match in re.finditer(r"#\d+: ((\w+) (?:\[?R#(\d+))?.*), size: (\d+)", chunk)
        ]
        convention, _, deopt = (int(location.text.split()[1]) for location in found[:3])
        offset = int(re.search(r"offset: (\d+)", chunk)[1])
        records.append(Record(offset, size, convention, found[3 + deopt:]))
    return records


@dataclass(frozen=True)
class Mode:
    result: int
    collections: int
    roots: int
    narrow_roots: int
    objects: int
    skipped: int = field(compare=False)


def read_modes(output):
    return {name: Mode(*map(int, counts)) for name, *counts in map(str.split, output.splitlines())}


SHARED_OBJECTS = {}
USES_EXCEPTIONS = re.compile(rb"__gxx_personality|__cxa_throw|collect_and_throw|through_catch")


class Workshop:
    """Builds in one test's folder. C objects are shared through `cache`."""

    def __init__(self, folder, cache, config=Config()):
        self.folder, self.cache, self.config = folder, cache, config
        self.target = config.target
        self.count = 0
        self.managed, self.link_inputs, self.results = set(), {}, {}
        self.also_ships = False

    def for_config(self, config):
        return Workshop(self.folder, self.cache, config)

    def new_path(self, suffix):
        self.count += 1
        return self.folder / f"{self.config}-{self.count}{suffix}"

    def compile(self, text, *flags, optimise=True, attributes="uwtable", prepare=True,
                model="pic", polls=False, rewrite=True):
        config = self.config
        if config.by_pass:
            return self.compile_by_pass(text, *flags, attributes=attributes.replace("uwtable", ""))
        triple = f"-mtriple={self.target.llvm_triple}"
        written = self.write_ir(text, attributes)
        bitcode, made = self.new_path(".bc"), self.new_path(".o")
        passes = ("default<O2>," * (optimise and config.level > 0)
                  + "function(place-safepoints)," * polls
                  + ("rewrite-statepoints-for-gc" if rewrite else "verify"))
        # Left alone, the pass recomputes most derived pointers in place of keeping them.
        run(tool(f"opt-{config.llvm}"), triple, f"-passes={passes}",
            "-spp-rematerialization-threshold=0", written, "-o", bitcode)
        run(tool(f"llc-{config.llvm}"), triple, f"-O{config.level}", f"-relocation-model={model}",
            "-filetype=obj", *self.target.llc_flags, *flags, bitcode, "-o", made)
        if prepare and not self.target.is_macos:
            run(SMPREP, made)
        return self.note_managed(made, text)

    def note_managed(self, made, text):
        """A program's right result stands in its text, as `; RESULT: 42`."""
        self.managed.add(made)
        for result in re.findall(r"^; RESULT: (\d+)", text, re.MULTILINE):
            self.results[made] = int(result)
        return made

    def compile_once(self, text, *flags, **options):
        """For an object that many tests share, and none changes."""
        key = (self.config, text, flags, *options.items())
        if key not in SHARED_OBJECTS:
            SHARED_OBJECTS[key] = self.compile(text, *flags, **options)
        self.managed.add(SHARED_OBJECTS[key])
        return SHARED_OBJECTS[key]

    def clang(self, *arguments, **options):
        config = self.config
        return run(tool(f"clang-{config.llvm}"), f"--target={self.target.llvm_triple}",
                   *["--sysroot=/"] * (ONLY == "llvms"),  # conda-forge's has no C++ headers.
                   f"-O{config.level}", *self.target.clang_flags, "-Wno-override-module",
                   f"-fpass-plugin={plugin(config.llvm)}", *arguments, **options)

    def opt(self, *arguments, **options):
        llvm = self.config.llvm
        return run(tool(f"opt-{llvm}"), f"-mtriple={self.target.llvm_triple}",
                   f"-load-pass-plugin={plugin(llvm)}", *arguments, **options)

    def write_ir(self, text, attributes=""):
        written = self.new_path(".ll")
        attributes += ' "frame-pointer"="all"' * self.config.frame_pointer
        if self.config.llvm >= 22:  # Its parser mishandles the old form, which has a size.
            text = re.sub(r"(llvm\.lifetime\.\w+\.p0\()i64[^,]*, ", r"\1", text)
        text = f"{source('prelude.ll')}{text}\nattributes #0 = {{ noinline {attributes} }}\n"
        if self.target.is_windows:
            text = text.replace("__gxx_personality_v0", "__gxx_personality_seh0")
        if not self.target.is_elf:
            text = text.replace('gc "erlang"', 'gc "shadow-stack"')  # Erlang's writes an ELF note.
            text = text.replace("@_ZTIm", "@_ZTIy")  # The type of uint64_t.
        written.write_text(text)
        return written

    def compile_by_pass(self, text, *llc_flags, attributes=""):
        flags = [word for flag in llc_flags for word in (
            ["-Xclang", "-target-feature", "-Xclang", flag.removeprefix("-mattr=")]
            if flag.startswith("-mattr=") else ["-mllvm", flag]) if flag != "-function-sections"]
        made = self.new_path(".o")
        self.clang(*flags, "-c", self.write_ir(text, attributes), "-o", made)
        return self.note_managed(made, text)

    def compile_c(self, name, *flags):
        made = self.cache / re.sub(r"\W", "_", f"{self.target.build.name} {name} {flags}")
        made = made.with_suffix(".o")
        if not made.exists():
            run(self.target.cc(name), "-c", "-O2", "-fPIC", "-fomit-frame-pointer",
                "-D_GNU_SOURCE", *self.target.cflags, f"-I{ROOT}/include", f"-I{ROOT}/tests",
                f"-I{ROOT}/src", f"-I{PROGRAMS}", *flags, PROGRAMS / name, "-o", made)
        return made

    def runtime(self):
        names = ("driver.c", "generations.c", "bridges.c", "../support/collector.c")
        return [*map(self.compile_c, names), self.target.library("a")]

    def linker(self, name):
        """The flags that choose a linker. A cross gcc finds these two only in a -B folder."""
        if name in ("lld", "mold") and not (self.cache / f"ld.{name}").exists():
            (self.cache / f"ld.{name}").symlink_to(tool({"lld": "ld.lld-19"}.get(name, name)))
        return [f"-B{self.cache}", f"-fuse-ld={name}"]

    def link_alone(self, *inputs, quiet=True):
        shared_suffix = ".dll" if self.target.is_windows else ".so"
        made = self.new_path(shared_suffix if "-shared" in inputs else ".exe")
        done = run(self.target.cc(), *inputs, *self.target.link_flags, "-o", made)
        assert not quiet or not done.stderr, done.stderr
        self.link_inputs[made] = inputs
        for word in filter(self.results.__contains__, inputs):
            self.results.setdefault(made, self.results[word])
        return made

    def compact(self, made, *options):
        compacted = self.new_path(made.suffix)
        run(SMPREP, "--compact", *options, made, "-o", compacted)
        if made in self.results:
            self.results[compacted] = self.results[made]
        return compacted

    def link_compacted(self, linked):
        """The same link again, with each managed object compacted."""
        return self.link_alone(*(self.compact(word) if word in self.managed else word
                                 for word in self.link_inputs[linked]))

    def index(self, linked, *options):
        """Indexes and strips it, checks it, and returns it."""
        run(SMPREP, "--index", *options, linked)
        run(self.target.gnu("strip"), linked)
        assert b".line.stackmaps" not in linked.read_bytes()
        run(BUILD / "smdump", "--check", *(word for word in options if "--allow" in word), linked)
        return linked

    def ship(self, linked, *options):
        return self.index(self.link_compacted(linked), *options)

    def link_host(self, *inputs):
        """A program that plug-ins may call. Returns it, and what a plug-in must link."""
        if not self.target.is_windows:
            host = self.link_alone("-rdynamic", *inputs)
            return host, ["-Wl,-undefined,dynamic_lookup"] * self.target.is_macos
        imports = self.new_path(".a")
        exporting = f"-Wl,--export-all-symbols,--out-implib={imports}"
        return self.link_alone(exporting, *inputs), [imports]

    def link(self, *inputs, main="main.c", quiet=True):
        """The C++ library doubles the time of a link, so only what needs it gets it."""
        throws = any(USES_EXCEPTIONS.search(word.read_bytes()) for word in inputs
                     if isinstance(word, Path) and word.suffix == ".o")
        extra = [self.compile_c("exceptions.cc"), *self.target.cxx_library] if throws else []
        return self.link_alone(self.compile_c(main), *inputs, *extra, *self.runtime(), quiet=quiet)

    def disassemble(self, path):
        return run(tool("llvm-objdump-19"), "-d", "--no-show-raw-insn", path).stdout

    def symbol_sizes(self, path):
        lines = run(tool("llvm-nm-19"), "--defined-only", "--format=posix", path).stdout
        return {name: int(size, 16) for name, _, _, size in map(str.split, lines.splitlines())}

    def run(self, program, *arguments, flags=(), env=None, **options):
        emulator = self.target.emulator
        if emulator:
            tool(emulator[0])
        env = {"GC_FLAGS": str(sum(map(header_constant, flags))),
               **dict(self.target.environment), **(env or {})}
        return run(*emulator, program, *arguments, env=env,
                   **{"cwd": self.folder if VM else None, **options})

    def stress(self, program, *arguments, expected=None, **options):
        """Checks that every mode of the driver agrees, and returns what one of them counted."""
        __tracebackhide__ = True
        expected = self.results.get(program) if expected is None else expected
        counted = self.compare_modes(self.run(program, *arguments, **options).stdout, expected)
        if self.also_ships and self.target.is_elf:
            trusts = "SM_INDEX_TRUST_STACK_SIZES" in options.pop("flags", ())
            shipped = self.ship(program, "--allow=tail-call", *["--trust-stack-sizes"] * trusts)
            assert self.compare_modes(self.run(shipped, *arguments, **options).stdout) == counted
        return counted

    def compare_modes(self, output, expected=None):
        __tracebackhide__ = True
        modes = read_modes(output)
        reference = modes.pop("off").result
        assert expected in (None, reference)
        assert {"stepper", "portable", "mark-compact", "marks"} <= set(modes)
        assert set(modes.values()) == {modes["stepper"]}, modes
        assert modes["stepper"].result == reference and modes["stepper"].collections > 0
        return modes["stepper"]

    def assert_refused(self, program, status, *words, arguments=(), **options):
        done = self.run(program, *arguments, check=False, **options)
        assert done.returncode == REFUSED, done
        refusals = re.findall("^refused .*", done.stdout, re.MULTILINE)
        assert refusals, done
        for refusal in refusals:
            assert refusal.startswith(f"refused {header_constant(status)}: "), refusal
            assert all(word in refusal for word in words), refusal
        return done
