"""Compacted objects under every linker, and the links that must not lose a map in silence."""

import re

import pytest
from linking import KEEP_BLOB, LINKERS, MATRIX, RUN_PLUGIN, chain
from prebuilt import assert_not_indexed, compacted_chain
from toolchain import EACH_TARGET, ROOT, SMPREP, run, source, tool
from views import SMDUMP, assert_bad_input, functions, view

every_linker = pytest.mark.parametrize("linker", LINKERS)
COLLECT = "-Wl,--gc-sections"


def statepoints_in(path):
    return view("--stats", path)["files"][0]["counts"]["statepoints"]


@pytest.mark.parametrize("config, linker, mode", MATRIX)
def test_link_matrix(shop, linker, mode):
    objects, expected = compacted_chain(shop, 2)
    for collect in ([], [COLLECT]):
        flags = [*shop.linker(linker), *collect]
        if mode == "-shared":
            mapped = shop.link_alone(mode, *flags, *objects)
            program = shop.link(*flags, mapped)
        else:
            mapped = program = shop.link(mode, *flags, *objects)
        assert "TEXTREL" not in run("readelf", "-d", mapped).stdout
        shop.index(mapped)
        shop.stress(program, expected=expected, flags=["SM_INDEX_NO_FILES", "SM_INDEX_REQUIRE_MAP"])


def unused_functions(shop, name, *flags):
    """Enough that some lie as far into their section as live code does into the program."""
    body = source("linking/link.ll", NEXT="last_link").split("\n", 2)
    copies = [re.sub("@(helper|THIS)", rf"@{name}\g<1>{i}", body[2]) for i in range(100)]
    return shop.compact(shop.compile("\n".join([body[1], *copies]), *flags))


@every_linker
@pytest.mark.parametrize("sections", [["-function-sections"], []], ids=["many", "one"])
def test_dead_functions_are_dropped(shop, linker, sections):
    objects, expected = compacted_chain(shop, 1)
    dead = unused_functions(shop, "dead", *sections)
    flags = ["-pie", *shop.linker(linker)]
    live = sum(map(statepoints_in, objects))
    assert statepoints_in(shop.index(shop.link(*flags, dead, *objects))) == live + 400
    program = shop.index(shop.link(*flags, COLLECT, dead, *objects))
    assert statepoints_in(program) == live
    shop.stress(program, expected=expected)


@every_linker
def test_a_program_whose_managed_code_is_all_dead(shop, linker):
    made = shop.compact(shop.compile(source("linking/plugin.ll", SIZE=40), optimise=False))
    empty = shop.compile("define i64 @run() #0 { ret i64 0 }")
    program = shop.index(shop.link(*shop.linker(linker), COLLECT, made, empty))
    shop.assert_refused(program, "SM_ERR_NO_MAP", flags=["SM_INDEX_REQUIRE_MAP"])


@pytest.mark.parametrize("config", EACH_TARGET, ids=str)
@every_linker
@pytest.mark.parametrize("sizes", [(8, 8), (8, 200), (200, 8)], ids=str)
def test_copies_of_an_inline_function(shop, linker, sizes):
    objects = [shop.compile(source("linking/inline_copy.ll", SIZE=size, USER=user), optimise=False)
               for size, user in zip(sizes, ["unused", "run"])]
    program = shop.link(*shop.linker(linker), *map(shop.compact, objects))
    shop.stress(shop.index(program), expected=33)


@pytest.mark.parametrize("linker", ["gold", "lld", "mold"])
def test_folded_code(shop, linker):
    flags = [*shop.linker(linker), "-Wl,--icf=all"]
    objects, expected = compacted_chain(shop, 1)
    twins = unused_functions(shop, "twin", "-function-sections")
    program = shop.index(shop.link(*flags, twins, *objects))
    assert statepoints_in(program) < 100
    shop.stress(program, expected=expected)

    unlike = shop.compile(source("refused/folded.ll"), "-function-sections", optimise=False)
    assert_not_indexed(shop.link(*flags, shop.compact(unlike)), "--icf=none", "[conflict]")


@every_linker
def test_a_shared_objects_function_bound_elsewhere(shop, linker):
    plugin = shop.compile(source("linking/plugin.ll", SIZE=40), optimise=False)
    library = shop.index(shop.link_alone("-shared", *shop.linker(linker), shop.compact(plugin)))
    plain = shop.compile(RUN_PLUGIN + "define void @work() { ret void }")
    assert shop.stress(shop.link(plain, library)).roots == 2


