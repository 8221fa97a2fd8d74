"""The demo, and the layout of the source."""

import re
from graphlib import TopologicalSorter

import pytest
from toolchain import BUILD, ROOT, run

LAYERS = ["base", "arch", "format", "object", "unwind", "os", "table", "compile", "profile",
          "registry", "marks", "index", "walk", "world", "names", "inspect", "target", "tools",
          "smprep", "pass"]


@pytest.mark.parametrize("folder, debug", [(".", ""), (".", "verify"), ("sanitize", "")])
@pytest.mark.parametrize("name", ["binary_trees", "binary_trees_shipped"])
def test_the_demo(folder, debug, name):
    output = run(BUILD / folder / "examples" / name, env={"STACKMAP_DEBUG": debug}).stdout
    assert re.search(r"allocations +6130\ncollections +6130 ", output)
    assert "checksum      12183 (right)" in output
    assert re.search(r"managed frame .* in build\n +base .*\n +derived .* = base\+8\n", output)


SOURCES = {str(path.relative_to(ROOT / "src")): path.read_text()
           for path in (ROOT / "src").rglob("*") if path.suffix in (".c", ".cc", ".h", ".S")}


def test_a_folder_includes_only_those_before_it():
    for name, text in SOURCES.items():
        folder = name.split("/")[0]
        allowed = ["tools"] if folder == "tools" else LAYERS[:LAYERS.index(folder) + 1]
        assert set(re.findall(r'#include "(\w+)/', text)) <= set(allowed), name


def test_no_headers_include_each_other():
    includes = {name: re.findall(r'#include "(.*)"', text) for name, text in SOURCES.items()}
    assert len(list(TopologicalSorter(includes).static_order())) >= len(SOURCES) > 100


def test_only_the_unwind_folder_knows_the_format_of_unwind_data():
    for name, text in SOURCES.items():
        if not name.startswith("unwind/"):
            assert not re.search(r"\bsm_(fde|cie|cfi|row)\b", text), name


def test_the_glossary_has_each_term_that_the_source_defines():
    glossary = (ROOT / "docs/glossary.md").read_text()
    comments = "".join(re.findall(r"/\*.*?\*/", "".join(SOURCES.values()), re.DOTALL))
    terms = {term.lower() for term in re.findall(r"(?<= )\*(\w[\w -]*\w)\*", comments)}
    assert len(terms) > 50
    assert not {term for term in terms if term.removesuffix("s") not in glossary.lower()}
    for path in re.findall(r"`([\w/]+\.(?:h|cc?))`", glossary):
        assert path in SOURCES or f"pass/{path}" in SOURCES
