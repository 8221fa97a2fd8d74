"""sm_scan_globals visits each global's roots once, and debuggers name them."""

import re
import struct
import subprocess
from contextlib import contextmanager

import debuggee
import pytest
from toolchain import AARCH64, PROGRAMS, ROOT, SMPREP, Config, run, tool
from views import SMDUMP, assert_bad_input, view

BY_PASS = Config(by_pass=True)
each_cpu = pytest.mark.parametrize("config", [BY_PASS, BY_PASS.but(target=AARCH64)], ids=str)
one_cpu = pytest.mark.parametrize("config", [BY_PASS], ids=str)
LINKERS = ["bfd", "gold", "lld", "mold"]


def holding(name, number, linkage=""):
    return f"@{name} = {linkage} global %gc inttoptr (i64 {number} to %gc)\n"


def using(name, function="entry"):
    return (f'define i64 @{function}() gc "stackmap" {{ call void @escape(ptr @{name})\n'
            "call void @gc_collect()\nret i64 0 }\n")


def compile_apart(shop, text):
    made = shop.new_path(".o")
    shop.clang("-fdata-sections", "-ffunction-sections", "-c", shop.write_ir(text), "-o", made)
    shop.managed.add(made)
    return made


def loader(shop, *inputs):
    return shop.link("-rdynamic", *inputs, main="linking/loader.c")


def obey(shop, program, *commands):
    return shop.run(program, *commands).stdout.split()


@pytest.mark.smoke
@one_cpu
@pytest.mark.parametrize("linker", LINKERS)
def test_live_globals_stay_and_dead_ones_may_go(shop, linker):
    made = compile_apart(shop, holding("live", 8, "hidden") + holding("dead", 800, "hidden")
                         + "@pairs = hidden global [70 x { i64, %gc }] zeroinitializer\n"
                         + using("live") + using("pairs", "other"))
    program = loader(shop, *shop.linker(linker), "-Wl,--gc-sections", made)
    keeps_dead = " dead" in run("nm", program).stdout
    assert not keeps_dead or linker in ("gold", "mold")
    expected = ["72,808" if keeps_dead else "71,8"]
    assert obey(shop, program, "globals") == expected
    shipped = shop.ship(program)
    run(tool("llvm-objcopy-19"), "--strip-sections", shipped)
    assert obey(shop, shipped, "no_files", "globals") == expected


@each_cpu
@pytest.mark.parametrize("sync", [["sync"], []], ids=["synced", "not synced"])
def test_libraries_come_and_go(shop, sync):
    first, second = (shop.link_alone("-shared", compile_apart(shop, holding("only_data", number)))
                     for number in (8, 80))
    assert obey(shop, loader(shop), "globals", "open", first, *sync, "globals", "close", "open",
                second, *sync, "globals", "close", *sync, "globals") == [
        "0,0", "1,8", "1,80", "0,0"]


@one_cpu
@pytest.mark.parametrize("linkage", ["weak", "linkonce_odr"])
def test_a_shared_variable_is_visited_once(shop, linkage):
    def module(function):
        text = holding("shared", 8, linkage) + using("shared", function)
        return compile_apart(shop, "$shared = comdat any\n" + text.replace("%gc)", "%gc), comdat")
                             if linkage != "weak" else text)

    library = shop.link_alone("-shared", module("entry"))
    program = loader(shop, module("first"), module("second"))
    assert obey(shop, program, "open", library, "globals") == ["1,8"]


@one_cpu
def test_a_programs_copy_of_a_librarys_variable(shop):
    library = shop.link_alone("-shared", compile_apart(shop, holding("shared", 8)))
    user = shop.new_path(".c")
    user.write_text("extern long shared;\n"
                    "__attribute__((constructor)) void change(void) { shared = 16; }")
    program = loader(shop, "-no-pie", "-fno-pie", user, library)
    assert "COPY" in run("readelf", "-r", program).stdout
    assert obey(shop, program, "globals") == ["1,16"]


@one_cpu
def test_a_list_that_cannot_be_found_is_refused(shop):
    library = shop.link_alone("-shared", compile_apart(shop, holding("lost", 8)))
    program = loader(shop)
    shop.assert_refused(program, "SM_ERR_UNCHECKED", "has globals", "prebuilt index",
                        arguments=["open", library, "no_files", "globals"])
    shop.assert_refused(program, "SM_ERR_UNCHECKED", "has globals", library.name,
                        arguments=["open", library, "remove", library, "globals"])


@one_cpu
def test_a_thread_local_is_an_error(shop):
    done = shop.clang("-c", shop.write_ir("@own = thread_local global %gc null"), "-o",
                      shop.new_path(".o"), check=False)
    assert done.returncode == 1 and "global own: stackmap: a thread-local" in done.stderr


@contextmanager
def holding_each_kind(shop):
    made, added = shop.new_path(".o"), shop.new_path(".exe")
    shop.clang("-g", f"-I{ROOT}/include", "-c", PROGRAMS / "debuggee/globals.c", "-o", made)
    run(SMPREP, made)
    run("gcc", made, shop.target.library("a"), "-o", added)
    with subprocess.Popen([added], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        debuggee.require_ptrace(debuggee.Running(process))
        yield process


@one_cpu
def test_debuggers_list_globals_scopes_and_variable_arrays(shop):
    with holding_each_kind(shop) as process:
        listed = view("--pid", process.pid)
        texts = [run(SMDUMP, "--pid", process.pid).stdout,
                 debuggee.in_gdb(shop, "-p", process.pid, "-ex", "info gc-roots all").stdout]
        found = run(SMDUMP, "--pid", process.pid, "--find", "0x20").stdout
    assert sorted((one["name"], one["offset"], one["value"]) for one in listed["globals"]) == [
        ("in_jit", 8, "0x30"), ("latest", 0, "0x10"), ("table", 40, "0x20")]
    assert [root["value"] for frame in listed["threads"][0]["frames"]
            for root in frame["roots"]] == ["0x50", "0x0", "0x40"]
    for text in texts:
        assert re.search(r"^Globals\n(.*\n)* +base +0x20 at 0x\w+: table\+40$", text, re.MULTILINE)
    assert "table+40" in found and "latest" not in found


@one_cpu
def test_a_damaged_list_of_globals_or_scope_in_a_core_is_named(shop):
    with holding_each_kind(shop) as process:
        core = debuggee.gcore(shop, debuggee.Running(process))
    whole, listed = core.read_bytes(), view("--core", core)
    added = next(int(one["address"], 16) - 8 for one in listed["globals"] if one["value"] == "0x30")
    scope = next(int(root["address"], 16) for frame in listed["threads"][0]["frames"]
                 for root in frame["roots"] if root["value"] == "0x50")
    for right, wrong, words in [((added, 2, 8), (added, 2, 0), "a run at"),
                                ((added, 2, 8), (16, 2, 8), "a variable at"),
                                ((added, 2, 8), (added, 2**40, 8), "over 2^28 roots"),
                                ((scope, 1), (scope, 2**40), "cannot read the stack")]:
        old, new = (struct.pack(f"<{len(right)}Q", *numbers) for numbers in (right, wrong))
        core.write_bytes(whole.replace(old, new))
        done = run(SMDUMP, "--core", core, check=False)
        assert_bad_input(done, words)
    # It blames the scope's link, and does not read on to the stack's end.
    link = debuggee.file_offset(whole, int(re.search(r"stack at (\w+)", done.stderr)[1], 16))
    assert whole[link + 8:].startswith(old)