@every_linker
def test_exported_functions_without_unwind_data(shop, linker):
    """Their sections have no symbols yet, so all the others are renumbered."""
    text = source("linking/plugin.ll", SIZE=40).replace("define void @work", "$work = comdat any\n"
                                                        "define weak_odr void @work")
    made = shop.compile(text.replace('@work() #0', '@work() #0 comdat') +
                        "@taken = global ptr @entry", "-function-sections", "-addrsig",
                        "-no-x86-call-frame-opt", optimise=False, attributes="nounwind")
    compacted = shop.compact(made)

    def describe(path):
        text = run(tool("llvm-readobj-19"), "--addrsig", "-g", "-r", path).stdout
        return sorted(re.findall(r"(?:Sym:|Signature:|PLT32) (?!__start)(\w+)", text))

    assert {"entry", "work"} <= set(describe(made)) and describe(compacted) == describe(made)
    library = shop.link_alone("-shared", *shop.linker(linker), compacted)
    program = shop.link(shop.compile(RUN_PLUGIN), shop.index(library, "--trust-stack-sizes"))
    assert shop.stress(program, expected=40).roots == 2


@every_linker
def test_a_weak_function_that_another_overrides(shop, linker):
    objects, expected = compacted_chain(shop, 1)
    weak = shop.compile(source("linking/link.ll", THIS="last_link", NEXT="link0").replace(
        "define i64", "define weak i64"))
    shop.stress(shop.index(shop.link(*shop.linker(linker), shop.compact(weak), *objects)),
                expected=expected)


def join(shop, linker, *objects):
    made = shop.new_path(".o")
    run(tool({"lld": "ld.lld-19"}.get(linker, f"ld.{linker}")), "-r", *objects, "-o", made)
    return made


# gold reads no group that mold has written.
@pytest.mark.parametrize("linker, last", [(linker, last) for linker in LINKERS for last in LINKERS
                                          if (linker, last) != ("mold", "gold")])
def test_partial_links(shop, linker, last):
    objects, expected = compacted_chain(shop, 3)
    joined = join(shop, linker, *objects[:2])
    dead = join(shop, linker, unused_functions(shop, "one"), unused_functions(shop, "two"))
    flags = ["-pie", *shop.linker(last)]
    shop.stress(shop.index(shop.link(*flags, objects[2], joined, objects[3])), expected=expected)

    run(SMPREP, "--compact", joined, dead)
    program = shop.index(shop.link(*flags, COLLECT, dead, joined, *objects[2:]))
    assert statepoints_in(program) == sum(map(statepoints_in, objects))
    shop.stress(program, expected=expected)


@every_linker
def test_compacting_after_a_partial_link(shop, linker):
    objects, expected = chain(shop, 2, prepare=False)
    joined = shop.compact(join(shop, linker, *objects))
    shop.stress(shop.index(shop.link(COLLECT, joined)), expected=expected)

    mixed = join(shop, linker, objects[0], shop.compact(objects[1]))
    assert_bad_input(run(SMPREP, "--compact", mixed, check=False), "all or none")


def test_room_that_a_partial_link_let_go(shop):
    objects, _ = compacted_chain(shop, 2)
    program = shop.link(*shop.linker("lld"), COLLECT, objects[0], join(shop, "gold", *objects[1:]))
    assert_not_indexed(program, "again after ld -r")


@every_linker
@pytest.mark.parametrize("symbols", ["32", "64"])
def test_an_archive(shop, linker, symbols):
    objects, expected = chain(shop, 3, prepare=False)
    odd = shop.folder / "a member of no known kind, and of odd length"
    odd.write_text("odd")
    archive = shop.new_path(".a")
    run(tool("llvm-ar-19"), "rc", archive, objects[0], odd, shop.compile_c("main.c"), *objects[1:],
        env={"SYM64_THRESHOLD": "0"} if symbols == "64" else {})
    assert (b"/SYM64/" in archive.read_bytes()) == (symbols == "64")
    flags = [*shop.linker(linker), COLLECT]
    plain = shop.new_path(".a")
    run(SMPREP, archive, "-o", plain)
    shop.stress(shop.link(*flags, plain, quiet=False), expected=expected)
    run(SMPREP, "--compact", archive)
    shop.stress(shop.index(shop.link(*flags, archive, quiet=False)), expected=expected)


