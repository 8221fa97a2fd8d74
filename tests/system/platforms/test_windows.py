"""What is particular to Windows x64, under Wine."""

import re

import pytest
from ports import llc_refuses
from toolchain import (FULL, MINGW, MSVC, PROGRAMS, REGISTER_ROOTS, SMPREP, Config, read_records,
                       run, source, tool)
from views import SMDUMP, view

pytestmark = pytest.mark.skipif(not FULL, reason="only `./dev test --full` builds the ports")
ACROSS = 63213


@pytest.fixture
def config():
    return Config(MINGW)


def across(shop, bridge="through_saving_c", *flags, **options):
    declared = f"declare i64 @{bridge}(ptr, %gc, i64)\n" * (bridge != "through_saving_c")
    return shop.compile(declared + source("frames/across_bridge.ll", BRIDGE=bridge), *flags,
                        **options)


def sections(path):
    return re.findall(r"Name: (\S+) \((\w\w)", run(tool("llvm-readobj-19"), "-S", path).stdout)


@pytest.mark.parametrize("flags, section", [([], (".llvm_stackmaps", "2F")),
                                            (["-s"], (".llvm_st", "2E"))])
@pytest.mark.parametrize("bridge", ["through_chain", "through_r13"])
def test_microsofts_unwind_data_and_a_padded_map(shop, bridge, flags, section):
    made = across(shop, bridge, *REGISTER_ROOTS)
    assert {4, 5} <= {root.register for record in read_records(made) for root in record.roots}
    program = shop.link(made, shop.compile_c("ports/windows_frames.S"), *flags)
    assert section in sections(program)
    assert "verify" in shop.run(program).stdout
    shop.stress(program, expected=ACROSS)


def test_a_machine_frame_is_refused(shop):
    program = shop.link(across(shop, "through_machine_frame"),
                        shop.compile_c("ports/windows_frames.S"))
    shop.assert_refused(program, "SM_ERR_INTERRUPTED", "exception's handler", "sm_reenter")


@pytest.mark.parametrize("bridge", ["through_catch_block", "through_destructor"])
def test_a_collection_during_one_of_microsofts_exceptions(shop, bridge):
    made, library = shop.new_path(".o"), shop.new_path(".dll")
    run(tool("clang++-19"), f"--target={MSVC.triple}", "-O1", "-w", "-c",
        PROGRAMS / "ports/microsoft_exceptions.cc", "-o", made)
    runtime = run(shop.target.cc(), "-print-file-name=libucrtbase.a").stdout.strip()
    run(tool("lld-link-19"), "/dll", "/noentry", "/nodefaultlib", "/lldmingw", made, runtime,
        f"/out:{library}")
    shop.stress(shop.link(across(shop, bridge), library), expected=ACROSS)
    shop.assert_refused(shop.link(across(shop, bridge, *REGISTER_ROOTS), library),
                        "SM_ERR_LOST_REGISTER", "Windows has copied")


@pytest.mark.parametrize("config", [Config(MINGW, 22), Config(MSVC, 22)], ids=str)
@pytest.mark.parametrize("callee", ["@gc_collect", "%pointer"])
def test_a_record_after_a_nop(shop, callee):
    made = shop.compile(f"""
        @collect = global ptr @gc_collect
        define void @last() #0 gc "statepoint-example" {{
          %pointer = load volatile ptr, ptr @collect
          call void {callee}() [ "deopt"(i64 77) ]
          ret void
        }}
        define i64 @run() #0 gc "statepoint-example" {{
          %p = call %gc @box(i64 42)
          call void @last()
          %v = load i64, %gc %p
          ret i64 %v
        }}""", optimise=False)
    nop = re.search(r"callq.*\n +(\w+):\s+nop", shop.disassemble(made))
    assert read_records(made)[0].offset == int(nop[1], 16) + 1
    program = shop.link(made)
    shop.stress(program, expected=42)
    assert not view("--check", program)["files"][0]["findings"]


@pytest.mark.parametrize("config", [Config(MINGW, 16), Config(MINGW, 19)], ids=str)
@pytest.mark.parametrize("is_managed", [False, True])
def test_swiftasync_needs_llvm_19(shop, config, is_managed):
    text = source("conventions/async_bridge.ll").replace(
        '"all" #0', '"all" #0' + ' gc "statepoint-example"' * is_managed)
    program = shop.link(across(shop, "through_async"), shop.compile(text))
    if config.llvm == 16:
        shop.assert_refused(program, "SM_ERR_UNSUPPORTED", "swiftasync", "LLVM 19")
    else:
        shop.stress(program, expected=ACROSS)


def test_llc_cannot_outline(shop):
    from_many = "".join(f"""define i64 @f{i}(i64 %a, i64 %b) #0 {{
        %x = call i64 @opaque(i64 %a)
        %y = mul i64 %x, 12345
        %z = xor i64 %y, 987654
        %w = mul i64 %z, 77777
        ret i64 %w
      }}""" for i in range(9))
    assert ".seh_" in llc_refuses(shop, from_many, "-enable-machine-outliner")


