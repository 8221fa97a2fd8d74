"""Objects under every linker, in every kind of program."""

import os

import pytest
from linking import LINKERS, MATRIX, RUN_PLUGIN, chain
from toolchain import AARCH64, BUILD, EACH_TARGET, ROOT, SMPREP, Config, run, source, tool


@pytest.mark.parametrize("mode", ["-no-pie", "-pie"])
def test_many_untouched_objects(shop, mode):
    objects, expected = chain(shop, 12, prepare=False)
    counted = shop.stress(shop.link(mode, *objects, quiet=False), expected=expected)
    assert counted.roots == 24 * 25 // 2


@pytest.mark.parametrize("mode", ["-no-pie", "-pie"])
def test_untouched_version_2_code(shop, mode):
    shop.stress(shop.link(mode, ROOT / "tests/data/list-v2.s", quiet=False), expected=5050)


@pytest.mark.parametrize("config, linker, mode", MATRIX)
def test_link_matrix(shop, linker, mode):
    objects, expected = chain(shop, 2)
    for collect in ([], ["-Wl,--gc-sections"]):
        flags = [*shop.linker(linker), *collect]
        mapped = program = None
        if mode == "-shared":
            mapped = shop.link_alone(mode, *flags, *objects)
            program = shop.link(*flags, mapped)
        else:
            mapped = program = shop.link(mode, *flags, *objects)
        assert "TEXTREL" not in run("readelf", "-d", mapped).stdout
        shop.stress(program, expected=expected)
        run(shop.target.gnu("strip"), mapped)
        shop.stress(program, expected=expected)


def test_a_mix_of_prepared_and_untouched_objects_under_mold(shop):
    objects, expected = chain(shop, 2, prepare=False)
    run(SMPREP, objects[1])
    program = shop.link("-no-pie", *shop.linker("mold"), *objects)
    assert run("readelf", "-SW", program).stdout.count(" .llvm_stackmaps") == 2
    shop.stress(program, expected=expected)


def test_a_dropped_map_is_detected(shop):
    objects, _ = chain(shop, 1, prepare=False)
    program = shop.link("-no-pie", "-Wl,--gc-sections", *objects)
    shop.assert_refused(program, "SM_ERR_NO_MAP", "smprep", flags=["SM_INDEX_REQUIRE_MAP"])


@pytest.mark.parametrize("config", EACH_TARGET, ids=str)
@pytest.mark.parametrize("linker", LINKERS)
@pytest.mark.parametrize("sizes", [(8, 8), (8, 200), (200, 8)], ids=str)
def test_copies_of_an_inline_function(shop, linker, sizes):
    objects = [shop.compile(source("linking/inline_copy.ll", SIZE=size, USER=user), optimise=False)
               for size, user in zip(sizes, ["unused", "run"])]
    program = shop.link(*shop.linker(linker), *objects)
    assert run(BUILD / "smdump", program).stdout.count("Num Functions: 2") == 2
    shop.stress(program, expected=33)


@pytest.mark.parametrize("config", EACH_TARGET, ids=str)
@pytest.mark.parametrize("linker", LINKERS)
@pytest.mark.parametrize("how", ["interposed", "address taken"])
def test_a_shared_objects_function_bound_elsewhere(shop, linker, how):
    flags = shop.linker(linker)
    plugin = shop.compile(source("linking/plugin.ll", SIZE=40), optimise=False)
    library = shop.link_alone("-shared", *flags, plugin)
    assert " work + 0" in run("readelf", "-rW", library).stdout
    ours = "define void @work() { ret void }" if how == "interposed" else (
        "declare dso_local void @work()\ndefine ptr @take() { ret ptr @work }")
    made = shop.compile(RUN_PLUGIN + ours, model="static")
    program = shop.link("-no-pie", *flags, made, library)
    symbol = next(line for line in run("readelf", "--dyn-syms", "-W", program).stdout.splitlines()
                  if line.endswith(" work"))
    # For AArch64, gold alone takes the address without a canonical PLT entry.
    assert int(symbol.split()[1], 16) != 0 or (shop.target, linker) == (AARCH64, "gold")
    assert shop.stress(program).roots == 2


@pytest.mark.parametrize("config", EACH_TARGET, ids=str)
@pytest.mark.parametrize("place", ["-pie", "-static", "-shared"])
def test_a_scan_from_a_constructor(shop, place):
    objects, expected = chain(shop, 1)
    parts = [shop.compile_c("linking/constructor.c"), *objects]
    if place == "-shared":
        parts = ["-Wl,--no-as-needed", shop.link_alone("-shared", *parts, *shop.runtime())]
    else:
        parts += [place, *shop.runtime()]
    program = shop.link_alone(shop.compile_c("linking/empty_main.c"), *parts)
    shop.stress(program, expected=expected)
    if place == "-shared" and shop.config == Config():
        shop.stress("/lib64/ld-linux-x86-64.so.2", program, expected=expected)


def test_a_program_run_by_naming_the_loader(shop):
    objects, expected = chain(shop, 1)
    shop.stress("/lib64/ld-linux-x86-64.so.2", shop.link(*objects), expected=expected)


@pytest.mark.parametrize("config", EACH_TARGET, ids=str)
def test_smprep_sets_the_flags_once(shop):
    made = shop.compile(source("linking/ends.ll"), prepare=False)
    before, dump = made.read_bytes(), run(tool("llvm-readobj-19"), "--stackmap", made).stdout
    made.chmod(0o640)
    earlier, link = made.with_name("earlier"), made.with_name("link")
    os.link(made, earlier)
    link.symlink_to(made)
    run(SMPREP, link)

    assert link.is_symlink() and earlier.read_bytes() == before
    assert made.stat().st_mode & 0o777 == 0o640
    assert sum(a != b for a, b in zip(before, made.read_bytes())) == 3
    assert " WAR " in run("readelf", "-SW", made).stdout
    assert run(tool("llvm-readobj-19"), "--stackmap", made).stdout == dump
    assert not list(made.parent.glob(".*"))

    for path in (made, shop.compile_c("main.c")):
        prepared = path.stat()
        run(SMPREP, path)
        assert (path.stat().st_ino, path.stat().st_mtime_ns) == (prepared.st_ino,
                                                                 prepared.st_mtime_ns)


def test_smprep_refuses_what_is_not_an_object(shop):
    made = shop.compile(source("linking/ends.ll"), prepare=False)
    archive, cut = shop.new_path(".a"), shop.new_path(".o")
    run("ar", "rcT", archive, made)
    cut.write_bytes(made.read_bytes()[:-8])
    causes = {archive: "thin archive", cut: "truncated", next(shop.folder.glob("*.bc")): "bitcode",
              next(shop.folder.glob("*.ll")): "not an ELF", shop.folder: "directory",
              shop.link_alone("-shared", shop.compile_c("main.c")): "linked already"}
    before = {path: path.read_bytes() for path in causes if path.is_file()}
    done = run(SMPREP, *causes, made, check=False)
    assert done.returncode == 1
    assert all(cause in line for cause, line in zip(causes.values(), done.stderr.splitlines(),
                                                    strict=True))
    assert before == {path: path.read_bytes() for path in before}
    assert " WAR " in run("readelf", "-SW", made).stdout
