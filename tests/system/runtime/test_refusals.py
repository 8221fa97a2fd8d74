"""What cannot be walked is refused by name, with the remedy."""

import re

import pytest
from toolchain import (AARCH64, CONFIGS, EACH_TARGET, REGISTER_ROOTS, X86_64, Config, read_records,
                       run, source, tool)
from views import SMDUMP

everywhere = pytest.mark.parametrize("config", CONFIGS, ids=str)
on_each_target = pytest.mark.parametrize("config", EACH_TARGET, ids=str)
TRUST = ["SM_INDEX_TRUST_STACK_SIZES"]


def count_fdes(path):
    return run(tool("llvm-dwarfdump-19"), "--eh-frame", path).stdout.count(" FDE ")


@everywhere
def test_a_call_without_a_record(shop):
    made = shop.compile(source("refused/direct_qsort.ll"))
    assert len(read_records(made)) == 2
    program = shop.link(made)
    shop.assert_refused(program, "SM_ERR_NO_RECORD", "qsort", "nobuiltin")

    place = re.search(r"\+(0x\w+): ", shop.run(program, check=False).stdout)[1]
    assert run(shop.target.gnu("addr2line"), "-fe", program, place).stdout.startswith("run\n")


@on_each_target
def test_the_remedy_for_a_call_without_a_record(shop):
    text = source("refused/direct_qsort.ll").replace("@compare)", "@compare) nobuiltin")
    made = shop.compile(text)
    shop.stress(shop.link(made), expected=1)


@everywhere
def test_a_foreign_frame_without_unwind_data(shop):
    made = shop.compile(source("refused/bare_frame.ll"))
    assert read_records(made) and count_fdes(made) < len(shop.symbol_sizes(made)) - 1
    done = shop.assert_refused(shop.link(made), "SM_ERR_NO_UNWIND", "no unwind data", "uwtable",
                               "sm_reenter")
    assert "sm_enter" not in done.stdout and done.stdout.count("refused") >= 3


@everywhere
def test_a_managed_function_without_unwind_data(shop):
    made = shop.compile(source("frames/stack_arguments.ll"), attributes="nounwind")
    assert read_records(made) and count_fdes(made) == 0
    shop.assert_refused(shop.link(made), "SM_ERR_NO_UNWIND", "managed function", "uwtable")


def test_vouching_does_not_cover_dynamic_frames(shop):
    made = shop.compile(source("frames/dynamic.ll"), attributes="nounwind")
    assert 2**64 - 1 in {record.stack_size for record in read_records(made)}
    assert count_fdes(made) == 0
    shop.assert_refused(shop.link(made), "SM_ERR_NO_UNWIND", "dynamic frame", flags=TRUST)


def test_vouching_loses_the_registers_of_older_frames(shop):
    text = source("frames/across_bridge.ll", BRIDGE="through_c")
    made = shop.compile(text, *REGISTER_ROOTS, attributes="nounwind")
    assert read_records(made)[-1].roots[0].kind == "Register" and count_fdes(made) == 0
    shop.assert_refused(shop.link(made), "SM_ERR_LOST_REGISTER", "younger frame", flags=TRUST)


@pytest.mark.parametrize("config", [c for c in CONFIGS if c.level], ids=str)
def test_a_root_in_a_register_that_the_callee_destroys(shop, config):
    made = shop.compile(source("refused/destroyed_register.ll"), *REGISTER_ROOTS)
    scratch = 1 if config.target == X86_64 else 10
    assert f"Register R#{scratch}" in {root.text for root in read_records(made)[0].roots}
    shop.assert_refused(shop.link(made), "SM_ERR_LOST_REGISTER", "may destroy", "preserve_most")


@everywhere
def test_a_managed_function_interrupted_by_a_signal(shop):
    made = shop.compile(source("refused/interrupted.ll"))
    assert read_records(made)
    shop.assert_refused(shop.link(made), "SM_ERR_INTERRUPTED", "signal", "poll")


