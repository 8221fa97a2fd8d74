"""Relocations, symbols, lines and debug files, against LLVM's own tools."""

import json
import os
import re
import shutil

import pytest
from toolchain import BUILD, FULL, lacking, run, tool
from views import (ARM_MAC, MAC, MINGW, SMDUMP, STACKMAPS, WINDOWS, assert_bad_input, compile_cxx,
                   compile_ir, functions, link_image, three_functions, view)

NAMES = {"shapes::list::length(char const*) const", "local(long)", "weak_copy(long)", "entry"}


def symbol_addresses(path):
    lines = run(tool("llvm-nm-19"), "--defined-only", "--format=posix", path).stdout.splitlines()
    return {name.removeprefix("_"): int(address, 16) for name, _, address, _ in
            map(str.split, lines)}


def sources(path, *options):
    return {(function["name"], record["offset"]): record["source"]
            for function in functions(path, *options) for record in function["records"]}


def assert_as_symbolizer(path, oracle=None):
    found = functions(path)
    assert {function["name"] for function in found} == NAMES
    records = [record for function in found for record in function["records"]]
    expected = json.loads(run(tool("llvm-symbolizer-19"), "--output-style=JSON",
                              f"--obj={oracle or path}",
                              *(hex(int(record["address"], 16) - 1) for record in records)).stdout)
    assert [[tuple(line.values()) for line in record["source"]] for record in records] == [
        [(line["FunctionName"], line["FileName"], line["Line"], line["Column"])
         for line in answer["Symbol"]] for answer in expected]
    assert max(len(record["source"]) for record in records) == 3


@pytest.mark.parametrize("triple", [
    "x86_64-linux", "x86_64-linux-gnux32", "aarch64-linux", "aarch64_be-linux", "riscv64-linux",
    "powerpc64le-linux", "s390x-linux", MAC, ARM_MAC, "arm64_32-apple-watchos", "i386-apple-macos",
    WINDOWS, "aarch64-windows-msvc"])
@pytest.mark.parametrize("flags", [[], ["-function-sections"]], ids=["together", "apart"])
def test_an_objects_functions_are_named_and_placed(shop, triple, flags):
    made = compile_ir(shop, three_functions(), triple, *flags)
    listed = symbol_addresses(made)
    listed["h"] = listed.get(".weak.h.default.f", listed["h"])
    found = functions(made)
    assert [(one["name"], int(one["address"], 16)) for one in found] == [
        (name, listed[name]) for name in "fgh"]


def test_a_ppc64_descriptor_leads_to_its_code(shop):
    made = compile_ir(shop, three_functions(), "powerpc64-linux")
    assert ".opd" in run("readelf", "-SW", made).stdout
    starts = re.findall(r"R_PPC64_ADDR64 +\w+ \.text \+ (\w+)", run("readelf", "-rW", made).stdout)
    assert [(one["name"], one["section"], one["address"]) for one in functions(made)] == [
        (name, ".text", f"0x{start}") for name, start in zip("fgh", starts)]


def test_risc_v_offsets_come_from_pairs_of_relocations(shop):
    relaxed, fixed = (compile_ir(shop, three_functions(), "riscv64-linux", f"-mattr={sign}relax")
                      for sign in "+-")
    assert run(SMDUMP, relaxed).stdout.count("instruction offset: 0\n") == 3
    assert functions(relaxed) == functions(fixed) and functions(fixed)[0]["records"][0]["offset"]


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
@pytest.mark.parametrize("mode", ["-shared", "-pie", "-no-pie"])
def test_linked_elf(shop, linker, mode):
    made = compile_cxx(shop, "x86_64-linux", "-function-sections")
    run(BUILD / "smprep", made)
    assert_as_symbolizer(shop.link_alone(mode, "-nostdlib", "-Wl,-e,entry", *shop.linker(linker),
                                         made))


@pytest.mark.parametrize("debug", ["-gdwarf-4", "-gdwarf-5"])
@pytest.mark.parametrize("triple", ["x86_64-linux", "aarch64-linux", "aarch64_be-linux",
                                    "riscv64-linux", MAC, ARM_MAC, MINGW])
