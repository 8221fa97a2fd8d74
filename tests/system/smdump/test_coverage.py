"""Profiles of a program whose call counts are known, and smdump's reports on them."""

import re

import pytest
from linking import KEEP_BLOB, chain
from profiles import (SCANS, expected_counts, frames_by_line, profile, report,
                      merge, sections, write_profile)
from toolchain import (BUILD, EACH_TARGET, FULL, PROGRAMS, ROOT, for_llvms_rewrite, lacking, run,
                       source, tool)
from views import DATA, SMDUMP, assert_bad_input, view

FIXTURE = DATA / "version-1.profile"


def build(shop, *flags, extra=""):
    made = shop.compile(source("profiled/counted.ll") + extra, optimise=False)
    if "-shared" in flags:
        return shop.link_alone(*flags, "-Wl,-Bsymbolic", made)
    return shop.link_alone(*flags, "-rdynamic", shop.compile_c("profiled/counting.c"), made,
                           shop.target.library("a"))


@pytest.mark.parametrize("config", EACH_TARGET, ids=str)
@pytest.mark.parametrize("identity", ["sha1", "0x00ab", "0x0000", "none"])
def test_exact_counts_over_runs_and_threads(shop, identity):
    program = build(shop, "-pie", f"-Wl,--build-id={identity}")
    runs = [profile(shop, program, 3, 50), profile(shop, program, 7)]
    assert frames_by_line(runs[:1], program) == expected_counts(3, 50)
    assert frames_by_line(runs, program) == expected_counts(3, 50, 7)
    merged = shop.new_path(".profile")
    run(SMDUMP, "--merge-to", merged, *runs)
    assert report([merged], program) == report(runs, program)
    assert [flags for _, flags, _ in sections(merged.read_bytes())] == [1, 1]
    assert [flags for _, flags, _ in sections(runs[0].read_bytes())] == [0, 0]


def test_a_site_that_opts_out_still_gives_its_roots(shop):
    program = build(shop)
    done = shop.run(program, 5, env={"STACKMAP_PROFILE": str(shop.folder / "p")})
    assert int(done.stdout) == int(shop.run(program, 5).stdout) == SCANS * (5 + 2)
    assert {one["name"] for one in report([shop.folder / "p"], program)["functions"]} == {
        "recurse", "unused"}


@pytest.mark.parametrize("identity", ["sha1", "none"])
def test_unloaded_modules_are_kept(shop, identity):
    program, library = build(shop), build(shop, "-shared", f"-Wl,--build-id={identity}")
    made = profile(shop, program, f"+{library}", 2, "-", 9, f"+{library}", 4, "-")
    assert frames_by_line([made], library) == expected_counts(2, 4)
    assert frames_by_line([made], program) == expected_counts(9)
    assert report([made], program, library, library)["total"] == 8


def test_maps_that_a_runtime_adds_itself_belong_to_their_file(shop):
    objects, _ = chain(shop, 2, extra=KEEP_BLOB)
    program = shop.link(*objects, main="linking/no_files.c")
    found = report([profile(shop, program, "with files")], program)
    assert found["total"] == view("--stats", program)["files"][0]["counts"]["statepoints"]
    assert found["covered"] == found["total"]


@pytest.mark.parametrize("steps, depths", [
    ([1, "write", 2, "crash"], [1]), ([1, "destroy", 2], [1]), ([1, "chdir", 2], [1, 2]),
    ([1, "=it", 2], [1, 2]), ([1, "=other", 2], [1]), ([1, "write", 2, "tiny"], [1]),
    ([1, "fork"], [1])])
def test_when_the_file_is_written(shop, steps, depths):
    program = build(shop)
    shop.run(program, *steps, env={"STACKMAP_PROFILE": "it"}, cwd=shop.folder)
    assert frames_by_line([shop.folder / "it"], program) == expected_counts(*depths)
    assert not list(shop.folder.glob(".stackmap*"))


def test_each_process_has_its_own_file_and_counts(shop):
    program = build(shop)
    shop.run(program, 1, "fork", 2, env={"STACKMAP_PROFILE": f"{shop.folder}/100%%-%p"})
    files = list(shop.folder.glob("100%-[0-9]*"))
    assert len(files) == 2 and frames_by_line(files, program) == expected_counts(1, 2, 2)


