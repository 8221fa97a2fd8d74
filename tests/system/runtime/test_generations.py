"""Marks, the world's fibers and copied stacks, with LLVM's code under a generational collector."""

import re

import pytest
from toolchain import (AARCH64, BUILD, EACH_PORT, EACH_TARGET, FULL, REGISTER_ROOTS, RISCV64,
                       Config, lacking, read_modes, run, source, tool)
from views import SMDUMP, view

SCENES = ["ageing", "growing_back", "jumping", "throwing", "leaving_threads", "forking", "looking",
          "other_index", "lending", "writing", "writing_and_unmarking", "moving_otherwise",
          "stopping_at_old_frames", "scoping"]
SIGNINGS = {"unsigned": "", "key A": '"sign-return-address"="all" "branch-target-enforcement"',
            "key B": '"sign-return-address"="all" "sign-return-address-key"="b_key"'}
VERIFY = {"STACKMAP_DEBUG": "verify"}


def nest(shop, *flags, attributes=""):
    return shop.compile(source("runtime/nest.ll"), *flags, optimise=False,
                        attributes=f"uwtable {attributes}")


def telling_of_unmarkable_places(shop):
    """What to link, for was_unmarkable()."""
    return [shop.compile_c("runtime/unmarkable.c"),
            "-Wl,--wrap=sm_replace_return_address"] if shop.target is AARCH64 else []


def was_unmarkable(done):
    return "unmarkable" in done.stderr


def marks_program(shop, managed, *libraries):
    parts = map(shop.compile_c, ["runtime/marks.cc", "bridges.c", "../support/collector.c"])
    return shop.link_alone(*parts, managed, *(libraries or [shop.target.library("a"), "-lstdc++"]))


@pytest.mark.parametrize("config, signing", [
    (Config(), "unsigned"), (Config(level=0, frame_pointer=True), "unsigned"),
    *((Config(AARCH64), signing) for signing in SIGNINGS),
    *[(Config(RISCV64), "unsigned")] * FULL], ids=str)
@pytest.mark.parametrize("flags", [(), REGISTER_ROOTS], ids=["slots", "registers"])
def test_all_stays_right_with_marks(shop, signing, flags):
    program = marks_program(shop, nest(shop, *flags, attributes=SIGNINGS[signing]),
                            *telling_of_unmarkable_places(shop), shop.target.library("a"),
                            "-lstdc++")
    runs = [shop.run(program, scene, check=False, env=env)
            for scene in SCENES for env in [{}, *[VERIFY] * shop.target.can_verify]]
    failed = [done for done in runs if done.returncode]
    for done in failed:
        is_long = re.fullmatch(r"failed: (visited|collect_minor\(\)) < [\w *+]*few\n", done.stdout)
        assert is_long and was_unmarkable(done), done
    assert len(failed) <= len(runs) / 3


def test_a_signal_inside_a_mark(shop):
    run(marks_program(shop, nest(shop)), "interrupting")


def from_llvm(target, name):
    found = next((BUILD / "llvm-unwinders" / target.cpu).glob(f"**/llvm-19/lib/{name}"), None)
    return found or lacking(f"LLVM's {name} for {target}")


@pytest.mark.parametrize("config, unwinder", [
    *((Config(), unwinder) for unwinder in ("private libgcc", "static", "hidden LLVM's")),
    *((config, unwinder) for config in [*EACH_TARGET, *[Config(RISCV64)] * FULL]
      for unwinder in ("shared", "LLVM's"))], ids=str)
def test_exceptions_pass_marks_with_each_unwinder(shop, unwinder):
    folder = shop.target.build / ".libs"
    shared = [f"-L{folder}", f"-Wl,-rpath,{folder}", "-lstackmap"]
    if unwinder == "hidden LLVM's":
        libraries = [*shared, from_llvm(shop.target, "libc++abi.a"), "-Wl,--exclude-libs,ALL",
                     from_llvm(shop.target, "libunwind.a")]
    elif unwinder == "LLVM's":
        llvms = from_llvm(shop.target, "libunwind.so.1.0")
        libraries = ["-Wl,--no-as-needed,--allow-shlib-undefined", llvms,
                     f"-Wl,-rpath,{llvms.parent}", *shared, "-lstdc++"]
    else:
        libraries = {"private libgcc": [*shared, "-static-libgcc", "-l:libstdc++.a"],
                     "static": ["-static", shop.target.library("a"), "-lstdc++"],
                     "shared": [*shared, "-lstdc++"]}[unwinder]
    parts = map(shop.compile_c, ["runtime/throwing.cc", "../support/collector.c"])
    program = shop.link_alone(*parts, nest(shop), *libraries)
    assert shop.run(program).stdout == ("LLVM\n" if "LLVM" in unwinder else "libgcc\n")


