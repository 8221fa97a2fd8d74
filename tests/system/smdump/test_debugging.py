"""The roots of a process, of its cores and in gdb, against the process's own scans."""

import itertools
import json
import os
import re
import shutil
import signal
import struct
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from debuggee import (Running, build, dump_core, file_offset, gcore, in_gdb, listed_roots,
                      require_ptrace, roots_in_text, scanned_roots, segments, started)
from toolchain import AARCH64, BUILD, ROOT, Config, lacking, run, source, tool
from views import SMDUMP, assert_bad_input, view

SCENES = ["plain", "signal", "fiber"]


def frames_of(document, thread):
    return next(one for one in document["threads"] if one["id"] == thread)["frames"]


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_every_view_equals_the_scan(shop, linker):
    program = build(shop, *shop.linker(linker))
    with started(shop, program, *SCENES) as running:
        require_ptrace(running)
        expected, pid = scanned_roots(running), running.process.pid
        assert [len(roots) for roots in expected.values()] == [15] * len(SCENES)
        live = view("--pid", pid)
        assert listed_roots(live) == roots_in_text(run(SMDUMP, "--pid", pid).stdout) == expected
        assert roots_in_text(in_gdb(shop, "-p", pid, "-ex", "info gc-roots all").stdout) == expected
        cores = [gcore(shop, running), dump_core(shop, running)]

    frames = frames_of(live, running.scenes["plain"])
    precise = [frame for frame in frames if frame["status"] == "precise"]
    assert [frame["name"] or frame["module"] for frame in precise] == [
        "in_program", "in_library", "trace 17", "in_library", "in_program"]
    assert {frame["status"] for frame in frames} == {"precise", "foreign"}
    assert [root["location"]["kind"] for root in precise[1]["roots"]] == [
        "register", "register", "direct"]
    assert [root["distance"] for frame in precise for root in frame["roots"]
            if root["role"] == "derived"] == ["6", "5", "4", "3", "2"]
    assert precise[0]["source"] == [
        {"function": "in_program", "file": "/source/in_program.lang", "line": 12, "column": 3}]
    for core in cores:
        assert listed_roots(view("--core", core)) == expected
        assert listed_roots(view("--core", core, program.path)) == expected
        listing = in_gdb(shop, program.path, core, "-ex", "info gc-roots all").stdout
        assert roots_in_text(listing) == expected


@pytest.mark.parametrize("config", [Config(AARCH64), Config(AARCH64, frame_pointer=True)], ids=str)
def test_qemus_core_of_aarch64(shop):
    program = build(shop)
    with started(shop, program, *SCENES) as running:
        core = dump_core(shop, running)
    assert_bad_input(run(SMDUMP, "--core", core, check=False), "name the executable")
    root = shop.folder / "root"
    (root / shop.folder.relative_to("/")).mkdir(parents=True)
    shutil.copy(program.library, root / shop.folder.relative_to("/"))
    (root / "lib").symlink_to("/usr/aarch64-linux-gnu/lib")
    listed = view("--core", core, program.path, "--sysroot", root)
    assert listed_roots(listed) == scanned_roots(running) and len(running.roots) == len(SCENES)


@pytest.fixture
def core(shop):
    """With `program`, `running` and `data` beside its `path`."""
    program = build(shop)
    with started(shop, program, "plain", "signal") as running:
        path = dump_core(shop, running)
    return type("Core", (), dict(path=path, program=program, running=running,
                                 data=path.read_bytes(), plain=running.scenes["plain"]))


def test_a_dead_pointer_is_not_listed(core):
    frames = frames_of(view("--core", core.path), core.plain)
    dead = core.running.dead["plain"]
    for frame, caller in zip(frames, frames[1:]):
        if frame["status"] == "precise":
            start, end = (file_offset(core.data, int(one["sp"], 16)) for one in (frame, caller))
            assert struct.pack("<Q", int(dead, 16)) in core.data[start:end]
    assert run(SMDUMP, "--core", core.path, "--find", dead).stdout.startswith("No known root")


