"""Cores of programs that were built with earlier releases, under today's smdump."""

import re
import sys
from dataclasses import replace

import pytest
from debuggee import build, dump_core, listed_roots, scanned_roots, started
from toolchain import ROOT, X86_64, Config, run, tool
from views import view


def build_release(commit, tree):
    """Its core library goes in .libs. Its own build takes much longer."""
    archive = run(tool("git"), "-C", ROOT, "archive", commit, text=False, check=False)
    if archive.returncode:
        pytest.skip(f"commit {commit} is not in this checkout's history")
    (tree / ".libs").mkdir(parents=True)
    run("tar", "-x", "-C", tree, input=archive.stdout, text=False)
    if (tree / "packaging/amalgamate.py").exists():
        run(sys.executable, "-B", "packaging/amalgamate.py", ".", cwd=tree)
        sources = ["stackmap.c"]
    else:
        core = (tree / "src/Makefile.inc").read_text().split("if LIBUNWIND")[0]
        sources = [*re.findall(r"src/\S+\.[cS]\b", core), "src/walk/verify_absent.c"]
    objects = [name.replace("/", "-") + ".o" for name in sources]
    for name, made in zip(sources, objects):
        run("gcc", "-c", "-fPIC", "-fexceptions", "-fvisibility=hidden", "-D_GNU_SOURCE",
            "-Iinclude", "-Isrc", name, "-o", made, cwd=tree)
    run("ar", "rcs", ".libs/libstackmap.a", *objects, cwd=tree)
    return replace(X86_64, build=tree, cflags=(f"-I{tree}/include",))


@pytest.mark.parametrize("commit, version", [("814ad21", 1), ("b933ed4", 2)])
def test_its_core_has_the_roots_that_it_scanned(shop, commit, version):
    shop = shop.for_config(Config(build_release(commit, shop.folder / commit)))
    with started(shop, build(shop), "plain", "signal", "fiber") as running:
        core = dump_core(shop, running)
    assert b"SMDEBUG\0" + version.to_bytes(4, "little") in core.read_bytes()
    assert [len(roots) for roots in running.roots.values()] == [15] * 3
    assert listed_roots(view("--core", core)) == scanned_roots(running)
