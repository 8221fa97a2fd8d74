"""For each planted bug, one command names the function and the line."""

import re

import pytest
from bugs import build, crash, started
from debuggee import dump_core, file_offset, gcore, in_gdb, require_ptrace
from toolchain import AARCH64, BUILD, REGISTER_ROOTS, ROOT, Config, run
from views import SMDUMP, assert_bad_input, view


def assert_verdict(text, words, clue):
    assert re.search(rf"\nVerdict: [^\n]*{words}[^\n]*\n(  .*\n)*?  {clue}", text), text


STALE = "went stale", r"root .* holds 0x\w+: thread \d+, #\d+ skipped_root at bugs.lang:12\n"
HIDDEN = ("LLVM did not know",
          r"stack word at 0x\w+ holds 0x\w+: thread \d+, #\d+ hidden_pointer at bugs.lang:23\n")
CRASHES = [("skipped", "skipped_root", 13, STALE), ("hidden", "hidden_pointer", 23, HIDDEN)]


@pytest.mark.parametrize("handler", [[], ["abort"]], ids=str)
@pytest.mark.parametrize("bug, function, line, verdict", CRASHES)
def test_a_stale_pointer_in_a_core(shop, bug, function, line, verdict, handler):
    program = build(shop)
    core = crash(shop, program, bug, *handler)
    for text in (run(SMDUMP, "--core", core).stdout,
                 in_gdb(shop, program, core, "-ex", "info gc-roots").stdout):
        assert re.search(rf"^SIGSEGV at address 0x\w+ in thread \d+, #\d+ {function} at "
                         rf"bugs.lang:{line}$", text, re.MULTILINE), text
        assert_verdict(text, *verdict)
        assert ("  register r" in text) == (bug == "hidden")
    document = view("--core", core)
    assert (document["crash"]["signal"], document["crash"]["frame"]["line"]) == ("SIGSEGV", line)
    assert document["verdict"]["kind"] == {"skipped": "stale-root", "hidden": "not-a-root"}[bug]
    assert {clue["function"] for clue in document["verdict"]["clues"]} >= {function}


@pytest.mark.parametrize("flags", [(), REGISTER_ROOTS], ids=["slots", "registers"])
def test_a_stale_root_in_a_stopped_process(shop, flags):
    program = build(shop, *flags)
    with started(shop, program, "skipped", "wait") as running:
        running.process.stdout.readline()
        require_ptrace(running)
        assert_verdict(run(SMDUMP, "--pid", running.process.pid).stdout, *STALE)
        core = gcore(shop, running)
    assert_verdict(run(SMDUMP, "--core", core).stdout, *STALE)
    assert_verdict(in_gdb(shop, program, core, "-ex", "info gc-roots").stdout, *STALE)
    assert_verdict(in_gdb(shop, "-ex", "run", "-ex", "info gc-roots", "--args", program,
                          "skipped").stdout, *STALE)


@pytest.mark.parametrize("config", [Config(AARCH64)], ids=str)
@pytest.mark.parametrize("bug, verdict", [("skipped", STALE), ("hidden", HIDDEN)])
def test_qemus_core_of_aarch64(shop, bug, verdict):
    """qemu's cores have the address only in a handler's frame."""
    program = build(shop)
    core = crash(shop, program, bug, "abort")
    assert_verdict(run(SMDUMP, "--core", core, program, "--sysroot", "/usr/aarch64-linux-gnu",
                       check=False).stdout, *verdict)


@pytest.mark.parametrize("bug, kind, marks", [
    ("null", "null-pointer", set()), ("none", "no-address", None),
    ("overrun", "near-good-root", {"near_fault"}),
    ("passed", "stale-root", {"near_fault", "unreadable"})])
def test_other_crashes(shop, bug, kind, marks):
    core = crash(shop, build(shop), bug)
    document, text = view("--core", core), run(SMDUMP, "--core", core).stdout
    assert document["verdict"]["kind"] == kind
    roots = [root for frame in document["threads"][0]["frames"] for root in frame["roots"]
             if root["role"] == "base"]
    assert [set(root) & {"near_fault", "unreadable"} for root in roots] == [marks] * bool(roots)
    assert ("(unmapped or protected) (near the faulting address)" in text) == (bug == "passed")
    if bug == "none":
        assert text.startswith("SIGABRT in thread ") and document["crash"]["address"] is None