def test_find(shop, core):
    role, address, value = next(root for root in core.running.roots[core.plain]
                                if root[0] == "derived")
    assert listed_roots(view("--core", core.path, "--find", value)) == {
        core.plain: [(role, address, value)]}
    for text in (run(SMDUMP, "--core", core.path, "--find", value).stdout, in_gdb(
            shop, core.program.path, core.path, "-ex", f"info gc-roots all find {value}").stdout):
        assert roots_in_text(text) == {core.plain: [(role, address, value)]}
        assert "foreign" not in text


def test_deopt_values_on_request(core):
    assert "deopt" not in run(SMDUMP, "--core", core.path).stdout
    frames = frames_of(view("--core", core.path, "--deopt"), core.plain)
    assert [[int(value["value"], 16) for value in frame["deopt"]] for frame in frames
            if frame["status"] == "precise"] == [[2**64 - 42, level] for level in (6, 5, 4, 3, 2)]


def test_variables_are_named_where_dwarf_has_them(core):
    frames = frames_of(view("--core", core.path), core.plain)
    named = {(frame["name"], root["role"], root["variable"])
             for frame in frames for root in frame["roots"] if root["variable"]}
    assert named == {("in_program", "object", "cell"), ("in_library", "object", "cell"),
                     ("in_library", "base", "kept")}


def test_c_frames_have_the_lines_that_llvm_finds(core):
    frames = [frame for frame in frames_of(view("--core", core.path), core.plain)[1:]
              if frame["module"] == str(core.program.path) and frame["source"]]
    expected = json.loads(run(tool("llvm-symbolizer-19"), "--output-style=JSON",
                              f"--obj={core.program.path}",
                              *(hex(int(one["module_offset"], 16) - 1) for one in frames)).stdout)
    assert [[(line["file"], line["line"]) for line in frame["source"]] for frame in frames] == [
        [(line["FileName"], line["Line"]) for line in one["Symbol"]] for one in expected]
    assert max(len(frame["source"]) for frame in frames) > 1


def test_elfutils_in_the_same_process_is_refused(core):
    done = run(SMDUMP, "--core", core.path, env={"LD_PRELOAD": "libdw.so.1"}, check=False)
    assert done.returncode == 1 and "RTLD_DEEPBIND" in done.stderr and "precise" in done.stdout


def test_gdb_lists_the_selected_thread_and_keeps_the_selection(shop, core):
    done = in_gdb(shop, core.program.path, core.path, "-ex", "thread 2", "-ex", "frame 1", "-ex",
                  "info gc-roots", "-ex", "info gc-roots all find 1", "-ex", "info gc-roots what",
                  "-ex",
                  "python print('at', gdb.selected_thread().num, gdb.selected_frame().level())")
    assert len(roots_in_text(done.stdout)) == 1 and done.stdout.endswith("at 2 1\n")
    assert "Usage: info gc-roots" in done.stderr
    assert "no process or core" in in_gdb(shop, "-ex", "info gc-roots").stderr


@pytest.mark.parametrize("linker", ["rtdyld", "jitlink"])
def test_llvms_own_jit_in_gdb(shop, linker):
    program = BUILD / "examples/.libs/jit"
    if not program.exists():
        lacking(program)
    done = in_gdb(shop, "-ex", "break gc_alloc", "-ex", "ignore 1 5", "-ex", "run", "-ex",
                  "info gc-roots", "--args", program, linker, ROOT / "examples/binary_trees.ll")
    if "ptrace" in done.stderr:
        pytest.skip(f"ptrace is forbidden here: {done.stderr}")
    assert re.search(r"precise 0x\w+ build\+0x\w+\n +base ", done.stdout), done
    assert "lost" not in done.stdout and " main+" in done.stdout