@pytest.mark.parametrize("config", [c for c in CONFIGS if c.target == AARCH64], ids=str)
def test_sve_frames_that_cannot_be_trusted(shop, config):
    convention, remedy = ("tailcc", "C convention") if config.frame_pointer else (
        "ccc", "frame-pointer")
    made = shop.compile(source("frames/scalable.ll", CONVENTION=convention), "-mattr=+sve")
    assert re.search(r"addvl\tsp", shop.disassemble(made))
    shop.assert_refused(shop.link(made), "SM_ERR_UNSUPPORTED", "SVE", remedy)


@pytest.mark.parametrize("config", [Config(AARCH64)], ids=str)
def test_a_slot_beyond_sve_objects(shop):
    shop.assert_refused(shop.link(shop.compile(source("pass/slot_among_saves.ll"))),
                        "SM_ERR_UNSUPPORTED", "SVE", "slot beyond")


@pytest.mark.parametrize("linker", ["gold", "lld", "mold"])
def test_records_that_disagree_at_one_address(shop, linker):
    made = shop.compile(source("refused/folded.ll"), "-function-sections", optimise=False)
    shop.stress(shop.link(made, *shop.linker(linker)))
    folded = shop.link(made, *shop.linker(linker), "-Wl,--icf=all")
    addresses = dict(line.split()[::-2] for line in run("nm", folded).stdout.splitlines()
                     if "_root" in line and "with" in line)
    assert addresses["with_root"] == addresses["without_root"]
    shop.assert_refused(folded, "SM_ERR_CONFLICT", "disagree", "--icf=none")


@on_each_target
def test_a_map_whose_function_was_overridden(shop):
    managed = shop.compile(source("linking/inline_copy.ll", SIZE=8, USER="run"), optimise=False)
    other = shop.compile("""
        define i64 @shared(%gc %p) #0 {
          %memory = alloca [80 x i8]
          store volatile [80 x i8] zeroinitializer, ptr %memory
          call void @gc_collect()
          ret i64 0
        }""", optimise=False)
    assert read_records(managed) and not read_records(other)
    shop.assert_refused(shop.link(other, managed), "SM_ERR_CONFLICT", "another copy")


@on_each_target
def test_a_register_root_that_a_signal_caught_in_two_places(shop):
    text = source("frames/across_bridge.ll", BRIDGE="through_saving_fault")
    made = shop.compile("declare i64 @through_saving_fault(ptr, %gc, i64)\n" + text,
                        *REGISTER_ROOTS)
    assert {root.kind for root in read_records(made)[-1].roots} == {"Register"}
    program = shop.link(made, shop.compile_c("refused/saving_fault.c"))
    shop.assert_refused(program, "SM_ERR_LOST_REGISTER", "signal", "outside the handler")


def test_a_missing_rewrite_pass_is_named(shop):
    made = shop.compile(source("refused/unrewritten.ll"), rewrite=False)
    assert f"Record ID: {0xABCDEF0F}" in run(tool("llvm-readobj-19"), "--stackmap", made).stdout
    program = shop.link(made)
    done = shop.assert_refused(program, "SM_ERR_AMBIGUOUS", "rewrite-statepoints-for-gc")
    checked = run(SMDUMP, "--check", program).stdout
    assert "rewrite-statepoints-for-gc" in checked and "BY_SHAPE" not in done.stdout + checked
    shop.stress(program, flags=["SM_INDEX_STATEPOINTS_BY_SHAPE"])


def test_an_empty_index_is_not_blamed_on_the_linker_alone(shop):
    def refusal(call, *flags):
        made = shop.compile(f"""
            declare void @llvm.experimental.stackmap(i64, i32, ...)
            define i64 @run() #0 {{
              {call}
              ret i64 0
            }}""")
        return shop.assert_refused(shop.link(made), "SM_ERR_NO_MAP",
                                   flags=["SM_INDEX_REQUIRE_MAP", *flags]).stdout

    plain = refusal("call void (i64, i32, ...) @llvm.experimental.stackmap(i64 5, i32 0)")
    assert "only stackmaps" in plain and "gc-sections" not in plain
    assert re.search("either .*rewrite.* or .*gc-sections", refusal(""))
    assert "gc-sections" not in refusal("", "SM_INDEX_NO_FILES")