@pytest.mark.parametrize("config", EACH_TARGET, ids=str)
def test_verify_mode_reports_what_a_scan_left_out(shop):
    program = marks_program(shop, nest(shop))
    for scene, words in [("writing_late", "stays_young is true"),
                         ("growing_young", "sm_stack_unmark"),
                         ("entering_again", "older than a call of sm_enter"),
                         ("stopping_at_new_frames", "beyond stop_at")]:
        shop.assert_refused(program, "SM_ERR_VERIFY", words, arguments=[scene], env=VERIFY)


def test_trace_mode_shows_marks(shop):
    trace = run(marks_program(shop, nest(shop)), "forking", env={"STACKMAP_DEBUG": "trace"}).stderr
    assert "a mark, where the scan stops" in trace and "a mark, which it passes" in trace


@pytest.mark.parametrize("config", EACH_TARGET + EACH_PORT, ids=str)
def test_the_drivers_modes_do_skip_roots(shop):
    made = shop.compile(source("runtime/nest.ll") + """
        define i64 @churn() #0 gc "statepoint-example" {
          """ + "call void @gc_collect()\n" * 30 + """
          ret i64 0
        }
        define i64 @run() #0 gc "statepoint-example" {
          %r = call i64 @nest(i64 500, ptr @churn)
          ret i64 %r
        }""", optimise=False)
    done = shop.run(shop.link(made, *telling_of_unmarkable_places(shop)))
    for name in ["marks", "ageing-copies", *["verified-marks"] * shop.target.can_verify]:
        mode = read_modes(done.stdout)[name]
        if shop.target.is_windows:
            assert mode.skipped == 0
        else:
            assert mode.skipped > mode.roots / 2 or was_unmarkable(done), done


def in_gdb(program, argument, *commands):
    done = run(tool("gdb"), "-batch", "-nx", "-ex", "run",
               *(word for command in commands for word in ("-ex", command)), "--args", program,
               argument)
    if "ptrace" in done.stderr:
        pytest.skip(f"ptrace is forbidden here: {done.stderr}")
    return done.stdout


def test_debuggers_see_through_marks(shop):
    program, core = marks_program(shop, nest(shop)), shop.new_path(".core")
    trace = in_gdb(program, "trapping", "bt", f"gcore {core}")
    assert trace.count(" in nest ()") == 2001 and " in main " in trace
    assert 1 < trace.count(" in stackmap_mark ()") < 12
    listing = run(SMDUMP, "--core", core).stdout
    assert listing.count(" base ") == 2001 and "stackmap_mark" not in listing


def fibers_program(shop, *flags):
    parts = map(shop.compile_c, ["runtime/world_fibers.c", "runtime/fibers.c", "bridges.c",
                                 "../support/collector.c"])
    return shop.link_alone(*parts, nest(shop, *flags), shop.target.library("a"),
                           *shop.target.cxx_library)


@pytest.mark.parametrize("config", [*EACH_TARGET, *EACH_PORT, Config(frame_pointer=True)], ids=str)
@pytest.mark.parametrize("flags", [(), REGISTER_ROOTS], ids=["slots", "registers"])
def test_a_world_skips_the_fibers_that_have_not_run(shop, flags):
    program = fibers_program(shop, *flags)
    shop.run(program)
    if shop.target.can_verify:
        shop.run(program, env=VERIFY)
        shop.assert_refused(program, "SM_ERR_VERIFY", "sm_fiber_unmark", arguments=["write"],
                            env=VERIFY)


@pytest.mark.parametrize("config", [Config(), Config(frame_pointer=True)], ids=str)
def test_smdump_lists_parked_fibers(shop):
    program, core = fibers_program(shop, *REGISTER_ROOTS), shop.new_path(".core")
    scanned = re.findall(r"^(0x\w+) (0x\w+) (0x\w+)$", in_gdb(program, "wait", f"gcore {core}"),
                         re.M)
    fibers = view("--core", core)["fibers"]
    assert len(scanned) == 600 and sorted(scanned) == sorted(
        (fiber["data"], root["address"], root["value"]) for fiber in fibers[:-1]
        for frame in fiber["frames"] for root in frame["roots"])
    assert f"Fiber 201 with data {fibers[-1]['data']}\n" in run(SMDUMP, "--core", core).stdout


@pytest.mark.parametrize("library, marks", [("shared", "marked"), ("static", "not marked"),
                                            ("static, never unloaded", "marked")])
def test_no_mark_outlives_the_code_that_it_leads_to(shop, library, marks):
    folder = shop.target.build / ".libs"
    links = [f"-L{folder}", f"-Wl,-rpath,{folder}", "-lstackmap"] if library == "shared" else [
        shop.target.library("a"), *["-Wl,-z,nodelete"] * ("never" in library)]
    plugin = shop.link_alone("-shared", shop.compile_c("runtime/closed_runtime.c", "-DPLUGIN"),
                             *links)
    host = shop.link_alone(shop.compile_c("runtime/closed_runtime.c"), nest(shop), "-lstdc++")
    assert shop.run(host, plugin).stdout == f"{marks}\n42\n"
