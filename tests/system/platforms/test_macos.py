"""What is particular to macOS, under the stand-in of tests/macos."""

import re

import pytest
from toolchain import EACH_PORT, MACOS, REGISTER_ROOTS, ROOT, Config, run, source, tool
from views import SMDUMP

everywhere = pytest.mark.parametrize("config", EACH_PORT, ids=str)
each_cpu = pytest.mark.parametrize("config", [*map(Config, MACOS[::2])], ids=str)
ACROSS = 63213


def across(shop, *flags, **options):
    return shop.compile(source("frames/across_bridge.ll", BRIDGE="through_saving_c"), *flags,
                        **options)


def modes_of(program):
    listing = run(tool("llvm-objdump-19"), "--unwind-info", program).stdout
    return {int(word, 16) >> 24 & 15 for word in re.findall(r"encoding: +0x(\w+)", listing)}


@each_cpu
def test_the_self_test(shop):
    done = run("make", "-s", "-C", shop.target.build, "self-test",
               "EMULATOR=" + " ".join(map(str, shop.target.emulator)))
    assert done.stdout.count(": ok") == 5


@everywhere
@pytest.mark.parametrize("frame_pointer", [False, True])
def test_each_kind_of_encoding(shop, config, frame_pointer):
    shop = shop.for_config(config.but(frame_pointer=frame_pointer))
    seen = set()
    for name, expected, flags in [("across_bridge", ACROSS, REGISTER_ROOTS),
                                  ("huge_frame", 502, ())]:
        text = source(f"frames/{name}.ll", BRIDGE="through_c")
        made = shop.compile(text, *flags, attributes="uwtable(sync)")
        seen |= modes_of(made)
        shop.stress(shop.link(made), expected=expected)
    assert seen >= {"x86_64": [{2, 3}, {1}], "aarch64": [{3}, {4}]}[shop.target.cpu][frame_pointer]


@everywhere
def test_many_pages_of_rows(shop):
    """Neighbours differ, so that each has a row."""
    count = 2500
    text = "".join(f"""define i64 @f{i}(%gc %p) #0 gc "statepoint-example" {{
        %room = alloca [{16 * (i % 200 + 1)} x i8]
        call void @escape(ptr %room) "gc-leaf-function"
        %n = call i64 @f{i + 1}(%gc %p)
        %m = load i64, %gc %p
        %sum = add i64 %n, %m
        ret i64 %sum
      }}""" for i in range(count)) + f"""
      define i64 @f{count}(%gc %p) #0 {{ call void @gc_collect() ret i64 0 }}
      define i64 @run() #0 gc "statepoint-example" {{
        %p = call %gc @box(i64 1)
        %n = call i64 @f0(%gc %p)
        ret i64 %n
      }}"""
    program = shop.link(shop.compile(text, optimise=False, attributes="uwtable(sync)"))
    assert "Second level index[1]" in run(tool("llvm-objdump-19"), "--unwind-info", program).stdout
    shop.stress(program, expected=count)


@everywhere
def test_an_exception_ends_a_block_or_a_stop(shop):
    shop.run(shop.link_alone(shop.compile_c("runtime/world_throws.cc"), shop.target.library("a"),
                             *shop.target.cxx_library))


@everywhere
def test_libraries_come_and_go(shop):
    parts = map(shop.compile_c, ["linking/loader.c", "bridges.c", "../support/collector.c"])
    library = shop.folder / "libstackmap.1.dylib"
    library.write_bytes(shop.target.library("1.dylib").read_bytes())
    run(tool("llvm-install-name-tool-19"), "-id", library, library)
    program, imports = shop.link_host(*parts, library)
    small, large = (shop.link_alone("-shared", shop.compile(source("linking/plugin.ll", SIZE=size)),
                                    *imports) for size in (8, 200))
    assert shop.run(program, "open", small, "sync", "run", "close", "open", large, "sync", "run",
                    "close", "sync", "stats").stdout == "8\n200\nsafepoints=0,unchecked=0\n"
    shop.assert_refused(program, "SM_ERR_UNKNOWN_CODE", "sync", arguments=["open", small, "run"])


@each_cpu
def test_a_plugin_with_the_library_outlives_its_marks(shop):
    plugin = shop.link_alone("-shared", shop.compile_c("runtime/closed_runtime.c", "-DPLUGIN"),
                             shop.target.library("a"))
    host = shop.link_alone(shop.compile_c("runtime/closed_runtime.c"),
                           shop.compile(source("runtime/nest.ll"), optimise=False),
                           *shop.target.cxx_library)
    assert shop.run(host, plugin).stdout == "marked\n42\n"


@everywhere
def test_what_a_link_can_spoil_is_refused(shop):
    made = across(shop)
    for flag, status, words in [("-dead_strip", "SM_ERR_NO_MAP", "no.* stack map"),
                                ("-no_function_starts", "SM_ERR_UNSUPPORTED", "function_starts")]:
        program = shop.link(made, f"-Wl,{flag}")
        assert re.search(f"{words}|never had", shop.assert_refused(program, status).stdout)
        done = run(SMDUMP, "--check", program, check=False)
        assert done.returncode == 1 and re.search(words, done.stdout + done.stderr)


@each_cpu
@pytest.mark.parametrize("how", ["given", "registered"])
def test_a_jits_code(shop, config, how):
    host, imports = shop.link_host(*map(shop.compile_c, ["ports/macos_jit.c", "bridges.c",
                                                         "../support/collector.c"]),
                                   shop.target.library("a"))
    made = shop.for_config(config.but(by_pass=True)).compile(source("ports/self_contained.ll"))
    assert shop.run(host, shop.link_alone("-shared", made, *imports), how).stdout == "42\n"


@each_cpu
def test_the_two_files(shop):
    run("python3", "-B", ROOT / "packaging/amalgamate.py", shop.folder)
    run(shop.target.cc(), "-Wall", "-Werror", "-c", "stackmap.c", cwd=shop.folder)
    program = shop.link(shop.compile(source("frames/exceptions.ll")))
    shop.stress(shop.link_alone(*(shop.folder / "stackmap.o" if word == shop.target.library("a")
                                  else word for word in shop.link_inputs[program])))


@pytest.mark.parametrize("config", [Config(MACOS[2])], ids=str)
def test_an_object_with_no_code_hides_no_neighbour(shop):
    """ld64.lld gives it a row, which hides that neighbour from the system's unwinder."""
    def has_twin_rows(linked):
        listing = run(tool("llvm-objdump-19"), "--unwind-info", linked).stdout
        starts = re.findall(r"offset=(\w+), encoding", listing)
        return len(set(starts)) < len(starts)
    made = shop.compile(source("frames/derived.ll"), optimise=False)
    program = shop.link(shop.compile("@data = global i64 1"), made)
    assert has_twin_rows(program) and not has_twin_rows(shop.target.library("dylib"))
    shop.stress(program, expected=53213)