def test_a_target_without_the_library(shop):
    program = build(shop, plain=True)
    assert "stackmap_debug" not in run("readelf", "-SW", program.path).stdout
    with started(shop, program, *SCENES) as running:
        require_ptrace(running)
        listed = view("--pid", running.process.pid)
    assert "live" in {address for roots in listed_roots(listed).values() for _, address, _ in roots}
    for scene, thread in running.scenes.items():
        dead = int(running.dead[scene], 16)
        assert sorted(int(value, 16) - dead for role, _, value in listed_roots(listed)[thread]
                      if role != "object") == [
            16 * (level - 1) + extra for level in range(2, 7) for extra in (0, level)]


def test_a_stripped_program_that_was_deleted(shop):
    program = build(shop)
    run("strip", program.path)
    with started(shop, program, "plain") as running:
        require_ptrace(running)
        program.path.unlink()
        assert listed_roots(view("--pid", running.process.pid)) == scanned_roots(running)


def test_troubled_threads_do_not_stop_the_others(shop):
    with started(shop, build(shop), "spinning", "smashed", "bare", "plain") as running:
        require_ptrace(running)
        listed = view("--pid", running.process.pid, check=False)
        done = run(SMDUMP, "--pid", running.process.pid, check=False)
    assert listed_roots(listed).items() >= scanned_roots(running).items()
    spinning, smashed, bare = (frames_of(listed, running.scenes[name])
                               for name in ("spinning", "smashed", "bare"))
    assert (spinning[0]["status"], spinning[0]["name"]) == ("not at a safepoint", "in_program.spin")
    assert [frame["name"] for frame in spinning if frame["roots"]] == ["in_program"]
    assert (smashed[-1]["status"], smashed[-1]["pc"]) == ("lost", "0x4141414140")
    assert [frame["name"] for frame in bare if frame["guessed"]] == ["bare_frame"]
    oldest = [frame for frame in bare if frame["roots"]][-1]["roots"][0]
    assert int(oldest["value"], 16) == int(running.dead["bare"], 16) + 16
    assert done.returncode == 1 and done.stderr.count("\n") == 2
    assert "stack is damaged" in done.stderr and "may be missing" in done.stderr


def test_a_call_through_a_null_pointer(shop):
    with started(shop, build(shop), "null") as running:
        frames = frames_of(view("--core", dump_core(shop, running), check=False),
                           running.scenes["null"])
    assert [frame["pc"] for frame in frames if frame["guessed"]] == ["0x0"]
    assert [frame["name"] for frame in frames if frame["roots"]] == ["in_program"]
    assert frames[-1]["status"] == "foreign"


@pytest.mark.parametrize("linker", ["bfd", "lld", "mold"])
def test_each_instruction_of_a_lazy_plt(shop, linker):
    made = shop.compile("""
        declare i32 @getpid()
        define i64 @hold(%gc %p) #0 gc "statepoint-example" {
          call i32 @getpid()
          %v = load volatile i64, %gc %p
          ret i64 %v
        }
        define i32 @main() #0 {
          call i64 @hold(%gc inttoptr (i64 4660 to %gc))
          ret i32 0
        }""", optimise=False)
    program = shop.link_alone(*shop.linker(linker), "-Wl,-z,lazy", made)
    done = in_gdb(shop, program, "-ex", "break *hold", "-ex", "run", "-ex", "stepi 2",
                  *["-ex", "stepi", "-ex", "info gc-roots"] * 7)
    if "ptrace" in done.stderr:
        pytest.skip(f"ptrace is forbidden here: {done.stderr}")
    assert done.stdout.count("base     0x1234 in [rsp+0]") == 7, done.stdout
    assert "guess" not in done.stdout and "lost" not in done.stdout


def test_both_sides_of_a_clone(shop):
    program = build(shop)
    done = in_gdb(shop, "-ex", "catch syscall clone3 clone", "-ex", "run", "-ex", "continue", "-ex",
                  "info gc-roots all", "--args", program.path, *program.arguments, "plain")
    if "ptrace" in done.stderr:
        pytest.skip(f"ptrace is forbidden here: {done.stderr}")
    assert done.stdout.count("Thread 2 (LWP") == 1 and " main+" in done.stdout, done.stdout
    assert "guess" not in done.stdout and "lost" not in done.stdout


