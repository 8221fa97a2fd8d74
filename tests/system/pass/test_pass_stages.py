"""What each stage makes of small IR, and how the stages fit into LLVM's tools."""

import re

import pytest
from pass_cases import cases_in, each
from toolchain import RELEASES, Config, plugin, run, source, tool

pytestmark = pytest.mark.smoke
EACH_RELEASE = [Config(llvm=llvm, by_pass=True) for llvm in RELEASES]
each_release = pytest.mark.parametrize("config", EACH_RELEASE, ids=str)
STAGES = ["prepare", "check", "protect", "relax-locals", "relax-conversions", "relax-polls",
          "relax-loops", "lower", "emit", "verify"]


@each(cases_in("stages"), EACH_RELEASE)
def test_a_stage(shop, case):
    written = shop.write_ir(case.text)
    done = shop.opt(f"-passes={case.setting('RUN')}", "-S", "-o", "-", input=written.read_text(),
                    check=False)
    assert (done.returncode != 0) == case.name.startswith("verify"), done
    run(tool("FileCheck-19"), written, input=done.stdout + done.stderr)


@each_release
def test_the_printed_pipeline_names_the_stages_and_does_the_same(shop):
    written = shop.write_ir(source("pass/allocas.ll"))
    printed = shop.opt("-passes=default<O2>", "-print-pipeline-passes", "-disable-output", written)
    assert list(dict.fromkeys(re.findall(r"stackmap-([\w-]+)", printed.stdout))) == STAGES
    again = shop.opt(f"-passes={printed.stdout.strip()}", "-S", written).stdout
    assert "gc.statepoint" in again and "stackmap.pin" not in again


@each_release
@pytest.mark.parametrize("stage", STAGES)
def test_the_ir_can_be_printed_after_a_stage(shop, stage):
    done = shop.clang("-mllvm", f"-print-after=stackmap-{stage}", "-c",
                      shop.write_ir(source("pass/allocas.ll")), "-o", shop.new_path(".o"))
    assert re.search(f"IR Dump After stackmap-{stage} .*define", done.stderr, re.DOTALL)


@each_release
def test_without_the_pass_llvm_refuses_the_strategy(shop, config):
    done = run(tool(f"clang-{config.llvm}"), "-fno-crash-diagnostics", "-c",
               shop.write_ir(source("pass/dead_argument.ll")), "-o", shop.new_path(".o"),
               check=False)
    assert done.returncode and "unsupported GC: stackmap" in done.stderr


@each_release
def test_a_statepoint_may_be_written_by_hand(shop):
    written = shop.write_ir("""
        define %gc @f(%gc %p) gc "stackmap" {
          %token = call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(
              i64 7, i32 0, ptr elementtype(void ()) @gc_collect, i32 0, i32 0, i32 0, i32 0)
              [ "gc-live"(%gc %p) ]
          %moved = call %gc @llvm.experimental.gc.relocate.p1(token %token, i32 0, i32 0)
          ret %gc %moved
        }""")
    done = shop.opt("-passes=stackmap", "-verify-each", "-S", written)
    assert "statepoint.p0(i64 7," in done.stdout


@each_release
def test_the_last_stage_lets_no_invalid_ir_through(shop):
    written = shop.write_ir("""
        define i64 @f() "stackmap-finished" gc "statepoint-example" {
          %circular = add i64 %circular, 1
          ret i64 %circular
        }""")
    done = shop.opt("-passes=stackmap-verify", "-disable-verify", "-disable-output", written,
                    check=False)
    assert done.returncode and "the IR is not valid" in done.stderr


@each_release
def test_an_unfinished_function_is_not_compiled(shop, config):
    early = shop.opt("-S", "-passes=stackmap-prepare", shop.write_ir(source("pass/closure.ll")))
    done = run(tool(f"llc-{config.llvm}"), f"-load={plugin(config.llvm)}", input=early.stdout,
               check=False)
    assert done.returncode == 1 and "before the pass had finished it" in done.stderr


@each_release
def test_a_module_with_no_target_gets_the_hosts(shop, config):
    made = run(tool(f"opt-{config.llvm}"), f"-load-pass-plugin={plugin(config.llvm)}",
               "-passes=stackmap", "-S", input="""
        declare void @escape(ptr)
        define void @f() gc "stackmap" {
          %record = alloca { i32, i64, i32, ptr addrspace(1) }
          call void @escape(ptr %record)
          ret void
        }""").stdout
    assert '"deopt"(ptr %record, i64 24, i64 1,' in made and 'triple = "x86_64' in made
