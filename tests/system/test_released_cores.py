"""Cores of programs that were built with earlier releases, under today's smdump."""

import re
from dataclasses import replace

import pytest
from debuggee import build, dump_core, listed_roots, scanned_roots, started
from toolchain import ROOT, X86_64, Config, run, tool
from views import view

COMMIT = "814ad21"


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """That release's tree, with its core library in .libs. Its own build takes much longer."""
    archive = run(tool("git"), "-C", ROOT, "archive", COMMIT, text=False, check=False)
    if archive.returncode:
        pytest.skip(f"commit {COMMIT} is not in this checkout's history")
    tree = tmp_path_factory.mktemp("first-release")
    run("tar", "-x", "-C", tree, input=archive.stdout, text=False)
    core = (tree / "src/Makefile.inc").read_text().split("if LIBUNWIND")[0]
    sources = [*re.findall(r"src/\S+\.[cS]\b", core), "src/walk/verify_absent.c"]
    objects = [name.replace("/", "-") + ".o" for name in sources]
    for name, made in zip(sources, objects):
        run("gcc", "-c", "-fPIC", "-fexceptions", "-fvisibility=hidden", "-D_GNU_SOURCE",
            "-Iinclude", "-Isrc", name, "-o", made, cwd=tree)
    (tree / ".libs").mkdir()
    run("ar", "rcs", ".libs/libstackmap.a", *objects, cwd=tree)
    return tree


def test_its_core_has_the_roots_that_it_scanned(shop, first):
    shop = shop.for_config(Config(replace(X86_64, build=first, cflags=(f"-I{first}/include",))))
    with started(shop, build(shop), "plain", "signal", "fiber") as running:
        core = dump_core(shop, running)
    assert b"SMDEBUG\0\1\0\0\0" in core.read_bytes()
    assert [len(roots) for roots in running.roots.values()] == [15] * 3
    assert listed_roots(view("--core", core)) == scanned_roots(running)
