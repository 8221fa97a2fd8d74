"""What each port must do besides the frame suite, and what is particular to musl and RISC-V."""

import pytest
from toolchain import (BUILD, EACH_PORT, FULL, MINGW, MUSL, OLD_GLIBC, RISCV64, SMPREP,
                       STATIC_MUSL, X86_64, Config, run, source, tool)

pytestmark = pytest.mark.skipif(not FULL, reason="only `./dev test --full` builds the ports")

on_each_port = pytest.mark.parametrize("config", EACH_PORT, ids=str)
with_libraries = pytest.mark.parametrize(
    "config", [config for config in EACH_PORT if config.target != STATIC_MUSL], ids=str)
ACROSS = 63213


def on(*targets):
    return pytest.mark.parametrize("config", map(Config, targets), ids=str)


def across(shop, bridge="through_saving_c", *flags, **options):
    return shop.compile(source("frames/across_bridge.ll", BRIDGE=bridge), *flags, **options)


@on_each_port
def test_the_systems_threads_end_their_stacks(shop):
    shop.stress(shop.link(across(shop), main="ports/threads.c"), expected=3 * ACROSS)


@on_each_port
def test_an_exception_ends_a_block_or_a_stop(shop):
    shop.run(shop.link_alone(shop.compile_c("runtime/world_throws.cc"), shop.target.library("a"),
                             *shop.target.cxx_library))


@on(X86_64, MINGW, MUSL, RISCV64)
def test_the_self_test(shop):
    done = run("make", "-s", "-C", shop.target.build, "self-test",
               f"LLVM_BINDIR={run(tool('llvm-config-19'), '--bindir').stdout.strip()}",
               "LLVM_CONFIG=llvm-config-19", f"EMULATOR={' '.join(shop.target.emulator)}",
               env=dict(shop.target.environment))
    assert done.stdout.count(": ok") == (5 if shop.target in (X86_64, RISCV64) else 4)


@on(X86_64)
def test_a_program_that_only_scans_links_no_world(shop):
    symbols = run("nm", shop.link(across(shop))).stdout
    assert "sm_park" in symbols and "sm_world" not in symbols


@on_each_port
def test_its_smprep_does_what_ours_does(shop):
    made = across(shop, prepare=False)
    ours, theirs = shop.new_path(".o"), shop.new_path(".o")
    run(SMPREP, made, "-o", ours)
    shop.run(shop.target.build / ("smprep.exe" if shop.target.is_windows else "smprep"), made, "-o",
             theirs)
    assert theirs.read_bytes() == ours.read_bytes() != made.read_bytes()


def loader(shop):
    """It uses the shared library. Returns a function that runs it, and one that makes a plug-in."""
    folder = shop.target.build / ".libs"
    parts = map(shop.compile_c, ["linking/loader.c", "bridges.c", "../support/collector.c"])
    library = [folder / "libstackmap.dll.a"] if shop.target.is_windows else [
        f"-L{folder}", f"-Wl,-rpath,{folder}", "-lstackmap"]
    program, imports = shop.link_host(*parts, *library)
    runtime = run(shop.target.gnu("gcc"), "-print-file-name=libgcc_s_seh-1.dll").stdout.strip()
    env = {"WINEPATH": f"{folder};{runtime.rpartition('/')[0]};/usr/x86_64-w64-mingw32/lib"}

    def plugin(size):
        return shop.link_alone("-shared", shop.compile(source("linking/plugin.ll", SIZE=size)),
                               *imports)
    return program, env, plugin


@with_libraries
def test_libraries_come_and_go(shop):
    program, env, plugin = loader(shop)
    small, large = plugin(8), plugin(200)
    words = shop.run(program, "open", small, "sync", "run", "stats", "close", "open", large, "sync",
                     "run", "close", "sync", "stats", "race", small, env=env).stdout.split()
    left = 8 if shop.target.is_musl else 0  # It never unloads.
    assert words == ["8", "safepoints=4,unchecked=0", "200", f"safepoints={left},unchecked=0",
                     "4000"]


@with_libraries
def test_a_library_that_no_sync_has_seen_is_refused(shop):
    program, env, plugin = loader(shop)
    shop.assert_refused(program, "SM_ERR_UNKNOWN_CODE", "sync", env=env,
                        arguments=["open", plugin(8), "run"])


@on(OLD_GLIBC)
def test_another_library_in_a_closed_ones_place_is_refused(shop):
    program, env, plugin = loader(shop)
    assert "_dl_find_object" not in run("nm", "-D", shop.target.library("so")).stdout
    shop.assert_refused(program, "SM_ERR_UNKNOWN_CODE", "sync",
                        arguments=["open", plugin(8), "sync", "close", "open", plugin(200), "run"])


@on(MUSL, OLD_GLIBC)
def test_a_scan_makes_no_system_call(shop):
    program = shop.link(across(shop), main="ports/strict_scan.c")
    done = run(program, check=False)
    if done.returncode == 77:
        pytest.skip("seccomp's strict mode is not available here")
    assert (done.returncode, done.stdout) == (0, "scanned\n")


@on(RISCV64)
@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_relaxation_and_a_prebuilt_index(shop, linker):
    """Several functions share a section, so the linker moves all but the first."""
    made = across(shop)
    dead = shop.compile(source("linking/link.ll", THIS="dead", NEXT="labs"))
    program = shop.link(made, dead, "-Wl,--gc-sections", *shop.linker(linker))
    assert "auipc\tra" in shop.disassemble(made)
    assert "jal\t" in shop.disassemble(program).partition("<run>:")[2].partition(">:")[0]
    for checked in (made, program):
        assert "unchecked" not in run(BUILD / "smdump", "--check", checked).stdout
    shop.also_ships = True
    shop.stress(program, expected=ACROSS)


@on(RISCV64)
def test_a_check_finds_risc_v_code_without_unwind_data(shop):
    done = run(BUILD / "smdump", "--check", across(shop, attributes="nounwind"), check=False)
    assert done.returncode == 1 and "no-unwind" in done.stdout
