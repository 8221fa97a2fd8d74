"""On each other system the plug-in alone is enough, whatever the linker is told to drop or fold."""

import re

import pytest
from toolchain import (FULL, MINGW, PORT_PASS_CONFIGS, REGISTER_ROOTS, RISCV64, Config, run, source,
                       tool)
from views import SMDUMP

everywhere = pytest.mark.parametrize("config", PORT_PASS_CONFIGS, ids=str)


def harsh_links(shop):
    """Each linker's flags for dropping and folding all that it can."""
    if shop.target.is_macos:
        return [["-Wl,-dead_strip", *["-Wl,--icf=all"] * ("ld64" not in shop.target.name)]]
    return [["-Wl,--gc-sections"], ["-Wl,--gc-sections", "-s"],
            *[[*shop.linker("lld"), "-Wl,--gc-sections,--icf=all"]] * shop.target.is_elf]


def compile_apart(shop, text):
    made = shop.new_path(".o")
    if shop.target.is_macos:
        text = re.sub(r"\$.*= comdat.*| comdat\b", "", text)
    shop.clang("-fdata-sections", "-ffunction-sections", "-c", shop.write_ir(text), "-o", made)
    return made


def obey(shop, objects, flags, *commands):
    return shop.run(shop.link(*objects, *flags, main="linking/loader.c"), *commands).stdout.split()


@everywhere
def test_maps_stay_and_each_copy_of_a_function_keeps_its_records(shop):
    leaf = "define i64 @doubled(i64 %n) gc \"stackmap\" { %m = shl i64 %n, 1 ret i64 %m }"
    copies = [source("linking/inline_copy.ll", SIZE=size, USER=user)
              for size, user in [(8, "first"), (200, "second")]]
    objects = [compile_apart(shop, text) for text in (leaf, *copies, """
        declare i64 @first() declare i64 @second() declare i64 @doubled(i64)
        define i64 @run() gc "stackmap" {
          %a = call i64 @first()
          %b = call i64 @second()
          %c = call i64 @doubled(i64 %b)
          %sum = add i64 %a, %c
          ret i64 %sum
        }""")]
    for flags in harsh_links(shop):
        program = shop.link(*objects, *flags)
        shop.stress(program, expected=99)
        assert run(SMDUMP, "--check", program).stdout.count("unchecked") == 0


@everywhere
def test_the_same_code_with_other_roots_is_not_folded_in_silence(shop):
    made = compile_apart(shop, source("ports/folded.ll").replace("@entry", "@run"))
    for flags in harsh_links(shop):
        done = shop.run(shop.link(made, *flags), check=False)
        if "refused" in done.stdout:
            assert shop.target.is_macos and "--icf=all" in flags[-1] and "folding" in done.stdout
        else:
            assert shop.compare_modes(done.stdout, 12).roots == 1


@everywhere
def test_globals(shop):
    def module(user, own):
        return compile_apart(shop, f"""
            @shared = weak global %gc inttoptr (i64 800 to %gc)
            @own = internal global [3 x {{ i64, %gc }}] zeroinitializer
            @{user}_root = global %gc inttoptr (i64 {own} to %gc)
            define internal void @{user}() gc "stackmap" {{
              call void @escape(ptr @shared)
              call void @escape(ptr @own)
              call void @escape(ptr @{user}_root)
              ret void
            }}
            @llvm.global_ctors = appending global [1 x {{ i32, ptr, ptr }}]
                [{{ i32, ptr, ptr }} {{ i32 65535, ptr @{user}, ptr null }}]""")
    objects = [module("first", 8), module("second", 16)]
    for flags in harsh_links(shop):
        assert obey(shop, objects, flags, "globals") == ["9,824"]


@everywhere
def test_a_module_with_no_record_still_has_a_map(shop):
    made = compile_apart(shop, 'define i64 @run() gc "stackmap" { ret i64 0 }')
    for flags in harsh_links(shop):
        assert obey(shop, [made], flags, "sync", "globals") == ["0,0"]


@pytest.mark.parametrize("config", [c for c in PORT_PASS_CONFIGS if c.target.is_windows], ids=str)
def test_lld_link_keeps_the_map_and_the_globals(shop):
    parts = map(shop.compile_c, ["linking/loader.c", "bridges.c", "../support/collector.c"])
    host, imports = shop.link_host(*parts, shop.target.library("a"))
    made = compile_apart(shop, source("ports/folded.ll") + "@root = global %gc null")
    library = shop.new_path(".dll")
    run(tool("lld-link-19"), "/dll", "/noentry", "/export:entry", "/lldmingw", "/opt:ref,icf", made,
        *imports, f"/out:{library}")
    assert shop.run(host, "open", library, "sync", "run", "globals").stdout == "12\n1,0\n"


@pytest.mark.parametrize("config", [c for c in PORT_PASS_CONFIGS if c.target == RISCV64], ids=str)
def test_a_convention_that_risc_v_lacks_is_a_compile_error(shop):
    done = shop.clang("-c", shop.write_ir(source("frames/swiftself.ll")), "-o",
                      shop.new_path(".o"), check=False)
    assert done.returncode == 1 and "stackmap: LLVM lacks this calling convention" in done.stderr


on_risc_v = pytest.mark.parametrize(
    "config", [Config(RISCV64, llvm, by_pass=True) for llvm in (19, 22)] * FULL, ids=str)
TWO_ROOTS = """
    @vector = global <4 x float> zeroinitializer
    define i64 @run() ATTRIBUTES gc "stackmap" {
      %room = alloca [SIZE x i8]
      call void @escape(ptr %room)
      %p = call %gc @box(i64 40)
      %q = call %gc @box(i64 2)
      %kept = load volatile <4 x float>, ptr @vector
      call void @gc_collect()
      store volatile <4 x float> %kept, ptr @vector
      %a = load volatile i64, %gc %p
      %b = load volatile i64, %gc %q
      %sum = add i64 %a, %b
      ret i64 %sum
    }"""


@on_risc_v
@pytest.mark.parametrize("flags", [(), REGISTER_ROOTS], ids=["slots", "registers"])
def test_vectors_that_only_the_command_line_turns_on(shop, flags):
    text = TWO_ROOTS.replace("ATTRIBUTES", "").replace("SIZE", "8")
    made = shop.compile(text, "-mattr=+v", *flags)
    assert re.search(r"\tvs\d?r?e?\d*\.v\t", shop.disassemble(made))
    shop.stress(shop.link(made), expected=42)


@on_risc_v
def test_a_large_frame_that_is_probed(shop):
    text = TWO_ROOTS.replace("ATTRIBUTES", '"probe-stack"="inline-asm"').replace("SIZE", "70000")
    shop.stress(shop.link(shop.compile(text)), expected=42)


@pytest.mark.parametrize("config", [Config(MINGW, 16, by_pass=True)] * FULL, ids=str)
def test_an_async_frame_that_llvm_would_miscompile_is_an_error(shop):
    done = shop.clang("-c", shop.write_ir(source("pass/awkward_frames.ll")), "-o",
                      shop.new_path(".o"), check=False)
    assert done.returncode == 1 and "miscompiles a swiftasync function" in done.stderr
