"""What was built with release 0.1, and what it wrote, under today's library and smdump."""

import re
from dataclasses import replace

import pytest
from debuggee import build, dump_core, listed_roots, scanned_roots, started
from toolchain import BUILD, ROOT, X86_64, Config, llvm_headers, run, tool
from views import view

COMMIT = "814ad21"
EXAMPLES = {
    "binary_trees": ["binary_trees_main.c", "semispace.c", "binary_trees.ll"],
    "deopt": ["deopt.c", "semispace.c", "deopt.ll"],
    "leak": ["leak.c", "semispace.c", "leak.ll"],
    "patchpoint": ["patchpoint.c", "patchpoint.ll"],
    "jit": ["jit.c", "jit_memory.c", "semispace.c"],
}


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
    run("gcc", "-shared", "-Wl,-soname,libstackmap.so.0,--version-script=src/stackmap.map",
        *objects, "-o", ".libs/libstackmap.so.0", cwd=tree)
    return tree


def compile_example(shop, path):
    if path.suffix == ".c":
        return path
    bitcode, made = shop.new_path(".bc"), shop.new_path(".o")
    run(tool("opt-19"), "-passes=rewrite-statepoints-for-gc", path, "-o", bitcode)
    run(tool("llc-19"), "-relocation-model=pic", "-filetype=obj", bitcode, "-o", made)
    run(BUILD / "smprep", made)
    return made


def test_its_examples_print_the_same_without_a_rebuild(shop, first):
    llvm = run(tool("llvm-config-19"), "--ldflags", "--libs").stdout.split()
    for name, files in EXAMPLES.items():
        program = shop.link_alone(
            "-O2", "-D_GNU_SOURCE", f"-I{first}/include", "-isystem", llvm_headers(),
            *(compile_example(shop, first / "examples" / file) for file in files),
            first / ".libs/libstackmap.so.0", *llvm * (name == "jit"))
        for linker in ("rtdyld", "jitlink") if name == "jit" else [None]:
            arguments = [linker, first / "examples/binary_trees.ll"] if linker else []
            then, now = (run(program, *arguments, input="request\n",
                             env={"LD_LIBRARY_PATH": str(tree / ".libs")}).stdout
                         for tree in (first, BUILD))
            varying = r"0x\w+|process \d+|\d{13,}|frame of +\d+ bytes, returning to 0x\w+(?=\n  #)"
            assert "(right)" in now or "port 8080" in now
            assert re.sub(varying, "", now) == re.sub(varying, "", then)


def test_each_newer_call_has_an_example(first):
    def calls(tree):
        return {name for header in (tree / "include").rglob("*.h")
                for name in re.findall(r"^SM_API [^(]*?(\w+)\(", header.read_text(), re.MULTILINE)}

    code = [path.read_text() for path in (ROOT / "examples").rglob("*.c")] + [
        block for page in (ROOT / "docs").glob("*.md")
        for block in re.findall(r"```c\n(.*?)```", page.read_text(), re.DOTALL)]
    assert calls(ROOT) - calls(first) - set(re.findall(r"\w+", "\n".join(code))) == set()


def test_its_core_has_the_roots_that_it_scanned(shop, first):
    shop = shop.for_config(Config(replace(X86_64, build=first, cflags=(f"-I{first}/include",))))
    with started(shop, build(shop), "plain", "signal", "fiber") as running:
        core = dump_core(shop, running)
    assert b"SMDEBUG\0\1\0\0\0" in core.read_bytes()
    assert [len(roots) for roots in running.roots.values()] == [15] * 3
    assert listed_roots(view("--core", core)) == scanned_roots(running)
