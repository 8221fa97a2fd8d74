"""The examples beyond the demo: plain, in verify mode, and under the sanitizers."""

import re

import pytest
from toolchain import BUILD, ROOT, lacking, run, tool


@pytest.fixture(params=[(".", ""), (".", "verify"), ("sanitize", "")],
                ids=["plain", "verify", "sanitize"])
def example(request):
    folder, debug = request.param

    def run_example(name, *arguments, **options):
        program = BUILD / folder / "examples" / name
        if not program.exists():
            lacking(program)
        return run(program, *arguments, env={"STACKMAP_DEBUG": debug}, **options)

    return run_example


@pytest.mark.parametrize("linker", ["rtdyld", "jitlink"])
def test_the_jit(example, linker):
    output = example("jit", linker, ROOT / "examples/binary_trees.ll").stdout
    assert output.splitlines() == [
        "height 6: checksum 339 (right), safepoints 0 -> 4 -> 0",
        "height 7: checksum 713 (right), safepoints 0 -> 4 -> 0",
        "height 8: checksum 1470 (right), safepoints 0 -> 4 -> 0",
        "1314 collections, 7335 stack roots",
    ]


def test_the_jit_runs_the_file_it_is_given(example, tmp_path):
    changed = tmp_path / "changed.ll"
    changed.write_text((ROOT / "examples/binary_trees.ll").read_text().replace(
        "store i64 %height,", "store i64 0,"))
    done = example("jit", "jitlink", changed, check=False)
    assert done.returncode == 1 and "height 6: checksum 0 (WRONG)" in done.stdout


def test_deoptimisation(example):
    match = re.fullmatch(
        r"n = 7, with the box at \w+\n"
        r"  result 5000007042 \(right\)\n"
        r"n = 3000000, with the box at (?P<old>\w+)\n"
        r"  pc    constant 3\n"
        r"  local spilled  (?P<read>\d+)\n"
        r"  local spilled  3000000\n"
        r"  stack constant 5000000000\n"
        r"  stack spilled  3000000\n"
        r"  stack constant 1000\n"
        r"  resuming with the box at (?P<new>\w+)\n"
        r"  result 8000000043 \(right\)\n", output := example("deopt").stdout)
    assert match, output
    assert int(match["read"]) == int(match["new"], 16) != int(match["old"], 16)


def test_the_deopt_state_uses_the_constant_pool():
    dump = run(tool("llvm-readobj-19"), "--stackmap", BUILD / "examples/deopt.managed.o").stdout
    assert "ConstantIndex #0 (5000000000)" in dump


def test_patching(example):
    output = example("patchpoint").stdout
    assert re.match(r"patchpoint 7001 at 0x\w+, \d+ bytes into its function\n", output)
    assert len(set(re.findall(r"location 8 bytes in (r\w+)\n", output))) == 2
    assert "live-out 8 bytes in rsp\n" in output
    assert output.endswith("price 790, patched 540, restored 790 (right)\n")


def test_the_whole_runtime(example):
    match = re.fullmatch(
        r"The first exception was thrown\n"
        r"  in plugin_weigh_\d+ \(JIT\)\n  in weigh\n  in round\n  in work\n(  in task_main\n)+"
        r"minor collections  (?P<minors>\d+), which visited (?P<minor_roots>\d+) stack roots\n"
        r"major collections  (?P<majors>\d+), which visited (?P<major_roots>\d+) stack roots\n"
        r"stops at polls     [1-9]\d*\n"
        r"migrations         [1-9]\d*\n"
        r"exceptions         600\n"
        r"plug-ins           \d+, whose removal was put off [1-9]\d* times\n"
        r"right checksums    12 of 12\n",
        output := example("runtime/runtime", ROOT / "examples/runtime/plugin.ll").stdout)
    assert match, output
    count = {name: int(number) for name, number in match.groupdict().items()}
    assert count["majors"] >= 5
    assert count["minor_roots"] / count["minors"] < count["major_roots"] / count["majors"] / 5
