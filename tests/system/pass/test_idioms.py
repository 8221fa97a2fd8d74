"""Random programs in real front ends' idioms give the result that gcc gives with no collector.

STACKMAP_TEST_IDIOM_SEEDS=5000 runs that many, and 100..200 runs a range.
STACKMAP_TEST_PORT_IDIOM_SEEDS is the same for each other system.
"""

import os
import random
from collections import Counter
from dataclasses import dataclass

import pytest
from idioms import Program
from llvm_hosts import link_host
from toolchain import (AARCH64, FULL, MACOS, MINGW, MSVC, ONLY, PROGRAMS, QUICK, REGISTER_ROOTS,
                       RELEASES, RISCV64, ROOT, SAMPLED, SMPREP, X86_64, Config, plugin, run, tool)

SEEDS = os.environ.get("STACKMAP_TEST_IDIOM_SEEDS",
                       "12" if QUICK else "120" if FULL and not SAMPLED else "40")
PORT_SEEDS = os.environ.get("STACKMAP_TEST_PORT_IDIOM_SEEDS", "8" if SAMPLED else "40")
PORTS = {"macos": {"macos-x86_64": MACOS[:2], "macos-arm64": MACOS[2:]}, "llvms": {}}.get(
    ONLY, {"windows": [MINGW, MINGW, MSVC], "riscv64": [RISCV64]} if FULL else {})
ROUTES = ["clang"] * 4 + ["opt", "full LTO", "thin LTO", "full LTO, in the link alone",
                          "thin LTO, in the link alone"]
INCLUDES = [f"-I{PROGRAMS}", f"-I{ROOT}/include"]
HOST_ROUTES = ["a call", "ORC"]
ONCE_WRONG = [650, 763,  # Strength reduction reached a record's alloca. No small program shows it.
              31129]  # The vectoriser kept an interleaving of scalable vectors across a poll.
ONCE_WRONG_ON_PORTS = {"riscv64": [53042]}  # A debug value came before a landing pad's label.


@dataclass
class Build:
    config: Config
    route: str
    flags: list  # For the front end.
    llc_flags: list

    @classmethod
    def choose(cls, seed, port):
        rng = random.Random(f"build {seed}")
        target = rng.choice(PORTS.get(port, [X86_64, X86_64, X86_64 if QUICK else AARCH64]))
        # With a port there is no smprep, which ELF from llc needs.
        route = rng.choice(["clang", "clang", "clang" if target.is_elf else "opt"] if port
                           else ROUTES + HOST_ROUTES * (target == X86_64))
        # At -O0, lld runs no plug-in for thin LTO.
        level = rng.choice([0] * ("thin LTO, in" not in route) + [1, 2, 2, 2, 3, "s", "z"])
        wide = {"x86_64": "-march=x86-64-v3", "riscv64": "-march=rv64gcv",
                "aarch64": "-march=armv8.2-a" + "+sve" * target.is_elf}[target.cpu]
        flags = [flag for flag in (wide, "-g", "-fno-omit-frame-pointer", "-fno-strict-aliasing",
                                   "-fstack-protector-strong") if rng.randrange(4) == 0]
        if target.is_windows:  # That needs another library.
            flags = [flag for flag in flags if "protector" not in flag]
        in_registers = route in ("clang", "opt") and rng.randrange(5) == 0
        llvm = rng.choice([llvm for llvm in RELEASES if llvm >= target.first_llvm])
        return cls(Config(target, llvm, level, by_pass=True), route, flags,
                   [*REGISTER_ROOTS] * in_registers)


def runtime(shop, throws, main="main.c"):
    names = [main, "heap.c", "throw.cc" if throws else "never_throw.c"]
    return [*(shop.compile_c(f"idioms/{name}") for name in names if name),
            *["-lstdc++"] * throws]


def write_sources(shop, program):
    paths = [shop.new_path(".cc" if is_cxx else ".c") for is_cxx in program.is_cxx]
    for path, text in zip(paths, program.modules):
        path.write_text(text)
    return paths


def expected_output(shop, program, sources):
    host = shop.for_config(Config())
    made = host.link_alone("-w", "-O0", "-DGC=", "-fexceptions", f"-I{PROGRAMS}", *sources,
                           host.compile_c("idioms/in_c.c"), *runtime(host, program.throws),
                           host.target.library("a"), *host.linker("mold"))
    return run("sh", "-c", f"ulimit -s 200000; {made} still").stdout


def front_end(shop, build, program, source):
    config, made = shop.config, shop.new_path(".ll")
    ir = run(tool(f"clang-{config.llvm}"), f"--target={shop.target.llvm_triple}", "-w",
             *shop.target.clang_flags, f"-O{config.level}", *build.flags,
             *["-fexceptions"] * program.throws, *INCLUDES,
             "-Xclang", "-disable-llvm-passes", "-S", "-emit-llvm", source, "-o", "-").stdout
    made.write_text(program.annotate(ir))
    return made


