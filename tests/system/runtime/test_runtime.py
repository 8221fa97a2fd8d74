"""Threads, fibers, debugging modes, and what a scan promises not to do."""

import re

import pytest
from toolchain import (AARCH64, BUILD, EACH_PORT, EACH_TARGET, REGISTER_ROOTS, STATIC_MUSL, VM,
                       Config, read_records, run, source, tool)

SHARED = [f"-L{BUILD}/.libs", f"-Wl,-rpath,{BUILD}/.libs", "-lstackmap"]


def across(shop, bridge):
    return shop.compile(source("frames/across_bridge.ll", BRIDGE=bridge))


@pytest.mark.parametrize("config, sanitizer, fibers, collections", [
    (Config(), None, 10000, 2000),
    (Config(), "thread", 100, 1000),
    *((config, None, 200, 400) for config in [Config(AARCH64), *EACH_PORT]
      if config.target != STATIC_MUSL),
], ids=str)
def test_threads_and_fibers_while_modules_come_and_go(shop, sanitizer, fibers, collections):
    managed = shop.compile(source("runtime/mutators.ll"), *REGISTER_ROOTS, optimise=False,
                           polls=True)
    assert any(root.kind == "Register" for root in read_records(managed)[-1].roots)
    flags = [f"-fsanitize={sanitizer}"] if sanitizer else []
    library = BUILD / "tsan/.libs/libstackmap.a" if sanitizer else shop.target.library("a")
    parts = [shop.compile_c(name, *flags) for name in (
        "runtime/many_threads.c", "../support/collector.c", "../support/writer.c")]
    # ThreadSanitizer cannot follow a hand-written switch, and one thread at a time runs this code.
    parts += [shop.compile_c("runtime/fibers.c"), shop.compile_c("bridges.c")]
    flags += ["-Wl,-z,now"] * (not shop.target.is_windows)
    program, imports = shop.link_host(*flags, *parts, managed, library)
    plugin = shop.link_alone("-shared", shop.compile(source("linking/plugin.ll", SIZE=40)),
                             *imports)

    done = shop.run(program, fibers, collections, plugin)
    wrong, collected, roots, polls, modules = map(int, done.stdout.split())
    print(f"{collected} collections, {roots} roots, {polls} slow polls, {modules} modules")
    assert not done.stderr and wrong == 0
    assert collected >= collections and roots >= fibers * collected and modules > 100


@pytest.mark.parametrize("bridge", ["through_qsort", "through_raise", "through_realigned_c"])
def test_a_scan_allocates_nothing_and_makes_no_system_call(shop, bridge):
    parts = map(shop.compile_c, ["runtime/frugal_scan.c", "bridges.c", "../support/collector.c"])
    done = run(shop.link_alone("-Wl,-z,now", *parts, across(shop, bridge), *SHARED), check=False)
    if done.returncode == 77:
        pytest.skip("seccomp's strict mode is not available here")
    status, calls, roots, stack_bytes = map(int, done.stdout.split())
    assert (status, calls) == (0, 0) and roots >= 3
    assert 2048 < stack_bytes <= 6 * 1024


@pytest.mark.parametrize("debug", ["", "verify"])
def test_exceptions_and_cancellation_are_unchanged(shop, debug):
    parts = map(shop.compile_c, ["runtime/clean_ups.cc", "../support/collector.c"])
    program = shop.link_alone(*parts, *SHARED, "-lstdc++")
    assert "libunwind" not in run("ldd", program).stdout
    assert run(program, env={"STACKMAP_DEBUG": debug}).stdout.split() == ["throw", "exit", "cancel"]


@pytest.mark.parametrize("config", EACH_TARGET, ids=str)
def test_verify_mode_is_built(shop):
    assert "\nverify 63213 " in shop.run(shop.link(across(shop, "through_qsort"))).stdout


def test_verify_mode_fails_a_wrong_step(shop):
    program = shop.link(shop.compile_c("../support/writer.c"), main="runtime/wrong_step.c")
    shop.assert_refused(program, "SM_ERR_VERIFY", "libunwind")


@pytest.mark.parametrize("setting", ["trace", "verify,trace", " Trace, VERIFY\r\n"])
def test_trace_mode(shop, setting):
    program = shop.link(across(shop, "through_raise"))
    assert run(program).stderr == ""
    trace = run(program, env={"STACKMAP_DEBUG": setting}).stderr
    assert re.search(r"exe\+0x\w+: managed, sp 0x\w+, cfa 0x\w+ = rsp\+\d+\n.* base +rsp", trace)
    for words in ("derived rsp+", "from a signal frame", "foreign (interrupted)", "end of the"):
        assert words in trace


def test_a_misspelt_debug_mode_is_an_error():
    done = run(BUILD / "examples/binary_trees", env={"STACKMAP_DEBUG": "verfy"}, check=False)
    assert done.returncode == 1 and 'unknown word "verfy"' in done.stderr


def test_valgrind_is_quiet(shop):
    sources = [f"{BUILD}/examples/{name}" for name in (
        "binary_trees_main.o", "semispace.o", "binary_trees.o")]
    done = run(tool("valgrind"), "-q", "--error-exitcode=9", "--leak-check=full",
               shop.link_alone(*sources, *SHARED))
    assert "(right)" in done.stdout and done.stderr == ""


@pytest.mark.parametrize("config", EACH_TARGET + EACH_PORT, ids=str)
@pytest.mark.parametrize("flags", [(), REGISTER_ROOTS], ids=["slots", "registers"])
@pytest.mark.parametrize("bridge", ["through_reenter", "through_unblock"])
def test_a_callback_from_code_without_unwind_data(shop, bridge, flags):
    text = source("frames/across_bridge.ll", BRIDGE=bridge)
    made = shop.compile(f"declare i64 @{bridge}(ptr, %gc, i64)\n{text}", *flags)
    bare = shop.compile_c("../support/bare_call.S")
    assert b".eh_frame" not in bare.read_bytes()
    shop.stress(shop.link(made, shop.compile_c("runtime/callbacks.c"), bare))


def fenced_stack(shop):
    made = shop.compile(source("runtime/descend.ll"), optimise=False)
    return shop.link(made, main="runtime/fenced_stack.c")


def test_look_ahead_stays_inside_the_bounds(shop):
    memcheck = [tool("valgrind"), "-q", "--error-exitcode=9", "--undef-value-errors=no"]
    counts = run(*memcheck, fenced_stack(shop), "bounded").stdout.split()
    assert len(counts) >= 4 and set(counts) == {"300"}


@pytest.mark.skipif(bool(VM), reason="under qemu-system 7.2, tagging half a page tags all of it")
@pytest.mark.parametrize("config", [Config(AARCH64)], ids=str)
@pytest.mark.parametrize("arguments", [[], ["bounded"]], ids=str)
def test_look_ahead_under_memory_tagging(shop, arguments):
    assert shop.run(fenced_stack(shop), *arguments).stdout.split() == ["300"] * 4
