"""The demo, and the layout of the source."""

import re

import pytest
from toolchain import BUILD, ROOT, run

LAYERS = ["base", "arch", "format", "object", "unwind", "os", "table", "compile", "profile",
          "registry", "index", "walk", "world", "names", "inspect", "target", "tools",
          "smprep", "pass"]


@pytest.mark.parametrize("folder, debug", [(".", ""), (".", "verify"), ("sanitize", "")])
@pytest.mark.parametrize("name", ["binary_trees", "binary_trees_shipped"])
def test_the_demo(folder, debug, name):
    output = run(BUILD / folder / "examples" / name, env={"STACKMAP_DEBUG": debug}).stdout
    assert re.search(r"allocations +6130\ncollections +6130 ", output)
    assert "checksum      12183 (right)" in output
    assert re.search(r"managed frame .* in build\n +base .*\n +derived .* = base\+8\n", output)


def test_a_folder_includes_only_those_before_it():
    for path in (ROOT / "src").glob("*/*.[chS]"):
        folder = path.parent.name
        allowed = ["tools"] if folder == "tools" else LAYERS[:LAYERS.index(folder) + 1]
        assert set(re.findall(r'#include "(\w+)/', path.read_text())) <= set(allowed), path


def test_only_the_unwind_folder_knows_the_format_of_unwind_data():
    for path in (ROOT / "src").glob("*/*.[ch]"):
        if path.parent.name != "unwind":
            assert not re.search(r"\bsm_(fde|cie|cfi|row)\b", path.read_text()), path
