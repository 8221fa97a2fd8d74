"""What cannot be walked is refused by name, with the remedy."""

import re

import pytest
from toolchain import (AARCH64, CONFIGS, EACH_TARGET, REGISTER_ROOTS, X86_64, read_records, run,
                       source)

everywhere = pytest.mark.parametrize("config", CONFIGS, ids=str)
on_each_target = pytest.mark.parametrize("config", EACH_TARGET, ids=str)
TRUST = ["SM_INDEX_TRUST_STACK_SIZES"]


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
    shop.assert_refused(shop.link(made), "SM_ERR_NO_UNWIND", "no unwind data", "uwtable")


@everywhere
def test_a_managed_function_without_unwind_data(shop):
    made = shop.compile(source("frames/stack_arguments.ll"), attributes="nounwind")
    shop.assert_refused(shop.link(made), "SM_ERR_NO_UNWIND", "managed function", "uwtable")


def test_vouching_does_not_cover_dynamic_frames(shop):
    made = shop.compile(source("frames/dynamic.ll"), attributes="nounwind")
    shop.assert_refused(shop.link(made), "SM_ERR_NO_UNWIND", "dynamic frame", flags=TRUST)


def test_vouching_loses_the_registers_of_older_frames(shop):
    text = source("frames/across_bridge.ll", BRIDGE="through_c")
    made = shop.compile(text, *REGISTER_ROOTS, attributes="nounwind")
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
    shop.assert_refused(shop.link(made), "SM_ERR_INTERRUPTED", "signal", "poll")


@pytest.mark.parametrize("config", [c for c in CONFIGS if c.target == AARCH64], ids=str)
def test_sve_frames_that_cannot_be_trusted(shop, config):
    convention, remedy = ("tailcc", "C convention") if config.frame_pointer else (
        "ccc", "frame-pointer")
    made = shop.compile(source("frames/scalable.ll", CONVENTION=convention), "-mattr=+sve")
    assert re.search(r"addvl\tsp", shop.disassemble(made))
    shop.assert_refused(shop.link(made), "SM_ERR_UNSUPPORTED", "SVE", remedy)


@pytest.mark.parametrize("linker", ["gold", "lld", "mold"])
def test_records_that_disagree_at_one_address(shop, linker):
    made = shop.compile(source("refused/folded.ll"), "-function-sections", optimise=False)
    shop.stress(shop.link(made, *shop.linker(linker)), expected=5)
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
    shop.assert_refused(shop.link(other, managed), "SM_ERR_CONFLICT", "another copy")
