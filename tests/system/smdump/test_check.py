"""smdump --check finds what registration refuses, and is silent about healthy files."""

import re

import pytest
from linking import LINKERS, chain
from toolchain import AARCH64, EACH_TARGET, REGISTER_ROOTS, SMPREP, Config, run, source, tool
from views import DATA, MAC, MINGW, SMDUMP, compile_cxx, link_image, view

on_each_target = pytest.mark.parametrize("config", EACH_TARGET, ids=str)


def findings(path, *options):
    """(code, function) of each. The text and the exit status must agree with the JSON."""
    found = view("--check", *options, path, check=False)["files"][0]["findings"]
    done = run(SMDUMP, "--check", *options, path, check=False)
    assert done.returncode == any(one["severity"] == "error" for one in found) and not done.stderr
    for one, line in zip(found, done.stdout.splitlines(), strict=True):
        assert f": {one['severity']}: " in line and line.endswith(
            f"{one['message']} [{one['code']}]")
        assert "; " in one["message"], "each finding has a remedy"
        assert "function" not in one or f": {one['function']['name']}" in line
    return [(one["code"], one.get("function", {}).get("name")) for one in found]


@on_each_target
@pytest.mark.parametrize("linker", LINKERS)
def test_healthy_files_give_no_noise(shop, linker):
    objects, _ = chain(shop, 2)
    objects += [shop.compile(source("linking/inline_copy.ll", SIZE=size, USER=f"user{size}"),
                             optimise=False) for size in (8, 200)]
    flags = shop.linker(linker)
    linked = [shop.link(mode, *flags, *objects) for mode in ("-pie", "-no-pie", "-static")]
    done = run(SMDUMP, "--check", *objects, *linked, shop.link_alone("-shared", *flags, *objects),
               shop.compile_c("main.c"))
    assert not done.stdout + done.stderr


@on_each_target
@pytest.mark.parametrize("name", ["dynamic", "derived", "stack_arguments", "noreturn", "vectors"])
def test_supported_frames_give_no_noise(shop, name):
    assert findings(shop.compile(source(f"frames/{name}.ll"), optimise=False)) == []


def test_untouched_objects(shop):
    objects, _ = chain(shop, 1, prepare=False)
    assert findings(objects[0]) == [("needs-smprep", None)]
    assert findings(objects[0], "--allow", "needs-smprep") == []
    assert findings(shop.link("-no-pie", *objects)) == []
    assert findings(shop.link("-pie", *objects, quiet=False)) == [("text-relocations", None)]
    assert findings(shop.link("-no-pie", "-Wl,--gc-sections", *objects)) == [("no-map", None)]


@on_each_target
def test_each_function_without_unwind_data(shop):
    made = shop.compile(source("frames/derived.ll"), attributes="nounwind", optimise=False)
    assert findings(made) == findings(shop.link(made)) == [("no-unwind", "hold"),
                                                           ("no-unwind", "run")]


def test_folded_functions(shop):
    made = shop.compile(source("refused/folded.ll"), "-function-sections", optimise=False)
    ((code, name),) = findings(shop.link(made, *shop.linker("lld"), "-Wl,--icf=all"))
    assert code == "conflict" and name in ("with_root", "without_root")


@on_each_target
def test_a_return_address_that_follows_no_call(shop):
    managed = shop.compile(source("linking/inline_copy.ll", SIZE=8, USER="run"), optimise=False)
    other = shop.compile("""
        define i64 @shared(%gc %p) #0 {
          %memory = alloca [80 x i8]
          store volatile [80 x i8] zeroinitializer, ptr %memory
          ret i64 0
        }""", optimise=False)
    linked = shop.link(other, managed)
    assert findings(linked) == [("conflict", "shared")]
    assert "follows no call" in run(SMDUMP, "--check", linked, check=False).stdout


def test_a_function_that_is_in_no_code_section(shop):
    linked = shop.link(*chain(shop, 1)[0])
    run(tool("llvm-objcopy-19"), "--set-section-flags=.text=alloc,readonly", linked)
    done = run(SMDUMP, "--check", linked, check=False)
    assert done.returncode == 1 and "code of this function is not there to read" in done.stdout


@on_each_target
def test_tail_calls_without_a_frame_pointer(shop):
    text = source("frames/growing_tail_call.ll")
    assert findings(shop.compile(text)) == []
    assert findings(shop.compile(text.replace('"frame-pointer"="all"', ""))) == [
        ("tail-call", "run")]


def test_a_destroyed_register(shop):
    made = shop.compile(source("refused/destroyed_register.ll"), *REGISTER_ROOTS)
    assert findings(made) == [("lost-register", "run")]


@pytest.mark.parametrize("config", [Config(AARCH64)], ids=str)
def test_an_sve_frame(shop):
    made = shop.compile(source("frames/scalable.ll", CONVENTION="ccc"), "-mattr=+sve")
    assert [code for code, _ in findings(made)] == ["unsupported"]


def test_what_an_option_settles_is_one_warning(shop):
    text = source("frames/derived.ll").replace("2882400000", "7")
    assert findings(shop.compile(text, optimise=False)) == [("custom-id", "hold")]
    assert [code for code, _ in findings(shop.compile(source("in_object.ll"), optimise=False))] == [
        "stack-object"]


def test_a_version_1_map_without_owners():
    assert ("ambiguous", None) in findings(DATA / "records-v1.elf")


def test_other_formats_say_what_was_not_checked(shop):
    mac = compile_cxx(shop, MAC)
    assert findings(mac) == [("unchecked", None)]
    assert findings(compile_cxx(shop, MINGW)) == [("needs-smprep", None), ("unchecked", None)]
    assert findings(link_image(shop, MAC, mac, "-dead_strip")) == [("no-map", None)]


@pytest.mark.parametrize("config", EACH_TARGET, ids=str)
@pytest.mark.parametrize("linker, mode", [("bfd", "-pie"), ("bfd", "-static"), ("gold", "-no-pie"),
                                          ("lld", "-pie"), ("mold", "-pie")])
def test_a_call_that_may_collect_and_has_no_record(shop, linker, mode):
    def warned(text):
        made = shop.compile(text, optimise=False)
        program = shop.link(made, *shop.linker(linker), mode, quiet=False)
        found = [re.findall(r"warning: (\w+)\+.*\[no-record\]", done.stdout + done.stderr)
                 for done in (run(SMDUMP, "--check", made), run(SMDUMP, "--check", program),
                              run(SMPREP, "--index", shop.link_compacted(program)))]
        assert found[0] == found[1] == found[2]
        return found[0]

    text = source("refused/direct_qsort.ll")
    assert warned(text) == ["run"]
    assert warned(text.replace("ptr @compare)", "ptr @compare) nobuiltin")) == []
    for linkage in ("", "internal"):
        assert warned(text.replace("define i32", f"define {linkage} i32").replace(
            "call void @qsort(ptr %items, i64 2, i64 8, ptr @compare)",
            'call i32 @compare(ptr null, ptr null) "gc-leaf-function"')) == ["run"]
