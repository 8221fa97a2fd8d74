"""Each allocation fails in turn. A program then does all its work, or says that it could not."""

import shutil
import subprocess

import bugs
import corpus
import pytest
from debuggee import Running, dump_core, gcore
from toolchain import BUILD, MINGW, PROGRAMS, ROOT, SMPREP, Config, run, source, tool
from views import ARM_MAC


def fail_each_allocation(shop, *command, rewrites=None):
    shim = shop.link_alone("-shared", shop.compile_c("failing_malloc.c"))
    before = rewrites and rewrites.read_bytes()

    def attempt(number):
        if rewrites:
            rewrites.write_bytes(before)
        done = run(*command, check=False, env={"LD_PRELOAD": str(shim), "FAIL_AT": str(number),
                                               "LD_LIBRARY_PATH": str(BUILD / ".libs")})
        return done, rewrites.read_bytes() if rewrites else done.stdout

    whole, expected = attempt(0)
    assert whole.returncode == 0, whole
    refusals = 0
    for number in range(1, int(whole.stderr) + 1):
        done, found = attempt(number)
        if done.returncode == 0:
            assert found == expected, (number, done)
        else:
            assert done.returncode > 0 and "memory" in done.stderr, (number, done)
            assert not rewrites or found == before, number
            refusals += 1
    assert refusals > 3


def test_compacting_and_indexing(shop):
    made = shop.compile(source("frames/derived.ll"))
    compacted = shop.new_path(".o")
    shutil.copy(made, compacted)
    fail_each_allocation(shop, SMPREP, "--compact", compacted, rewrites=compacted)
    linked = shop.link_compacted(shop.link_alone("-shared", made))
    fail_each_allocation(shop, SMPREP, "--index", linked, rewrites=linked)


def test_preparing_coff(shop):
    made = shop.for_config(Config(MINGW)).compile(source("frames/derived.ll"), prepare=False)
    fail_each_allocation(shop, SMPREP, made, rewrites=made)


def test_a_thin_archive_and_callees(shop):
    archive, made = shop.new_path(".a"), shop.compile(source("frames/derived.ll"))
    run("ar", "rcT", archive, made)
    fail_each_allocation(shop, BUILD / ".libs/smdump", "--check", archive,
                         shop.link_alone("-shared", made))


def test_checking_mach_o_and_what_the_pass_made(shop):
    fail_each_allocation(shop, BUILD / ".libs/smdump", "--check", "--allow=stack-object",
                         corpus.linked_mach_o(shop, ARM_MAC), corpus.linked_from_the_pass(shop))


@pytest.mark.parametrize("config", [Config(by_pass=True)], ids=str)
def test_listing_globals_scopes_and_chains(shop):
    shop.clang(f"-I{ROOT}/include", "-c", PROGRAMS / "debuggee/globals.c", "-o",
               made := shop.new_path(".o"))
    program = shop.link_alone(made, shop.target.library("a"), "-Wl,-S")
    with subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        core = gcore(shop, Running(process))
    fail_each_allocation(shop, BUILD / ".libs/smdump", "--debug-dir", shop.folder, "--core", core)


def test_merging_profiles(shop):
    merged = shutil.copy(ROOT / "tests/data/version-1.profile", shop.new_path(".profile"))
    fail_each_allocation(shop, BUILD / ".libs/smdump", "--merge-to", merged, merged,
                         ROOT / "tests/data/version-1-merged.profile", rewrites=merged)


@pytest.mark.parametrize("method", ["zlib", "zstd"])
def test_compressed_debug_information(shop, method):
    made = shop.compile(source("debuggee/hold.ll", NAME="hold"), optimise=False)
    run(tool("llvm-objcopy-19"), f"--compress-debug-sections={method}", made)
    fail_each_allocation(shop, BUILD / ".libs/smdump", made)


@pytest.mark.parametrize("bug", ["skipped", "leak"])
def test_triage_and_fibers(shop, bug):
    program = bugs.build(shop)
    run("strip", "--strip-debug", program)  # libdwarf's own allocations are not ours to test.
    if bug == "leak":
        with bugs.started(shop, program, bug) as running:
            running.process.stdout.readline()
            core = dump_core(shop, running)
    else:
        core = bugs.crash(shop, program, bug)
    debugger = shop.link_alone(f"-I{ROOT}/include", ROOT / "examples/postmortem.c",
                               f"-L{BUILD}/.libs", "-lstackmap-inspect", "-lstackmap")
    fail_each_allocation(shop, debugger, core, shop.folder)