def test_more_sections_than_a_header_can_count(shop):
    filler = "".join(f'module asm ".section .rodata.{i},\\22a\\22"\n' for i in range(0xff00))
    objects, expected = compacted_chain(shop, 1)
    large = shop.compile(filler + source("linking/ends.ll"), "-function-sections",
                         attributes="nounwind")
    assert b".symtab_shndx" in large.read_bytes()
    program = shop.index(shop.link(objects[0], shop.compact(large)), "--trust-stack-sizes")
    shop.stress(program, expected=expected)


@every_linker
def test_a_link_with_plain_objects_too(shop, linker):
    objects, _ = chain(shop, 2)
    program = shop.link(*shop.linker(linker), shop.compact(objects[0]), *objects[1:])
    assert_not_indexed(program, "only some of the objects")
    assert "[not-indexed]" in run(SMDUMP, "--check", program, check=False).stdout
    shop.assert_refused(program, "SM_ERR_NO_MAP", "smprep --index")


@every_linker
def test_a_program_that_is_never_indexed(shop, linker):
    objects, _ = compacted_chain(shop, 1)
    assert not run(SMDUMP, "--check", *objects).stdout
    program = shop.link(*shop.linker(linker), COLLECT, *objects)
    for _ in range(2):
        shop.assert_refused(program, "SM_ERR_NO_MAP", "smprep --index", "before it is stripped",
                            flags=["SM_INDEX_NO_FILES"])
        assert "[not-indexed]" in run(SMDUMP, "--check", program, check=False).stdout
        run("strip", program)
    assert_not_indexed(program, "stripped before it was indexed")


@every_linker
def test_an_object_that_is_stripped_before_the_link(shop, linker):
    objects, _ = compacted_chain(shop, 2)
    run("strip", "--strip-debug", objects[1])
    assert_bad_input(run(SMPREP, "--compact", objects[1], check=False), "was stripped")
    assert_not_indexed(shop.link(*shop.linker(linker), *objects), "1 of its objects' 3 maps")


def test_a_link_that_discards_the_note(shop):
    objects, _ = compacted_chain(shop, 1)
    script = shop.folder / "script"
    script.write_text("SECTIONS { /DISCARD/ : { *(.note.stackmap) } } INSERT AFTER .text;")
    program = shop.link(f"-Wl,-T,{script}", *objects)
    assert_not_indexed(program, "would not find its index")
    # A release that knows of no index meets the same stand-in for a map.
    shop.assert_refused(program, "SM_ERR_UNSUPPORTED", "version 255")


def test_an_object_that_refers_to_its_map(shop):
    made = shop.compile(KEEP_BLOB + source("linking/ends.ll"))
    assert_bad_input(run(SMPREP, "--compact", made, check=False), "__LLVM_StackMaps")


@every_linker
@pytest.mark.parametrize("tools", ["{}", "llvm-{}-19"], ids=["gnu", "llvm"])
def test_a_split_debug_file(shop, linker, tools):
    made = shop.compile(source("profiled/counted.ll"), optimise=False)
    library = shop.link_alone("-shared", *shop.linker(linker), shop.compact(made))
    debug, objcopy = library.with_suffix(".debug"), tool(tools.format("objcopy"))
    run(SMPREP, "--index", library)
    listed = functions(library)
    assert any(record["source"] for function in listed for record in function["records"])
    run(objcopy, "--only-keep-debug", library, debug)
    run(objcopy, "--strip-all", f"--add-gnu-debuglink={debug}", library)
    assert functions(library) == listed
    run(SMDUMP, "--check", library)


def test_the_manuals_recipe_for_lto(shop):
    page = (ROOT / "docs/compiling.md").read_text()
    recipe = re.search(r"```sh\n(ld\.lld -r.*?)```", page, re.DOTALL)[1]
    flags = re.search(r"```llvm\n(!llvm\.module\.flags.*?)```", page, re.DOTALL)[1]
    _, expected = chain(shop, 1, extra=flags)
    for name, bitcode in zip("ab", sorted(shop.folder.glob("*.bc")), strict=True):
        bitcode.rename(shop.folder / f"{name}.bc")
    runtime = " ".join(map(str, [shop.compile_c("main.c"), *shop.runtime()]))
    recipe = recipe.replace("ld.lld", tool("ld.lld-19")).replace("smprep", str(SMPREP)).replace(
        "runtime.c", runtime).replace("$(pkg-config --cflags --libs stackmap)", "")
    run("sh", "-ec", recipe, cwd=shop.folder)
    program = shop.folder / "program"
    dynamic = run("readelf", "-d", program).stdout
    assert "PIE" in dynamic and "TEXTREL" not in dynamic
    shop.stress(program, expected=expected)