def test_paths_that_cannot_work_are_refused_at_the_start(shop):
    program = build(shop)
    for path, status, cause in [("/absent/p", "SM_ERR_IO", "No such file"),
                                (str(shop.folder), "SM_ERR_IO", "not a regular file"),
                                ("%d", "SM_ERR_ARGUMENT", "followed by p")]:
        shop.assert_refused(program, status, cause, env={"STACKMAP_PROFILE": path})
    shop.assert_refused(program, "SM_ERR_IO", "too large", arguments=["tiny", "write"],
                        env={"STACKMAP_PROFILE": str(shop.folder / "p")})


@pytest.mark.parametrize("identity, cause", [("sha1", "build ID"), ("none", "map hash"),
                                             ("0x01", "same build ID")])
def test_a_rebuilt_binary_is_refused(shop, identity, cause):
    program = build(shop, f"-Wl,--build-id={identity}")
    made = profile(shop, program, 1)
    padding = 'module asm ".text; .fill 40"\n'
    build(shop, f"-Wl,--build-id={identity}", extra=padding).rename(program)
    done = run(SMDUMP, "--coverage", made, program, check=False)
    assert_bad_input(done, "was rebuilt", cause)
    assert not done.stdout


def test_the_report(shop):
    program = build(shop)
    made = profile(shop, program, 3)
    text = run(SMDUMP, "--coverage", made, program).stdout
    text = re.sub(r"\+0x\w+", "", re.sub(" +", " ", text))
    assert text == """\
 50.0% 2 of 4 safepoints were on the stack in a scan

By file
 66.6% 2 of 3 /source/counted.lang
 0.0% 0 of 1 (no line information)

By function
 66.6% 2 of 3 recurse
 0.0% 0 of 1 unused

Never seen
 recurse at /source/counted.lang:13
 unused

Hottest by frames
 frames roots
 1200 1200 recurse at /source/counted.lang:11
 400 400 recurse at /source/counted.lang:12

Hottest by roots
 frames roots
 1200 1200 recurse at /source/counted.lang:11
 400 400 recurse at /source/counted.lang:12
"""
    assert report([made], "--exclude", "un*", program)["total"] == 3
    for options, status in [("50", 0), ("50.1%", 1), ("66.6 --exclude unused", 0), ("50,1", 2),
                            ("1 --exclude *", 1), ("101", 2), ("nan", 2)]:
        assert run(SMDUMP, "--coverage", made, program, "--fail-under", *options.split(),
                   check=False).returncode == status
    assert_bad_input(run(SMDUMP, "--coverage", made, made, program, check=False), "of its own")


def test_genhtml_renders_the_demo(shop):
    """LLVM's own rewrite gives records to calls that never collect, so some are not covered."""
    made, tracefile = shop.new_path(".profile"), shop.new_path(".info")
    text = for_llvms_rewrite(ROOT / "examples/binary_trees.ll").replace("declare", "; declare")
    binary = shop.link_alone(shop.compile(text, optimise=False), BUILD / "examples/semispace.o",
                             BUILD / "examples/binary_trees_main.o", shop.target.library("a"))
    run(binary, env={"STACKMAP_PROFILE": str(made)})
    tracefile.write_text(run(SMDUMP, "--coverage", made, "--lcov", binary).stdout)
    done = run(tool("genhtml"), "--branch-coverage", "-o", shop.folder / "html", tracefile,
               cwd=ROOT)
    assert not done.stderr
    assert "(4 of 7 lines)" in done.stdout and "(4 of 8 branches)" in done.stdout
    assert "(2 of 3 functions)" in done.stdout
    page = next(shop.folder.glob("html/**/binary_trees.lang.gcov.html")).read_text()
    assert re.search(r"6130 : +let node = new Node", page)


def build_inlined(shop):
    text = run(tool("clang-19"), "-O2", "-g", "-fPIC", "-Xclang", "-disable-llvm-passes", "-S",
               "-emit-llvm", "-o-", PROGRAMS / "profiled/inlined.c").stdout
    written, made = shop.new_path(".ll"), shop.new_path(".o")
    written.write_text(re.sub(r"^(define .*?)( !dbg !\d+ \{)$", r'\1 gc "statepoint-example"\2',
                              text, flags=re.MULTILINE))
    shop.clang("-c", written, "-o", made)
    return made


def genhtml_2():
    unpacked = BUILD / "lcov-2/usr"
    if not unpacked.exists():
        lacking(unpacked)
    return ["perl", f"-I{unpacked}/lib/lcov", unpacked / "bin/genhtml"]