def compile_module(shop, build, module):
    llvm, level, made = shop.config.llvm, shop.config.level, shop.new_path(".o")
    if build.route == "opt":
        bitcode = shop.new_path(".bc")
        run(tool(f"opt-{llvm}"), f"-load-pass-plugin={plugin(llvm)}", *build.llc_flags,
            f"-passes=default<O{level}>,function(verify<safepoint-ir>)", module, "-o", bitcode)
        run(tool(f"llc-{llvm}"), f"-O{2 if level in ('s', 'z') else level}", *build.llc_flags,
            *["-emulated-tls"] * shop.target.is_windows, "-relocation-model=pic", "-filetype=obj",
            bitcode, "-o", made)
        if shop.target.is_elf:
            run(SMPREP, made)
    elif build.route == "a call":
        run(link_host(shop, "pass/front_end.c"), module, made, f"default<O{level}>")
    else:
        shop.clang(*lto_flag(build),
                   *(word for flag in build.llc_flags for word in ("-mllvm", flag)),
                   *["-Xclang", "-disable-llvm-passes"] * ("alone" in build.route),
                   "-c", module, "-o", made)
    return made


def lto_flag(build):
    return [f"-flto={build.route[:4]}"] * ("LTO" in build.route)


def link(shop, build, program, objects):
    libraries = [*runtime(shop, program.throws), shop.target.library("a")]
    if "LTO" not in build.route:
        # Debian's GNU ld crashes on the relocations in LLVM's debug data for RISC-V.
        linker = shop.linker("lld") if shop.target == RISCV64 and "-g" in build.flags else []
        return shop.link_alone(*linker, *objects, shop.compile_c("idioms/in_c.c"), *libraries)
    llvm, in_c, made = shop.config.llvm, shop.new_path(".o"), shop.new_path(".exe")
    clang = [tool(f"clang-{llvm}"), f"--target={shop.target.llvm_triple}", *lto_flag(build),
             f"-O{shop.config.level}", "-fPIC", "--sysroot=/"]  # conda-forge's has one of its own.
    run(*clang, *INCLUDES, "-fexceptions", "-c", PROGRAMS / "idioms/in_c.c", "-o", in_c)
    run(*clang, f"-fuse-ld=lld-{llvm}", f"-Wl,--load-pass-plugin={plugin(llvm)}", *objects, in_c,
        *libraries, "-o", made)
    return made


def output_of(shop, build, program, sources):
    modules = [front_end(shop, build, program, source) for source in sources]
    if build.route == "ORC":
        host = link_host(shop, "idioms/jit.c", *runtime(shop, True, None),
                         shop.compile_c("idioms/in_c.c"))
        return run(host, f"default<O{shop.config.level}>", *modules, check=False)
    objects = [compile_module(shop, build, module) for module in modules]
    return shop.run(link(shop, build, program, objects), check=False)


def choose(seed, port=None):
    build = Build.choose(seed, port)
    target = build.config.target
    return build, Program(seed, target.cpu == "x86_64" and not target.is_windows,
                          build.config.level in (2, 3, "s", "z"), build.route != "ORC",
                          "alone" not in build.route,
                          not build.llc_flags and not target.is_windows, target != MSVC)


def seeds(text):
    first, _, end = text.rpartition("..")
    return range(int(first or 0), int(end))


def each_seed():
    own = sorted({*seeds(SEEDS), *([] if QUICK or ONLY or ".." in SEEDS else ONCE_WRONG)})
    # Each port has seeds of its own.
    return [pytest.param(seed, None, id=str(seed)) for seed in own * (ONLY != "macos")] + [
        pytest.param(seed, port, id=f"{port}-{seed}") for port in PORTS
        for seed in [*(100_000 * sum(port.encode()) + number for number in seeds(PORT_SEEDS)),
                     *ONCE_WRONG_ON_PORTS.get(port, [])]]


@pytest.mark.smoke
@pytest.mark.parametrize("seed, port", each_seed())
def test_a_program_in_real_idioms(shop, seed, port, record_property):
    build, program = choose(seed, port)
    shop = shop.for_config(build.config)
    sources = write_sources(shop, program)
    done = output_of(shop, build, program, sources)
    expected = expected_output(shop, program, sources)
    assert (done.returncode, done.stdout) == (0, expected), (build, done)
    record_property("random program",
                    f"{shop.target.name}, LLVM {shop.config.llvm}, in real idioms")


@pytest.mark.parametrize("config", [Config(by_pass=True)], ids=str)
def test_the_programs_go_wrong_if_the_optimiser_comes_first(shop, config):
    """That is the cause of most lost roots, so the programs must be able to show it."""
    build, outcomes = Build(config, "clang", [], []), Counter()
    for seed in range(12):
        program = Program(seed, may_be_managed_c=False)
        sources = write_sources(shop, program)
        objects = [shop.new_path(".o") for _ in sources]
        for source, made in zip(sources, objects):
            early = run(tool("opt-19"), "-S", "-O2", front_end(shop, build, program, source)).stdout
            shop.clang("-c", "-xir", "-", "-o", made, input=early, check=False)
        if all(made.exists() for made in objects):
            linked = link(shop, build, program, objects)
            done = run("timeout", 3, linked, check=False)  # It may never end.
            expected = expected_output(shop, program, sources)
            outcomes[(done.returncode, done.stdout) == (0, expected)] += 1
    assert outcomes[False] >= 2, outcomes