def test_lines_in_objects_and_images(shop, triple, debug):
    made = compile_cxx(shop, triple, *["-mattr=+relax"] * ("riscv" in triple), debug=debug)
    flags = {MINGW: ["/debug:dwarf", "/lldmingw"], "riscv64-linux": ["--no-relax"]}
    linked = link_image(shop, triple, made, *flags.get(triple, []))
    if "apple" in triple:
        assert not any(sources(linked).values())
        run(tool("dsymutil-19"), linked)
    assert_as_symbolizer(linked)
    assert sources(made) == sources(linked)


@pytest.mark.parametrize("fixups", ["-fixup_chains", "-no_fixup_chains"])
def test_mach_o_fixups(shop, fixups):
    linked = link_image(shop, ARM_MAC, compile_ir(shop, three_functions(), ARM_MAC), fixups,
                        "-undefined", "dynamic_lookup")
    stored = [int(word) for word in re.findall(r"address: (\d+)", run(SMDUMP, linked).stdout)]
    assert (stored[2] >> 63 == 1) == (fixups == "-fixup_chains")
    listed = symbol_addresses(linked)
    assert [(one["name"], int(one["address"], 16)) for one in functions(linked)] == [
        (name, listed[name]) for name in "fgh"]


def test_a_pe_image_is_named_by_its_exports(shop):
    made = compile_ir(shop, three_functions().replace("declare void @other()",
                                                      "define void @other() { ret void }"), WINDOWS)
    found = functions(link_image(shop, WINDOWS, made, "/export:f"))
    assert [one["name"] for one in found] == ["f", None, None]
    assert all(int(one["address"], 16) > 0x180001000 for one in found)


def test_a_sequence_starts_in_file_1(shop):
    made = shop.new_path(".o")
    text = run(tool("llc-19"), input=STACKMAPS.replace("LINKAGE", "")).stdout.replace(
        "NAME:", 'NAME:\n.file 0 "/" "zero.lang"\n.file 1 "one.lang"\n.loc 1 8\n', 1)
    run(tool("llvm-mc-19"), "-filetype=obj", "-o", made, input=text + """
        .section .debug_abbrev; .byte 1, 0x11, 0, 0x10, 0x17, 0x11, 1, 0x12, 6, 0, 0, 0
        .section .debug_info; .long 25; .short 5; .byte 1, 8; .long .debug_abbrev
        .byte 1; .long .debug_line; .quad NAME; .long 20""")
    ((line,),) = sources(made).values()
    assert (os.path.basename(line["file"]), line["line"]) == ("one.lang", 8)


def test_archive_members_and_standard_input_have_lines(shop):
    made, archive = compile_cxx(shop), shop.new_path(".a")
    run("ar", "rc", archive, made)
    piped = run(SMDUMP, "--safepoints", "--json", "-", input=made.read_bytes(), text=False).stdout
    assert functions(made) == functions(archive) == json.loads(piped)["files"][0]["functions"]
    assert all(sources(made).values())


@pytest.mark.parametrize("method", ["zlib", "zlib-gnu", "zstd"])
@pytest.mark.parametrize("is_linked", [False, True])
def test_compressed_debug_sections(shop, method, is_linked):
    made, packed = compile_cxx(shop), shop.new_path(".packed")
    made = link_image(shop, "linux", made) if is_linked else made
    run("objcopy", f"--compress-debug-sections={method}", made, packed)
    assert re.search(r"\.zdebug_info|\.debug_info .* C ", run("readelf", "-SW", packed).stdout)
    assert sources(packed) == sources(made) and all(sources(made).values())


def test_a_decompression_bomb_is_refused_and_hides_no_record(shop):
    made = compile_cxx(shop)
    run("objcopy", "--compress-debug-sections=zlib", made)
    offset = int(re.search(r" \.debug_info +\w+ +\w+ (\w+)", run("readelf", "-SW", made).stdout)[1],
                 16)
    data = bytearray(made.read_bytes())
    data[offset + 8:offset + 16] = (1 << 31).to_bytes(8, "little")
    made.write_bytes(data)
    done = run(SMDUMP, "--safepoints", made, check=False)
    assert_bad_input(done, f"offset {offset:#x}", ".debug_info claims 2147483648 bytes", "limit")
    assert all(name in done.stdout for name in NAMES)


def build_id(path):
    return view(path)["files"][0]["build_id"]