@pytest.mark.parametrize("genhtml", [lambda: [tool("genhtml")], *[genhtml_2] * FULL],
                         ids=["1.16", "2"][:1 + FULL])
def test_a_safepoint_counts_for_every_line_of_its_inline_chain(shop, genhtml):
    program = shop.link_alone(shop.compile_c("profiled/stress.c"), build_inlined(shop),
                              shop.target.library("a"))
    made, tracefile = profile(shop, program), shop.new_path(".info")
    assert [(one["file"].split("profiled/")[1], one["covered"], one["total"])
            for one in report([made], program)["files"]] == [("inlined.c", 2, 4),
                                                             ("inlined.h", 1, 2)]
    assert re.search(r"never\+0x\w+ at \S+/inlined.h:9:12, inlined at \S+/inlined.c:6:13\n",
                     run(SMDUMP, "--coverage", made, program).stdout)

    tracefile.write_text(run(SMDUMP, "--coverage", made, "--lcov", program).stdout)
    assert re.findall(r"^(?:DA|FNDA):(.*)", tracefile.read_text(), re.MULTILINE) == [
        "0,never", "1,own_helper", "2,run", "6,0", "11,1", "16,1", "17,0", "18,1", "1,fresh", "9,1"]
    done = run(*genhtml(), "--branch-coverage", "-o", shop.folder / "html", tracefile)
    # Release 2 would like a line for each function's end, which 1.16 would take for its name.
    assert "(4 of 6 lines)" in done.stdout
    assert not re.search(r"ERROR|WARNING(?!: \(unsupported\) Function begin/end)", done.stderr)


@pytest.mark.parametrize("is_shared", [False, True])
def test_calls_that_never_collect_can_be_left_out(shop, is_shared):
    made = build_inlined(shop)
    managed = shop.link_alone("-shared", made) if is_shared else made
    program = shop.link_alone(shop.compile_c("profiled/stress.c"), managed,
                              shop.target.library("a"))
    command = [SMDUMP, "--coverage", profile(shop, program, "all"),
               managed if is_shared else program, "--fail-under=100"]
    assert "3 of 4 safepoints" in run(*command, check=False).stderr
    assert "3 of 3 " in run(*command, "--leaf", "log_*").stdout
    assert "a scan saw the call" in run(*command, "--leaf=allocate", check=False).stderr


@pytest.mark.parametrize("name, identity", [("", "0x00f1"), ("-merged", "0x00f1"),
                                            ("-merged", "none")])
def test_version_1_files_open_whole(shop, name, identity):
    library = shop.link_alone("-shared", f"-Wl,--build-id={identity}", "-Wl,-Ttext=0x4000",
                              "-nostdlib", DATA / "list-v2.s", quiet=False)
    found = report([DATA / f"version-1{name}.profile"], library)
    assert [int(site["frames"]) for site in found["safepoints"]] == [500, 5 * 4950, 500, 500]


def test_unknown_sections_are_skipped(shop):
    parts = sections(FIXTURE.read_bytes())
    done, merged = merge(shop, write_profile([(99, 6, b"later"), *parts[::-1]]))
    assert done.returncode == 0 and sections(merged.read_bytes())[1][2] == parts[1][2]


def test_malformed_profiles(shop):
    whole = FIXTURE.read_bytes()
    modules, counts = sections(whole)
    for content, cause in [
        (write_profile([modules, counts], version=2), "version 2 needs a newer"),
        (write_profile([modules, (2, 0, counts[2] + b"\0")]), "left over"),
        (write_profile([modules, (2, 0, counts[2][:-1])]), "counts section"),
        (write_profile([(1, 0, modules[2] + b"\1"), counts]), "modules section"),
        (write_profile([modules]), "missing"), (write_profile([modules, counts, counts]), "twin"),
        (write_profile([(1, 1, modules[2]), counts], claimed=2**40), "limit is 256 MiB"),
        (write_profile([(1, 1, modules[2]), (2, 1, counts[2])], claimed=999), "zlib"),
        (whole + whole, "merging"), (b"\x7fELF", "not a profile"),
        *((whole[:size], "truncated") for size in range(1, len(whole), 7)),
        *((whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1:], "") for at in range(len(whole))),
    ]:
        done, merged = merge(shop, content)
        assert_bad_input(done, "given: ", cause)
        assert not merged.exists()