def test_a_process_without_any_map_is_not_taken_for_one_without_roots():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as cat:
        cat.stdin.write(b"\n")
        cat.stdout.readline()
        require_ptrace(Running(cat))
        assert_bad_input(run(SMDUMP, "--pid", cat.pid, "--find", "1", check=False), "no statepoint")


def test_an_interrupt_in_gdb_leaves_no_partial_listing(shop, core):
    done = in_gdb(shop, core.program.path, core.path, "-ex",
                  "python def interrupt(*_): raise KeyboardInterrupt", "-ex",
                  "python Listing.describe_value = interrupt", "-ex", "thread 2", "-ex",
                  "info gc-roots", check_python=False)
    assert "foreign" not in done.stdout and re.search("Quit|KeyboardInterrupt", done.stderr)


def states(pid):
    """Of each thread, once none is running."""
    for _ in range(500):
        found = {re.search(r"State:\t(\w)(?:.*\n)*TracerPid:\t(\d+)", path.read_text()).groups()
                 for path in Path(f"/proc/{pid}/task").glob("*/status")}
        if ("R", "0") not in found:
            return found
        time.sleep(0.01)


def test_threads_go_on_as_they_were(shop):
    with started(shop, build(shop), "plain") as running:
        require_ptrace(running)
        pid = running.process.pid
        assert states(pid) == {("S", "0")}
        os.kill(pid, signal.SIGSTOP)
        os.waitpid(pid, os.WUNTRACED)
        assert listed_roots(view("--pid", pid)) == scanned_roots(running)
        assert states(pid) == {("T", "0")}
        os.kill(pid, signal.SIGCONT)
        running.process.stdin.close()
        assert running.process.wait(timeout=20) == 0


@pytest.mark.parametrize("death", [None, signal.SIGINT, signal.SIGKILL])
def test_no_signal_is_lost_even_if_smdump_dies(shop, death):
    with started(shop, build(shop), "plain", "fiber") as running:
        require_ptrace(running)
        pid, sent, caught = running.process.pid, 0, 0
        for _ in range(15):
            smdump = subprocess.Popen([BUILD / ".libs/smdump", "--pid", str(pid)],
                                      stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
                                      env={"LD_LIBRARY_PATH": BUILD / ".libs"})
            while smdump.poll() is None:
                if sent < 20000:
                    os.kill(pid, signal.SIGRTMIN + 2)
                    sent += 1
                if "TracerPid:\t0" not in Path(f"/proc/{pid}/status").read_text():
                    caught += 1
                    smdump.send_signal(death or 0)
        assert caught and states(pid) == {("S", "0")}
        running.process.stdin.close()
        assert running.process.stdout.read() == b"." * sent


def test_a_process_whose_main_thread_has_ended(shop):
    with started(shop, build(shop), "plain") as running:
        require_ptrace(running)
        running.process.stdin.write(b"x")
        while ("Z", "0") not in states(running.process.pid):
            time.sleep(0.01)
        assert listed_roots(view("--pid", running.process.pid)) == scanned_roots(running)


def test_processes_that_cannot_be_traced(shop):
    with started(shop, build(shop), "plain") as running:
        require_ptrace(running)
        pid = running.process.pid
        done = in_gdb(shop, "-p", pid, "-ex", f"shell {SMDUMP} --pid {pid}")
        assert "is tracing it already" in done.stderr
    assert_bad_input(run(SMDUMP, "--pid", pid, check=False), f"process {pid}: no such process")
    # Not even root may trace itself.
    done = run("sh", "-c", f"exec {BUILD}/.libs/smdump --pid $$", check=False,
               env={"LD_LIBRARY_PATH": str(BUILD / ".libs")})
    assert_bad_input(done, "no permission to trace")