def test_deopt_values_in_vector_registers(shop):
    made = shop.compile(source("ports/vector_deopt.ll"), "-use-registers-for-deopt-values")
    assert re.search(r"Register R#(2[3-9]|3[0-2])",
                     run(tool("llvm-readobj-19"), "--stackmap", made).stdout)
    assert shop.run(shop.link(made, main="ports/vector_deopt.c")).stdout == "2.5\n"


def test_gc_sections_keeps_only_a_prepared_map(shop):
    bare = across(shop, prepare=False)
    assert "needs-smprep" in run(SMDUMP, "--check", bare).stdout
    dropped = shop.link(bare, "-Wl,--gc-sections")
    assert "no-map" in run(SMDUMP, "--check", dropped, check=False).stdout
    shop.assert_refused(dropped, "SM_ERR_NO_MAP", "smprep", flags=["SM_INDEX_REQUIRE_MAP"])

    run(SMPREP, bare)
    once = bare.read_bytes()
    run(SMPREP, bare)
    assert bare.read_bytes() == once and "needs-smprep" not in run(SMDUMP, "--check", bare).stdout
    shop.stress(shop.link(bare, "-Wl,--gc-sections"), expected=ACROSS)


@pytest.mark.parametrize("kind", ["gnu", "coff"])
def test_an_archive(shop, kind):
    last = 'define i64 @last(i64 %n) {\nret i64 %n\n}'
    members = [shop.compile(source("linking/link.ll", THIS=this, NEXT=following), prepare=False)
               for this, following in [("first", "second"), ("second", "last")]]
    archive = shop.new_path(".a")
    run(tool("llvm-ar-19"), "rcs", f"--format={kind}", archive, *members, shop.compile(last))
    run(SMPREP, archive)
    listing = run(tool("llvm-nm-19"), "--print-armap", archive).stdout
    assert f"second in {members[1].name}" in listing
    start = shop.compile("declare i64 @first(i64)\ndefine i64 @run() #0 {\n"
                         "%r = call i64 @first(i64 1)\nret i64 %r\n}")
    shop.stress(shop.link(start, archive, "-Wl,--gc-sections"), expected=206)


@pytest.mark.parametrize("config", [Config(MSVC)], ids=str)
@pytest.mark.parametrize("prepare", [False, True])
def test_lld_links_folding(shop, prepare):
    """Its DLL has no start-up code, and the host is built for MinGW."""
    parts = map(shop.compile_c, ["linking/loader.c", "bridges.c", "../support/collector.c"])
    host, imports = shop.link_host(*parts, shop.target.library("a"))
    made = shop.compile(source("ports/folded.ll"), "-function-sections", optimise=False,
                        prepare=prepare)
    library = shop.new_path(".dll")
    run(tool("lld-link-19"), "/dll", "/noentry", "/export:entry", "/lldmingw", "/opt:icf", made,
        *imports, f"/out:{library}")
    arguments = ["open", library, "sync", "run"]
    checked = run(SMDUMP, "--check", library, check=False)
    if prepare:
        assert checked.returncode == 0 and shop.run(host, *arguments).stdout == "12\n"
    else:
        assert checked.returncode == 1 and "conflict" in checked.stdout
        shop.assert_refused(host, "SM_ERR_CONFLICT", "folding", arguments=arguments)


@pytest.mark.parametrize("how", ["given", "registered", "none", "eh_frame"])
def test_a_jits_function_table(shop, how):
    parts = map(shop.compile_c, ["ports/windows_jit.c", "bridges.c", "../support/collector.c"])
    host, imports = shop.link_host(*parts, shop.target.library("a"))
    code = shop.link_alone("-shared", "-s", shop.compile(source("linking/plugin.ll", SIZE=40)),
                           *imports)
    refusal = {"none": ("SM_ERR_NO_UNWIND", "RtlAddFunctionTable"),
               "eh_frame": ("SM_ERR_UNSUPPORTED", "function table")}.get(how)
    if refusal:
        shop.assert_refused(host, *refusal, arguments=[code, how])
    else:
        assert shop.run(host, code, how).stdout == "40 2\n"


def test_a_check_reads_the_unwind_data(shop):
    done = run(SMDUMP, "--check", shop.link(across(shop, attributes="nounwind")), check=False)
    assert done.returncode == 1 and "no-unwind" in done.stdout
    qsort = shop.link(shop.compile(source("refused/direct_qsort.ll"), attributes="uwtable"))
    assert "no-record" in run(SMDUMP, "--check", qsort).stdout


def test_there_is_no_prebuilt_index(shop):
    made = across(shop)
    for option, path in [("--compact", made), ("--index", shop.link(made))]:
        done = run(SMPREP, option, path, check=False)
        assert done.returncode == 1 and "can have no prebuilt index" in done.stderr


def test_a_profile(shop):
    profile = shop.new_path(".smprof")
    shop.run(shop.link(across(shop)), env={"STACKMAP_PROFILE": str(profile)})
    assert profile.read_bytes().startswith(b"SMPROF\r\n") and len(profile.read_bytes()) > 100


def test_a_scan_in_one_of_microsofts_initialisers(shop):
    program = shop.link_alone(shop.compile_c("ports/early.c"), shop.target.library("a"),
                              "-Wl,--gc-sections")
    assert shop.run(program).stdout == "scanned\n"