def test_an_overflow_is_folded(shop):
    program = build(shop)
    core = crash(shop, program, "overflow")
    document = view("--core", core)
    frames, (fold,) = (document["threads"][0][member] for member in ("frames", "folds"))
    assert len(frames) > 10000 and fold["period"] == 2 and len(frames) - fold["count"] < 30
    summary = f"  #{fold['first']} to #{fold['first'] + fold['count'] - 1} repeat the 2 above;"
    for text in (run(SMDUMP, "--core", core).stdout,
                 in_gdb(shop, program, core, "-ex", "info gc-roots").stdout):
        assert summary in text and len(text.splitlines()) < 100
        assert "it overflowed" in text and " main+0x" in text
    assert run(SMDUMP, "--core", core, "--unfold").stdout.count("\n  #") == len(frames)


def test_the_example_debugger(shop):
    program, debugger = build(shop), BUILD / "examples/postmortem"
    core = crash(shop, program, "skipped")
    assert "went stale" in run(debugger, core).stdout
    core.unlink()
    with started(shop, program, "leak") as running:
        box = int(running.process.stdout.readline(), 16)
        core = dump_core(shop, running)
    assert f"Fiber 1\n  {box:#x} in leaking_fiber\n" in run(debugger, core).stdout


def test_a_leak_in_a_parked_fiber(shop):
    with started(shop, build(shop), "leak") as running:
        box, pid = int(running.process.stdout.readline(), 16), running.process.pid
        require_ptrace(running)

        def both(low, high):
            return (run(SMDUMP, "--pid", pid, "--find", f"{low:x}..{high:#x}").stdout,
                    in_gdb(shop, "-p", pid, "-ex", f"info gc-roots all find {low}..{high}").stdout)

        for text in (*both(box - 8, box), *both(box, box + 8)):
            assert re.search(r"Fiber 1 .*\n  #\d+ +precise 0x\w+ leaking_fiber\+0x\w+\n"
                             rf" +at +bugs.lang:32\n +base +{box:#x} ", text), text
        for text in both(box + 1, box + 99):
            assert "No known root holds" in text and "sm_park() cannot be seen" in text
        assert view("--pid", pid)["verdict"] is view("--pid", pid)["crash"] is None


def test_a_fiber_whose_stack_is_not_in_the_core(shop):
    with started(shop, build(shop), "leak") as running:
        running.process.stdout.readline()
        core = dump_core(shop, running)
    whole, (fiber,) = core.read_bytes(), view("--core", core)["fibers"]
    context_at = file_offset(whole, int(fiber["address"], 16)) + 16
    core.write_bytes(whole[:context_at] + (16).to_bytes(8, "little") + whole[context_at + 8:])
    assert_bad_input(run(SMDUMP, "--core", core, check=False), "cannot read the stack at 0x10;")


def test_a_thread_that_never_polls(shop):
    clue = r"thread \d+, #0 never_polls at bugs.lang:42\n"
    with started(shop, build(shop), "spin") as running:
        running.process.stdout.readline()
        require_ptrace(running)
        pid = running.process.pid
        texts = [run(SMDUMP, "--pid", pid).stdout,
                 in_gdb(shop, "-p", pid, "-ex", "info gc-roots").stdout,
                 run(SMDUMP, "--core", dump_core(shop, running)).stdout]
    for text in texts:
        assert_verdict(text, "has not reached a poll", clue)


def test_a_program_that_ld_so_started(shop):
    program = build(shop)
    core = crash(shop, "/lib64/ld-linux-x86-64.so.2", program, "skipped")
    assert_verdict(run(SMDUMP, "--core", core).stdout, *STALE)
    moved = program.rename(shop.folder / "moved")
    assert_verdict(run(SMDUMP, "--core", core, moved).stdout, *STALE)


def test_gdbs_own_backtrace_through_jit_frames_and_marks(shop):
    done = in_gdb(shop, "-ex", "break rt_print_backtrace", "-ex", "run", "-ex", "bt", "-ex",
                  "echo ROOTS\\n", "-ex", "info gc-roots", "--args",
                  BUILD / "examples/runtime/.libs/runtime", ROOT / "examples/runtime/plugin.ll")
    backtrace, roots = done.stdout.split("ROOTS")
    by_number = dict(re.findall(r"^#(\d+) +(?:0x\w+ in )?(\w+)", backtrace, re.MULTILINE))
    assert re.search(r"plugin_weigh_\d+ weigh .*round .*task_main stackmap_mark .*start_task",
                     " ".join(by_number.values())), backtrace
    listed = re.findall(r"^  #(\S+) +precise 0x\w+ (\w+)\+", roots, re.MULTILINE)
    assert len(listed) > 10 and all(by_number[number] == name for number, name in listed)