def test_files_that_are_no_core(shop):
    (shop.folder / "text").write_text("hello")
    for path, cause in [(shop.folder / "text", "not ELF"), (shop.compile_c("main.c"), "an object"),
                        (BUILD / ".libs/smdump", "a program")]:
        assert_bad_input(run(SMDUMP, "--core", path, check=False), "not a core file", cause)


def test_files_that_have_moved(shop, core):
    root = shop.folder / "root"
    moved = root / shop.folder.relative_to("/")
    moved.mkdir(parents=True)
    for name in ("lib", "lib64", "usr"):
        (root / name).symlink_to(f"/{name}")
    core.program.library.rename(moved / core.program.library.name)
    program = core.program.path.rename(shop.folder / "elsewhere")
    done = run(SMDUMP, "--core", core.path, check=False)
    assert done.returncode == 1 and f"{core.program.path}: No such file" in done.stderr
    assert listed_roots(view("--core", core.path, program, "--sysroot", root)) == scanned_roots(
        core.running)


def test_a_file_of_another_build_is_refused(shop, core):
    other = build(shop, "-Wl,--build-id=0x00abcdef").path
    done = run(SMDUMP, "--core", core.path, other, check=False)
    ran = view(core.program.path)["files"][0]["build_id"]
    assert done.returncode == 1 and "precise" not in done.stdout
    assert f"{other}: its build ID is 00abcdef, and the process had {ran}" in done.stderr


def test_a_core_that_is_cut_off(core):
    whole = view("--core", core.path)
    middle = [frame for frame in frames_of(whole, core.plain) if frame["roots"]][2]
    notes_end = next(offset + size for kind, offset, _, size in segments(core.data) if kind == 4)
    core.path.write_bytes(core.data[:notes_end - 1])
    assert_bad_input(run(SMDUMP, "--core", core.path, check=False), "cut off")

    core.path.write_bytes(core.data[:file_offset(core.data, int(middle["sp"], 16))])
    cut = view("--core", core.path, check=False)
    assert len(cut["threads"]) == 3 and frames_of(cut, core.plain)[-1]["status"] == "lost"
    assert all(re.search("cut off|unreadable", thread["problem"]) for thread in cut["threads"])
    assert 0 < len(listed_roots(cut)[core.plain]) < 15
    assert set(listed_roots(cut)[core.plain]) < set(listed_roots(whole)[core.plain])


def test_a_stack_that_loops(core):
    """The signal frame is made to lead back to its own handler."""
    frames = frames_of(view("--core", core.path), core.running.scenes["signal"])
    handler = next(i for i, frame in enumerate(frames) if frame["name"] == "make_pending_call"
                   or frame["name"] == "on_signal")
    interrupted = next(frame for frame in frames[handler:] if "kill" in str(frame["name"]))
    old, new = (struct.pack("<QQ", int(frame["sp"], 16), int(frame["pc"], 16))
                for frame in (interrupted, frames[handler]))
    assert old in core.data
    core.path.write_bytes(core.data.replace(old, new))
    done = run(SMDUMP, "--core", core.path, check=False)
    assert_bad_input(done, "the stack loops")