def test_build_ids(shop):
    made = compile_cxx(shop)
    for given, expected in [("0x00ab12", "00ab12"), ("0x00000000", None), ("none", None)]:
        assert build_id(link_image(shop, "linux", made, f"--build-id={given}")) == expected

    mac = link_image(shop, MAC, compile_cxx(shop, MAC))
    uuid = re.search(r"uuid (\S+)", run(tool("llvm-objdump-19"), "-p", mac).stdout)[1]
    assert build_id(mac) == uuid.replace("-", "").lower()
    pe = link_image(shop, MINGW, compile_cxx(shop, MINGW), "/debug", "/lldmingw")
    guid = re.search(r"GUID: \{(.*)\}", run(tool("llvm-pdbutil-19"), "dump", "--summary",
                                            pe.with_suffix(".pdb")).stdout)[1]
    assert build_id(pe) == guid.replace("-", "").lower()


@pytest.mark.parametrize("identity", ["0x00ab12", "none"])
def test_separate_debug_files(shop, identity):
    whole = link_image(shop, "linux", compile_cxx(shop), f"--build-id={identity}")
    other = link_image(shop, "linux", compile_cxx(shop, debug="-gdwarf-4"), "--build-id=0x01")
    debug, stripped, root = (shop.folder / name for name in ("lib.debug", "lib.so", "root"))
    run("objcopy", "--only-keep-debug", "--compress-debug-sections", whole, debug)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", whole, stripped)
    places = [shop.folder / ".debug/lib.debug", root / debug.resolve().relative_to("/"),
              *[root / ".build-id/00/ab12.debug"] * (identity != "none")]
    assert sources(stripped) == sources(whole)
    for place in places:
        place.parent.mkdir(parents=True)
        debug = debug.rename(place)
        assert sources(stripped, "--debug-dir", root) == sources(whole)

    shutil.copy(other, debug)
    os.mkfifo(shop.folder / "lib.debug")
    assert not any(sources(stripped, "--debug-dir", root).values())
    assert None in {function["name"] for function in functions(stripped)}


@pytest.mark.parametrize("debug", ["-gdwarf-4", "-gdwarf-5"])
def test_a_newer_libdwarf_gives_the_same(shop, debug):
    newer = BUILD / "new-libdwarf/smdump"
    if not newer.exists():
        lacking(newer)
    linked = run("ldd", newer.parent / ".libs/libstackmap-inspect.so").stdout
    assert f"libdwarf.so.1 => {BUILD}" in linked
    for triple in ("x86_64-linux", "aarch64_be-linux", MAC, MINGW):
        made = compile_cxx(shop, triple, "-function-sections", debug=debug)
        assert run(newer, "--safepoints", made).stdout == run(SMDUMP, "--safepoints", made).stdout


@pytest.mark.parametrize("smdump", [SMDUMP, BUILD / "new-libdwarf/smdump"], ids=["old", "new"])
def test_what_dwz_moved_to_a_shared_file(shop, smdump):
    if not smdump.exists():
        lacking(smdump)
    linked = link_image(shop, "x86_64-linux", compile_cxx(shop, debug="-gdwarf-4"))
    before, shared = run(smdump, "--safepoints", linked).stdout, shop.folder / "shared.debug"
    run(tool("dwz"), "-m", shared, "-r", linked, shutil.copy(linked, shop.folder / "twin"))
    assert b".gnu_debugaltlink" in linked.read_bytes()
    assert run(smdump, "--safepoints", linked).stdout == before
    shared.unlink()
    done = run(smdump, "--safepoints", linked, check=False)
    assert_bad_input(done, ".gnu_debugaltlink")
    assert "DW_FORM" not in done.stdout and "statepoint" in done.stdout


@pytest.mark.parametrize("debug", ["-gdwarf-4", "-gdwarf-5"])
@pytest.mark.parametrize("flags", [[], ["-function-sections"]], ids=["together", "apart"])
def test_split_dwarf(shop, debug, flags):
    whole = link_image(shop, "x86_64-linux", compile_cxx(shop, debug=debug))
    part = shop.new_path(".dwo")
    split = link_image(shop, "x86_64-linux", compile_cxx(
        shop, "x86_64-linux", f"-split-dwarf-file={part}", f"-split-dwarf-output={part}",
        *flags, debug=debug))
    assert sources(split) == sources(whole)
    if FULL:
        assert run(BUILD / "new-libdwarf/smdump", "--safepoints", split).stdout == run(
            SMDUMP, "--safepoints", split).stdout
    part.unlink()
    assert {place: [(line["file"], line["line"]) for line in lines]
            for place, lines in sources(split).items()} == {
        place: [(lines[0]["file"], lines[0]["line"])] for place, lines in sources(whole).items()}
