"""smdump on Mach-O, COFF, PE, archives and fat files."""

import pytest
from toolchain import run, source, tool
from views import SMDUMP, archive, assert_bad_input, fat, readobj, without_preamble

IR = """
declare void @llvm.experimental.stackmap(i64, i32, ...)
define void @NAME(i64 %x) {
  call void (i64, i32, ...) @llvm.experimental.stackmap(i64 1, i32 0, i64 %x, i64 4294967296)
  ret void
}
"""
WINDOWS, MAC, ARM_MAC = "x86_64-windows-msvc", "x86_64-apple-macos12", "arm64-apple-macos12"


def compile_for(shop, triple, name="f", extra=""):
    made = shop.folder / f"an object named {name} for {triple}.o"
    run(tool("llc-19"), f"-mtriple={triple}", "-filetype=obj", "-o", made,
        input=extra + IR.replace("NAME", name))
    return made


def image(shop, *objects):
    made = shop.new_path(".dll")
    run(tool("lld-link-19"), "/dll", "/noentry", f"/out:{made}", *objects)
    return made


def assert_as_readobj(path, maps=1):
    dumped = run(SMDUMP, path).stdout
    assert dumped == readobj(path) and dumped.count("ConstantIndex #0 (4294967296)") == maps


@pytest.mark.parametrize("triple", [MAC, ARM_MAC, "arm64_32-apple-watchos", "i386-apple-macos",
                                    WINDOWS, "aarch64-windows-msvc", "x86_64-windows-gnu"])
def test_objects(shop, triple):
    assert_as_readobj(compile_for(shop, triple))


@pytest.mark.parametrize("triple, mark", [(WINDOWS, b"\0\0\xff\xff"), ("x86_64-linux", b"\x7fELF")])
def test_more_than_65535_sections(shop, triple, mark):
    extra = "".join(f'module asm ".section .s{i}"\n' for i in range(66000))
    made = compile_for(shop, triple, extra=extra)
    assert made.read_bytes().startswith(mark) and made.stat().st_size > 66000 * 40
    assert_as_readobj(made)


def test_a_linked_mach_o_image(shop):
    made = shop.new_path(".dylib")
    run(tool("ld64.lld-19"), "-dylib", "-arch", "arm64", "-platform_version", "macos", "13", "13",
        "-fixup_chains", compile_for(shop, ARM_MAC), "-o", made)
    assert_as_readobj(made)


@pytest.mark.parametrize("kind, triple", [("gnu", "x86_64-linux"), ("darwin", MAC), ("bsd", MAC),
                                          ("coff", WINDOWS)])
def test_archives(shop, kind, triple):
    short, notes = shop.folder / "g.o", shop.folder / "notes.txt"
    compile_for(shop, triple, "g").rename(short)
    notes.write_text("odd")
    assert_as_readobj(archive(shop, kind, compile_for(shop, triple), notes, short), maps=2)


def test_fat_files(shop):
    objects = [compile_for(shop, triple) for triple in (MAC, ARM_MAC)]
    assert_as_readobj(fat(shop, *objects), maps=2)
    dumped = run(SMDUMP, fat(shop, *(archive(shop, "darwin", one) for one in objects))).stdout
    assert all(f"({one.name})\n" in dumped and without_preamble(readobj(one)) in dumped
               for one in objects)


def test_a_pe_image_with_markers_around_its_blobs(shop):
    markers = "".join(f'module asm ".section \\22{name}\\22,\\22dr\\22"\nmodule asm ".byte 0"\n'
                      for name in (".llvm_stackmaps$A", ".llvm_stackmaps$Z"))
    objects = [compile_for(shop, WINDOWS, "f", markers), compile_for(shop, WINDOWS, "g")]
    assert run(SMDUMP, objects[0]).stdout == readobj(objects[0])
    linked = image(shop, *objects)
    dumped = run(SMDUMP, linked).stdout
    assert "StackMap" not in readobj(linked) and dumped.startswith(readobj(linked))
    assert dumped.count("ConstantIndex #0 (4294967296)") == 2
    assert f"Function address: {0x180001000}," in dumped


def test_a_section_with_a_dollar_suffix(shop):
    made = compile_for(shop, WINDOWS)
    expected = run(SMDUMP, made).stdout
    text = run(tool("llc-19"), f"-mtriple={WINDOWS}", input=IR.replace("NAME", "f")).stdout
    run(tool("llvm-mc-19"), f"-triple={WINDOWS}", "-filetype=obj", "-o", made,
        input=text.replace(".llvm_stackmaps", '".llvm_stackmaps$M"'))
    assert b".llvm_stackmaps$M" in made.read_bytes() and run(SMDUMP, made).stdout == expected


@pytest.mark.parametrize("flag", ["--stackmap", "-stackmap"])
def test_llvm_readobjs_flag_is_accepted(shop, flag):
    made = compile_for(shop, MAC)
    assert run(SMDUMP, flag, made).stdout == readobj(made)


def test_near_misses(shop):
    text, bitcode = map(shop.new_path, (".ll", ".bc"))
    text.write_text(IR)
    run(tool("llvm-as-19"), text, "-o", bitcode)
    good = compile_for(shop, "x86_64-linux")
    nested = archive(shop, "gnu", archive(shop, "gnu", good))
    for path, cause in [(text, "LLVM IR"), (bitcode, "LLVM bitcode"),
                        (nested, "only a fat file may hold archives")]:
        assert_bad_input(run(SMDUMP, path, check=False), cause)

    done = run(SMDUMP, archive(shop, "gnu", bitcode, good), check=False)
    assert_bad_input(done, f"({bitcode.name}): ", "bitcode")
    assert without_preamble(readobj(good)) in done.stdout


@pytest.mark.parametrize("triple", ["x86_64-linux", "aarch64-linux", "riscv64-linux", MAC, ARM_MAC,
                                    WINDOWS, "aarch64-windows-msvc"])
def test_statepoints_in_every_format(shop, triple):
    made = shop.new_path(".o")
    text = source("prelude.ll") + source("frames/dynamic.ll") + "attributes #0 = { uwtable }"
    rewritten = run(tool("opt-19"), "-S", "-passes=rewrite-statepoints-for-gc", input=text).stdout
    run(tool("llc-19"), f"-mtriple={triple}", "-filetype=obj", "-o", made, input=rewritten)
    assert "Indirect [R#" in readobj(made) and run(SMDUMP, made).stdout == readobj(made)