def test_a_damaged_list_of_added_code(core):
    """Each word of the descriptor, a module, its function and its map is changed in turn."""
    def words(offset, count):
        return struct.unpack_from(f"<{count}Q", core.data, offset)

    descriptor = core.data.index(b"SMDEBUG\0\3\0\0\0")
    module = words(file_offset(core.data, words(descriptor, 5)[4]), 1)[0]
    _, _, packed, _, function = words(file_offset(core.data, module), 5)
    fde = words(file_offset(core.data, function), 4)[3]
    places = [descriptor + 8 * i for i in (1, 4, 5, 6, 7, 8, 9, 10)] + [
        file_offset(core.data, start + 8 * i)
        for start, count in [(module, 9), (function, 4), (packed, 8), (fde, 2)]
        for i in range(count)]
    messages = ""
    with core.path.open("r+b", buffering=0) as file:
        for place, value in itertools.product(places, [module, 2**64 - 8]):
            os.pwrite(file.fileno(), struct.pack("<Q", value), place)
            done = run(BUILD / "sanitize/smdump", "--core", core.path, "--debug-dir", os.devnull,
                       check=False)
            os.pwrite(file.fileno(), core.data[place:place + 8], place)
            assert done.returncode in (0, 1) and "in_library" in done.stdout
            assert all(line.startswith("smdump: ") for line in done.stderr.splitlines())
            messages += done.stderr
    assert all(words in messages for words in ["needs a newer", "a module at", "a function at",
                                               "a map at", "an FDE at", "packed stack map",
                                               "a world at", "table of marks"])


def test_a_version_1_descriptor_is_read_no_further_than_its_end(core):
    descriptor = core.data.index(b"SMDEBUG\0\3\0\0\0")
    with core.path.open("r+b", buffering=0) as file:
        os.pwrite(file.fileno(), b"\1", descriptor + 8)
        os.pwrite(file.fileno(), b"\xff" * 48, descriptor + 40)
    assert listed_roots(view("--core", core.path)) == scanned_roots(core.running)


def test_the_walk_through_of_a_leak():
    with subprocess.Popen(BUILD / "examples/leak", stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True) as process:
        address = process.stdout.readline().split()[-1]
        require_ptrace(Running(process))
        listing = run(SMDUMP, "--pid", process.pid, "--find", address).stdout
        assert process.communicate("request\n")[0] == "answered on port 8080\n"
    manual = (ROOT / "docs/debugging.md").read_text()
    shown = re.search(r"--find 0x\w+\n(.*?)```", manual, re.DOTALL)[1]
    assert re.sub(r"0x\w+|(?<=Thread )\d+|#\d+ +", "", listing).split() == re.sub(
        r"0x\w+|(?<=Thread )\d+|#\d+ +", "", shown).split()
    assert f"base     {address} " in listing


@contextmanager
def waiting_under(shop, depth):
    program = shop.link_alone(shop.compile_c("debuggee/waiter.c"),
                              shop.compile(source("runtime/descend.ll"), optimise=False))
    assert re.search(r"callq\t.*\n.*movq\t%rbx, %rsp", shop.disassemble(program))
    with subprocess.Popen([program, str(depth)], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        require_ptrace(Running(process))
        yield process.pid


def test_a_c_frame_that_frees_an_array_does_not_end_the_listing(shop):
    with waiting_under(shop, 5) as pid:
        assert run(SMDUMP, "--pid", pid).stdout.count(" base ") == 5


def test_a_healthy_recursion_is_folded_on_a_terminal_alone(shop):
    with waiting_under(shop, 500) as pid:
        assert run(SMDUMP, "--pid", pid).stdout.count(" base ") == 500
        shown = run("script", "-qec", f"{SMDUMP} --pid {pid}", "/dev/null", input="").stdout
    assert "; --unfold lists them" in shown and shown.count(" base ") < 500


@pytest.mark.parametrize("options", [[], ["--json"]], ids=str)
def test_a_listing_is_whole_or_fails_when_memory_is_short(shop, options):
    outcomes = set()
    with waiting_under(shop, 30000) as pid:
        whole = run(SMDUMP, "--pid", pid, *options).stdout
        for megabytes in range(24, 100, 3):
            done = run("prlimit", f"--as={megabytes << 20}", BUILD / ".libs/smdump", "--pid", pid,
                       *options, check=False, env={"LD_LIBRARY_PATH": str(BUILD / ".libs")})
            assert done.stderr if done.returncode else done.stdout == whole, megabytes
            outcomes.add(done.stderr.splitlines()[-1] if done.returncode else "whole")
            if not done.returncode:
                break
    assert outcomes >= {"smdump: out of memory", "whole"}
