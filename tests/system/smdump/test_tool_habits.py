"""The tools name a file of the wrong kind, replace only their own output, and stay linear."""

import os
import resource
import shutil
import stat

import pytest
from bugs import build, crash
from profiles import merge, sections, write_profile
from toolchain import BUILD, SMPREP, run, source, tool
from views import DATA, SMDUMP, STACKMAPS, assert_bad_input, compile_ir, functions, readobj

PROFILE = DATA / "version-1.profile"
DEMO = BUILD / "examples/binary_trees"


def limited(**limits):
    def apply():
        for name, value in limits.items():
            resource.setrlimit(getattr(resource, f"RLIMIT_{name}"), (value, value))
    return {"preexec_fn": apply, "check": False}


def test_a_file_of_the_wrong_kind_is_named_in_every_mode(shop):
    program = build(shop)
    core, debug, packed = crash(shop, program, "none"), shop.new_path(".debug"), shop.new_path(".o")
    run("objcopy", "--only-keep-debug", program, debug)
    run(tool("llvm-objcopy-19"), "--set-section-flags=.llvm_stackmaps=readonly,contents",
        shop.compile(source("frames/derived.ll")), packed)
    run(tool("llvm-objcopy-19"), "--compress-sections=.llvm_stackmaps=zlib", packed)
    for path, words in [(core, "is a core file"), (debug, "separate debug file"),
                        (packed, "map is compressed")]:
        for mode in ([], ["--safepoints"], ["--stats"], ["--check"], ["--lookup=1"],
                     [f"--coverage={PROFILE}"]):
            assert_bad_input(run(SMDUMP, *mode, path, check=False), words)
        assert_bad_input(run(SMPREP, "--index", path, check=False), words)
    assert_bad_input(run(SMDUMP, "--core", PROFILE, check=False), "a coverage profile")
    assert_bad_input(run(SMDUMP, "--coverage", core, program, check=False), "an ELF file")

    rebuilt = shop.link(shop.compile(source("frames/derived.ll")))
    program.unlink()
    for given, words in [([debug], "separate debug file"), ([], "No such file"),
                         ([rebuilt], "build ID")]:
        complaints = run(SMDUMP, "--core", core, *given, check=False).stderr.splitlines()
        assert complaints and all(words in line for line in complaints), complaints


def test_no_command_replaces_another_kind_of_file(shop):
    made = shop.compile(source("frames/derived.ll"))
    program, text = shop.link(made), shop.write_ir("")
    for victim in (program, text):
        before = victim.read_bytes()
        for done in (run(SMDUMP, "--merge-to", victim, PROFILE, check=False),
                     run(SMPREP, "--compact", made, "-o", victim, check=False),
                     run(DEMO, env={"STACKMAP_PROFILE": str(victim)}, check=False)):
            assert_bad_input(done, "is there already")
        assert victim.read_bytes() == before


def test_a_replaced_file_keeps_its_mode_owner_and_link(shop):
    made = shop.compile(source("frames/derived.ll"), prepare=False)
    (shop.folder / "far").mkdir()
    writers = [[SMDUMP, PROFILE, "--merge-to"], [SMPREP, made, "-o"]]
    for number, command in enumerate(writers):
        link, real = shop.folder / f"link{number}", shop.folder / f"far/{number}"
        link.symlink_to(f"far/{number}")
        run(*command, link)
        real.chmod(0o604)
        if os.geteuid() == 0:
            os.chown(real, 1234, 4321)
        before = real.stat()
        run(*command, link)
        after = real.stat()
        assert link.is_symlink() and after.st_ino != before.st_ino
        assert (stat.S_IMODE(after.st_mode), after.st_uid, after.st_gid) == (
            0o604, before.st_uid, before.st_gid)


def test_a_killed_run_leaves_nothing_behind(shop):
    made = shop.compile(source("frames/derived.ll"), prepare=False)
    before = {path: path.read_bytes() for path in shop.folder.iterdir()}
    assert run(SMPREP, made, **limited(FSIZE=100, CORE=0)).returncode < 0
    assert {path: path.read_bytes() for path in shop.folder.iterdir()} == before


def test_a_name_of_exponential_length_is_cut(shop):
    """Each argument is a pair of the one before: P<int, int>, P<P<int, int>, P<int, int>>, ..."""
    digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    symbol = "_Z1f1PIiiE" + "".join(f"S_IS{digit}_S{digit}_E" for digit in digits)
    made = compile_ir(shop, STACKMAPS.replace("LINKAGE", "").replace("NAME", symbol))
    done = run(SMDUMP, "--safepoints", made, **limited(AS=1 << 30, CPU=20))
    assert done.returncode == 0 and "f(P<int, int>, P<P<int, int>, P<" in done.stdout
    assert len(done.stdout) < 10000


@pytest.mark.parametrize("modules, counts, words", [
    (b"\3\1k\0\0" * 2000000, b"", "more modules than it has bytes"),
    (b"\3\1k\0\x81\x80\x80\x08", b"\1\0" * (2**24 + 1), "over 2^24 safepoints"),
], ids=["modules", "safepoints"])
def test_a_profile_that_unpacks_without_end_is_refused(shop, modules, counts, words):
    assert_bad_input(merge(shop, write_profile([(1, 1, modules), (2, 1, counts)]))[0], words)


def test_a_thousand_profiles_merge_in_any_order(shop):
    """Each has a module in common with the others, and 200 of its own."""
    paths = [shop.folder / f"{number}" for number in range(1000)]
    for number, path in enumerate(paths):
        keys = [0, *range(200 * number + 1, 200 * number + 201)]
        path.write_bytes(write_profile([
            (1, 1, b"".join(b"\3\4" + key.to_bytes(4, "big") + b"%d\0\1" % number for key in keys)),
            (2, 1, b"\1\1" * len(keys))]))
    for name, order in [("rising", paths), ("falling", paths[::-1])]:
        assert run(SMDUMP, "--merge-to", shop.folder / name, *order,
                   **limited(CPU=20)).returncode == 0
    merged = (shop.folder / "rising").read_bytes()
    assert merged == (shop.folder / "falling").read_bytes()
    assert sections(merged)[1][2] == b"\1\xe8\x07" + b"\1\1" * 200000


def test_llvm_readobjs_habits(shop):
    (shop.folder / "inner").mkdir()
    made = shutil.move(shop.compile(source("frames/derived.ll")), shop.folder / "inner/a b.o")
    thin, words = shop.folder / "thin.a", shop.folder / "words"
    run("ar", "rcsT", thin.name, "inner/a b.o", cwd=shop.folder)
    words.write_text(f'--stackmap -C\n-W "{made}"\n')
    assert run(SMDUMP, f"@{words}").stdout == readobj(made)
    assert run(SMDUMP, "--demangle", "--wide", thin).stdout == readobj(thin)
    assert functions(thin) == functions(made)
    os.remove(made)
    assert_bad_input(run(SMDUMP, thin, check=False), "its member", "a b.o", "No such file")
