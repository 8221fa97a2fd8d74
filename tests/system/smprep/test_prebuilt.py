"""What works from a prebuilt index, what `smprep --index` refuses, and the stored format."""

import os
import re
import resource
import signal

import debuggee
import pytest
from linking import chain
from prebuilt import assert_not_indexed, compacted_chain, describe, shipped_sites, sites_library
from profiles import expected_counts, frames_by_line, profile
from toolchain import AARCH64, EACH_TARGET, SMPREP, run, source, tool
from views import DATA, SMDUMP, assert_bad_input, functions, view

each_target = pytest.mark.parametrize("config", EACH_TARGET, ids=str)
HEADER_SIZE, BUCKET_SIZE = 128, 64


def index_at(data):
    return data.rindex(b"SMINDEX\n\x02\0\0\0")


def patched(shop, path, offset, new):
    made = shop.new_path(path.suffix)
    data = bytearray(path.read_bytes())
    start = index_at(data) + offset
    data[start:start + len(new)] = new
    made.write_bytes(data)
    made.chmod(0o755)
    return made


def plugin(shop, size, *flags, padding=0):
    """With padding, its index takes pages of its own."""
    calls = "call void @gc_collect()\n" * 100
    unused = "".join(f'define void @padding{i}() #0 gc "statepoint-example" {{\n{calls}ret void }}'
                     for i in range(padding // 100))
    made = shop.compile(source("linking/plugin.ll", SIZE=size) + unused, optimise=False)
    return shop.index(shop.link_alone("-shared", *flags, shop.compact(made)))


@pytest.fixture
def loader(shop):
    return shop.link("-rdynamic", main="linking/loader.c")


@each_target
def test_lookups_give_what_the_map_gives(shop):
    from_map = describe(shop, sites_library(shop))
    assert all(words in from_map for words in [
        "id 7 ", "id 8 ", "id 9 ", "5000000000", "live-out", "derived", "object",
        "results 1234 69213"])
    assert describe(shop, shipped_sites(shop)) == from_map


@each_target
@pytest.mark.parametrize("version", [1, 2])
def test_the_stored_fixture(shop, version):
    fixture = DATA / f"index-version-{version}-{shop.target.name}.so"
    assert describe(shop, fixture) == fixture.with_suffix(".txt").read_text()
    assert "error" not in run(SMDUMP, "--check", fixture).stdout


def without_places(listed):
    return [(function["stack_size"], [{**record, "address": None}
                                      for record in function["records"]])
            for function in listed]


@each_target
def test_smdump_shows_what_the_map_shows(shop):
    plain = sites_library(shop)
    shipped = shipped_sites(shop)
    listed = functions(shipped)
    assert without_places(listed) == without_places(functions(plain))
    record = listed[0]["records"][1]
    found = view("--lookup", record["address"], shipped)["files"][0]["functions"]
    assert [one["records"] for one in found] == [[record]]

    ours, theirs = (view("--stats", path)["files"][0] for path in (shipped, plain))
    assert ours["prebuilt_index"] and not theirs["prebuilt_index"]
    assert ours["roots_histogram"] == theirs["roots_histogram"]
    assert ours["section_bytes"] < theirs["section_bytes"]


@each_target
@pytest.mark.parametrize("mode", ["-pie", "-static"])
def test_no_section_headers_no_file_and_no_descriptor(shop, mode):
    objects, expected = compacted_chain(shop, 2)
    program = shop.index(shop.link(mode, *objects, main="prebuilt/no_files.c"))
    run(tool("llvm-objcopy-19"), "--strip-sections", program)
    assert functions(program) and not run(SMDUMP, "--check", program).stdout
    assert int(shop.run(program, program).stdout) == expected and not program.exists()


@each_target
@pytest.mark.parametrize("build_id", ["sha1", "none"])
@pytest.mark.parametrize("padding", [0, 3000])
def test_libraries_come_and_go(shop, loader, build_id, padding):
    first, second = (plugin(shop, size, f"-Wl,--build-id={build_id}", padding=padding)
                     for size in (40, 72))
    done = shop.run(loader, "open", first, "sync", "stats", "run", "close", "move", second, first,
                    "open", first, "remove", first, "sync", "run", "close", "sync", "stats")
    assert done.stdout.split() == [f"safepoints={4 + padding},unchecked=0", "40", "72",
                                   "safepoints=0,unchecked=0"]


@each_target
@pytest.mark.parametrize("padding", [0, 3000])
def test_a_scan_between_dlclose_and_the_sync(shop, loader, padding):
    shop.assert_refused(loader, "SM_ERR_UNKNOWN_CODE",
                        arguments=["open", plugin(shop, 40, padding=padding), "sync", "haunt"])


def test_a_closed_librarys_file_is_overwritten(shop, loader):
    library = plugin(shop, 40, padding=3000)
    shop.assert_refused(loader, "SM_ERR_UNKNOWN_CODE",
                        arguments=["open", library, "sync", "truncate", library])


def test_the_index_of_a_library_that_cannot_be_closed_stays_in_its_files_pages(shop):
    def bytes_with(padding):
        program = shop.link("-rdynamic", "-Wl,--no-as-needed", plugin(shop, 40, padding=padding),
                            main="linking/loader.c")
        return int(shop.run(program, "sync", "bytes").stdout)

    assert bytes_with(9000) - bytes_with(3000) < 4096


@pytest.mark.parametrize("name, bridge, handler", [
    ("in_narrow.ll", "through_narrow", "visit_narrow"),
    ("in_object.ll", "through_object", "visit_object")])
def test_a_missing_handler(shop, name, bridge, handler):
    made = shop.compile(source(name) + source("frames/across_bridge.ll", BRIDGE=bridge),
                        optimise=False)
    done = shop.run(shop.ship(shop.link(made, main="prebuilt/no_handlers.c")), check=False)
    assert done.returncode == 1 and handler in done.stdout


@each_target
def test_the_same_input_gives_the_same_bytes(shop):
    objects, _ = chain(shop, 2, prepare=False)
    compacted = [shop.compact(made) for made in objects]
    assert shop.compact(objects[0]).read_bytes() == compacted[0].read_bytes()
    program, copy = shop.link(*compacted), shop.new_path(".exe")
    run(SMPREP, "--index", program, "-o", copy, env={"MALLOC_PERTURB_": "85"})
    assert b"SMINDEX\n\x02" not in program.read_bytes()
    run(SMPREP, "--index", program)
    assert program.read_bytes() == copy.read_bytes() and os.access(copy, os.X_OK)

    def assert_left_alone(path, *options):
        before = path.stat()
        run(SMPREP, *options, path)
        assert (path.stat().st_ino, path.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)

    assert_left_alone(compacted[0], "--compact")
    assert_left_alone(compacted[0])
    assert_left_alone(program, "--index")
    run(shop.target.gnu("strip"), program)
    assert_left_alone(program, "--index")
    assert_not_indexed(program, "other options", options=["--statepoints-by-shape"])


def test_a_run_that_is_cut_short_can_be_finished(shop):
    objects, _ = compacted_chain(shop, 1)
    program, whole, other_name = shop.link(*objects), shop.new_path(".exe"), shop.new_path(".exe")
    run(SMPREP, "--index", program, "-o", whole)
    limit = index_at(whole.read_bytes()) + HEADER_SIZE
    done = run(SMPREP, "--index", program, check=False,
               preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
    assert done.returncode == -signal.SIGXFSZ
    shop.assert_refused(program, "SM_ERR_NO_MAP", "smprep --index")

    os.link(program, other_name)
    before = program.read_bytes()
    run(SMPREP, "--index", program)
    assert program.read_bytes() == whole.read_bytes() and other_name.read_bytes() == before


def test_another_cpus_smprep_gives_the_same_bytes(shop):
    objects, _ = chain(shop, 2, prepare=False)
    foreign = [*AARCH64.emulator, AARCH64.library("a").parents[1] / "smprep"]
    made = shop.new_path(".o")
    run(*foreign, "--compact", objects[0], "-o", made)
    program = shop.link(made, *map(shop.compact, objects[1:]))
    assert made.read_bytes() == shop.compact(objects[0]).read_bytes()
    made = shop.new_path(".exe")
    run(*foreign, "--index", program, "-o", made)
    run(SMPREP, "--index", program)
    assert made.read_bytes() == program.read_bytes()


@pytest.mark.parametrize("name, attributes, code", [
    ("frames/derived.ll", "nounwind", "no-unwind"),
    ("frames/growing_tail_call.ll", "uwtable", "tail-call")])
def test_a_finding_fails_the_build(shop, name, attributes, code):
    text = source(name).replace('"frame-pointer"="all"', "")
    plain = shop.link(shop.compile(text, optimise=False, attributes=attributes))
    program = shop.link_compacted(plain)
    findings = run(SMDUMP, "--check", plain, check=False).stdout.splitlines()
    assert findings and all(f"[{code}]" in finding for finding in findings)
    assert_not_indexed(program, *(finding.split(": ", 1)[1] for finding in findings))
    allowed = run(SMPREP, "--index", f"--allow={code}", program, check=False)
    assert (allowed.returncode == 0) == (code == "tail-call")


def test_options_say_what_records_are(shop):
    library = sites_library(shop, "--other-ids=9")
    assert_not_indexed(library, "record 7 ", "[ambiguous]", "--statepoint-ids")
    assert_not_indexed(library, "record 9 ", options=["--statepoint-ids=7"])
    assert_not_indexed(library, "record 8 should be a statepoint",
                       options=["--statepoint-ids=7..9"])
    shop.index(library, "--statepoint-ids=0..0xff", "--other-ids=8..9")
    assert describe(shop, library) == describe(shop, sites_library(shop))


def test_an_index_that_outgrows_its_room(shop):
    values = ", ".join(f"i64 {i}" for i in range(20))
    calls = ("call void @gc_collect()\ncall void (i64, i32, ...) @llvm.experimental.stackmap("
             f"i64 7, i32 0, i64 0, i64 0, i64 0, {values})\n")
    made = shop.compile("declare void @llvm.experimental.stackmap(i64, i32, ...)\n"
                        f"define void @f() #0 {{\n{calls * 100}ret void }}")
    library = shop.link_alone("-shared", shop.compact(made))
    done = assert_not_indexed(library, "give smprep --compact", options=["--other-ids=7"])
    for remedy in ["--other-ids=7", re.search(r"--extra-room=\d+", done.stderr)[0]]:
        shop.index(shop.link_alone("-shared", shop.compact(made, remedy)), "--other-ids=7")


def test_a_later_version_or_a_damaged_header(shop):
    objects, _ = compacted_chain(shop, 1)
    program = shop.index(shop.link(*objects))
    later = patched(shop, program, 8, b"\x03")
    shop.assert_refused(later, "SM_ERR_UNSUPPORTED", "version 3", "later libstackmap")
    assert_bad_input(run(SMDUMP, "--check", later, check=False), "version 3")
    start = index_at(data := program.read_bytes())
    for offset in [0, 7, *range(12, HEADER_SIZE + 2 * BUCKET_SIZE, 4)]:
        damaged = patched(shop, program, offset, bytes([data[start + offset] ^ 0x40]))
        shop.assert_refused(damaged, "SM_ERR_MALFORMED", "index is damaged")
        damaged.unlink()


def test_a_damaged_table(shop, loader):
    library = patched(shop, plugin(shop, 40, padding=100), 1000, b"odd")
    assert_bad_input(run(SMDUMP, "--check", library, check=False), "fails its checksum")
    shop.assert_refused(loader, "SM_ERR_MALFORMED", "fails its checksum",
                        arguments=["open", library, "sync"])


@pytest.mark.parametrize("old, new, words", [
    (b"\xff\xd0", b"\x40\x50", "follows no call"),
    (b"\x83\x02", b"\x86\x02", "the unwind data disagree")], ids=["code", "unwind data"])
def test_check_holds_the_index_against_the_file(shop, old, new, words):
    made = shop.compile("""define i64 @f(ptr %callee, i64 %kept) #0 gc "statepoint-example" {
                             call void %callee()
                             ret i64 %kept
                           }""", optimise=False)
    library = shop.index(shop.link_alone("-shared", "-nostdlib", shop.compact(made)))
    data = library.read_bytes().replace(b"\xff\xd7", b"\xff\xd0")
    assert data.count(old) == 1
    library.write_bytes(data.replace(old, new))
    done = run(SMDUMP, "--check", library, check=False)
    assert done.returncode == 1 and words in done.stdout


@pytest.mark.parametrize("identity", ["sha1", "none"])
def test_coverage(shop, identity):
    made = shop.compile(source("profiled/counted.ll"), optimise=False)
    program = shop.link_alone(f"-Wl,--build-id={identity}", shop.compile_c("profiled/counting.c"),
                              shop.compact(made), shop.target.library("a"))
    run(SMPREP, "--index", program)
    run("objcopy", "--remove-section=.line.stackmaps*", program)
    assert frames_by_line([profile(shop, program, 3, 50)], program) == expected_counts(3, 50)


def test_a_process_and_its_core(shop):
    """The program is indexed, its library has a plain map, and it adds code as a JIT does."""
    program = debuggee.build(shop)
    program.path = shop.link_compacted(program.path)
    run(SMPREP, "--index", program.path)
    run(shop.target.gnu("strip"), program.path)
    with debuggee.started(shop, program, "plain", "fiber") as running:
        expected = debuggee.scanned_roots(running)
        assert [len(roots) for roots in expected.values()] == [15, 15]
        debuggee.require_ptrace(running)
        assert debuggee.listed_roots(view("--pid", running.process.pid)) == expected
        core = debuggee.dump_core(shop, running)
    assert debuggee.listed_roots(view("--core", core, program.path)) == expected


def test_arguments_from_files(shop):
    objects, expected = chain(shop, 2, prepare=False)
    odd = [made.rename(shop.folder / name) for made, name in zip(objects, ["a b.o", "c'.o",
                                                                           "@d.o"])]
    (shop.folder / "inner").write_text("c\\'.o\r\n\t@d.o")
    (shop.folder / "empty").touch()
    (shop.folder / "outer").write_text("--compact 'a b'.o @inner @empty\n")
    run(SMPREP, "@outer", cwd=shop.folder)
    shop.stress(shop.index(shop.link(*odd)), expected=expected)

    (shop.folder / "loop").write_text("@loop @loop")
    assert_bad_input(run(SMPREP, "@loop", cwd=shop.folder, check=False), "itself")
    assert_bad_input(run(SMPREP, "@absent", cwd=shop.folder, check=False), "No such file")


@pytest.mark.parametrize("mode", [[], ["--compact"], ["--index"]], ids=str)
def test_a_fifo_or_a_device_is_refused_at_once(shop, mode):
    os.mkfifo(fifo := shop.folder / "fifo")
    for name in [fifo, f"@{fifo}", "/dev/zero", "-"]:
        assert_bad_input(run(SMPREP, *mode, name, check=False), "not a regular file")


def test_the_wrong_kind_of_file(shop):
    objects, _ = chain(shop, 1)
    assert_not_indexed(objects[0], "this is an object")
    assert_not_indexed(shop.link(*objects), "run smprep --compact on its objects")
    assert_not_indexed(shop.link_alone("-shared", shop.compile_c("bridges.c")), "no stack map")
    assert_not_indexed(next(shop.folder.glob("*.ll")), "not a linked ELF")
    os.mkfifo(fifo := shop.folder / "fifo")
    assert_bad_input(run(SMPREP, objects[0], "-o", fifo, check=False), "not a regular file")

    foreign, bsd = shop.new_path(".o"), shop.new_path(".a")
    run(tool("llc-19"), "-mtriple=powerpc64le", "-filetype=obj", "-o", foreign, input="""
        define void @site() {
          call void (i64, i32, ...) @llvm.experimental.stackmap(i64 1, i32 0)
          ret void
        }""")
    run(tool("llvm-ar-19"), "--format=bsd", "rc", bsd, *objects)
    assert_bad_input(run(SMPREP, "--compact", foreign, check=False), "use plain smprep")
    assert_bad_input(run(SMPREP, "--compact", bsd, check=False), "--format=gnu")


@pytest.mark.parametrize("arguments", [
    "--compact --index a", "-o c a b", "--index", "--index --extra-room=1 a", "--other-ids=1 a",
    "--index --other-ids=2..1 a", "--index --other-ids=-1 a", "--index --other-ids= a",
    "--index --other-ids=18446744073709551616 a", "--compact --extra-room=1k a"])
def test_wrong_usage(arguments):
    assert run(SMPREP, *arguments.split(), check=False).returncode == 2
