"""The examples, the installed library, and the layout of the source."""

import re

import pytest
from toolchain import BUILD, ROOT, run, tool

LAYERS = ["base", "arch", "format", "object", "unwind", "table", "registry", "profile", "walk",
          "names", "inspect", "target"]


@pytest.mark.parametrize("folder, debug", [(".", ""), (".", "verify"), ("sanitize", "")])
def test_the_demo(folder, debug):
    output = run(BUILD / folder / "examples/binary_trees", env={"STACKMAP_DEBUG": debug}).stdout
    assert re.search(r"allocations +6130\ncollections +6130 ", output)
    assert "checksum      12183 (right)" in output
    assert re.search(r"managed frame.*\n +base .*\n +derived .* = base\+8\n", output)


def test_a_folder_includes_only_those_before_it():
    for path in (ROOT / "src").glob("*/*.[chS]"):
        folder = path.parent.name
        allowed = ["tools"] if folder == "tools" else LAYERS[:LAYERS.index(folder) + 1]
        assert set(re.findall(r'#include "(\w+)/', path.read_text())) <= set(allowed), path


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """A fresh build, out of tree and without LLVM, installed into an empty folder."""
    folder = tmp_path_factory.mktemp("install")
    run(ROOT / "configure", f"--prefix={folder}/prefix", "LLVM_CONFIG=no", "CFLAGS=-O1", cwd=folder)
    run("make", "install", cwd=folder)
    return folder / "prefix"


def test_the_installed_library(shop, prefix):
    declared = set()
    for header in (prefix / "include/stackmap").iterdir():
        declared |= set(re.findall(r"^SM_API [^(]*?(\w+)\(", header.read_text(), re.MULTILINE))
        run(tool("g++"), "-fsyntax-only", "-Wall", "-Wextra", "-pedantic", "-Werror",
            f"-I{prefix}/include", "-xc++", header)
    symbols = run("nm", "-D", "--defined-only", *(prefix / "lib").glob("*.so")).stdout
    assert set(re.findall(r" [^A] (\w+)@@STACKMAP", symbols)) == declared
    assert len(re.findall(r" [^A] ", symbols)) == len(declared)

    dynamic = run("readelf", "-d", prefix / "lib/libstackmap.so").stdout
    assert set(re.findall(r"NEEDED.*\[(.*)\]", dynamic)) <= {"libc.so.6", "libgcc_s.so.1"}

    managed = shop.compile((ROOT / "examples/binary_trees.ll").read_text().replace(
        "declare ptr addrspace(1) @gc_alloc(i64, i64)", ""))
    sources = [ROOT / "examples" / name for name in ("binary_trees_main.c", "semispace.c")]
    for static in ([], ["--static"]):
        flags = run("pkg-config", *static, "--cflags", "--libs", "stackmap",
                    env={"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"}).stdout.split()
        program = shop.link_alone(*static, *sources, managed, *flags)
        assert "(right)" in run(program, env={"LD_LIBRARY_PATH": f"{prefix}/lib"}).stdout
