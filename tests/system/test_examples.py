"""The examples beyond the demo: plain, in verify mode, and under the sanitizers."""

import pytest
from toolchain import BUILD, ROOT, lacking, run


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
        "height 6: checksum 339 (right), safepoints 0 -> 8 -> 0",
        "height 7: checksum 713 (right), safepoints 0 -> 8 -> 0",
        "height 8: checksum 1470 (right), safepoints 0 -> 8 -> 0",
        "1314 collections, 7335 stack roots",
    ]


def test_the_jit_runs_the_file_it_is_given(example, tmp_path):
    changed = tmp_path / "changed.ll"
    changed.write_text((ROOT / "examples/binary_trees.ll").read_text().replace(
        "store i64 %height,", "store i64 0,"))
    done = example("jit", "jitlink", changed, check=False)
    assert done.returncode == 1 and "height 6: checksum 0 (WRONG)" in done.stdout
