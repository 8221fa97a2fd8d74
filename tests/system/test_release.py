"""What users are given: the interface, the tarball, and the library once installed."""

import re
import shutil

import pytest
from toolchain import BUILD, PROGRAMS, ROOT, lacking, read_records, run, tool

LIBRARIES = ["libstackmap", "libstackmap-inspect"]
HEADERS = sorted((ROOT / "include").rglob("*.h"))
STRICT = ["-fsyntax-only", "-Wall", "-Wextra", "-pedantic", "-Werror", f"-I{ROOT}/include"]


def abidiff(baseline, library):
    return run(tool("abidiff"), "--no-default-suppression", "--no-added-syms",
               "--exported-interfaces-only", "--suppressions", ROOT / "tests/abi/handles.abignore",
               baseline, BUILD / f".libs/{library}.so", check=False)


@pytest.mark.parametrize("library", LIBRARIES)
def test_the_interface_is_as_released(library):
    done = abidiff(ROOT / f"tests/abi/{library}.abi", library)
    assert done.returncode == 0, done.stdout + done.stderr


def moved(member):
    return rf"'\d+'(>\s*<var-decl name='{member}')", r"'8'\1"


@pytest.mark.parametrize("library, change, is_public", [
    ("libstackmap", (r"(name='SM_ERR_LIMIT' value=)'6'", r"\1'60'"), True),
    ("libstackmap", moved("stop_at"), True),
    ("libstackmap", moved("vet_foreign"), True),
    ("libstackmap", moved("pc_mask"), False),
    ("libstackmap-inspect", moved("has_distance"), True),
])
def test_only_a_public_change_is_noticed(tmp_path, library, change, is_public):
    text, count = re.subn(*change, (ROOT / f"tests/abi/{library}.abi").read_text())
    (tmp_path / "changed.abi").write_text(text)
    assert count and bool(abidiff(tmp_path / "changed.abi", library).returncode & 4) == is_public


def test_the_constants_are_as_released():
    run("gcc", *STRICT, ROOT / "tests/abi/constants.c")


@pytest.mark.parametrize("compiler", ["gcc -xc -std=c99", "g++ -xc++ -std=c++11",
                                      "clang-19 -xc++ -std=c++20"])
def test_each_header_stands_alone(compiler):
    name, *flags = compiler.split()
    run(tool(name), *STRICT, *flags, *HEADERS)


def test_only_what_is_declared_is_exported():
    declared = [name for header in HEADERS
                for name in re.findall(r"^SM_API [^(]*?(\w+)\(", header.read_text(), re.MULTILINE)]
    symbols = run("nm", "-D", "--defined-only",
                  *(BUILD / f".libs/{library}.so" for library in LIBRARIES)).stdout
    assert sorted(re.findall(r" [^A] (\w+)@@STACKMAP", symbols)) == sorted(declared)
    assert len(re.findall(r" [^A] ", symbols)) == len(declared)

    baselines = "".join(path.read_text() for path in (ROOT / "tests/abi").glob("*.abi"))
    assert set(re.findall(r"<elf-symbol name='(\w+)'", baselines)) == set(declared), "./dev abi"

    archives = run("nm", "-g", "--defined-only",
                   *(BUILD / f".libs/{library}.a" for library in LIBRARIES)).stdout
    assert not re.findall(r" \w (?!sm_|DW\.ref\.).*", archives)


def test_the_core_needs_only_libc_and_libgcc():
    dynamic = run("readelf", "-d", BUILD / ".libs/libstackmap.so").stdout
    assert set(re.findall(r"NEEDED.*\[(.*)\]", dynamic)) <= {"libc.so.6", "libgcc_s.so.1"}


def unpack_tarball(folder):
    tarball = max(BUILD.glob("libstackmap-*.tar.gz"), key=lambda path: path.stat().st_mtime)
    run("tar", "-xf", tarball, "--strip-components=1", cwd=folder)


def clone(folder):
    if not (ROOT / ".git").exists():
        lacking("the git repository")
    run(tool("git"), "clone", ROOT.as_uri(), folder)
    run("autoreconf", "-i", cwd=folder)


@pytest.mark.parametrize("fetch", [unpack_tarball, clone])
def test_a_program_builds_against_what_is_installed(tmp_path, fetch):
    source, prefix, work = (tmp_path / name for name in ("source", "prefix", "work"))
    source.mkdir()
    fetch(source)
    run("./configure", f"--prefix={prefix}", "LLVM_CONFIG=no", "CFLAGS=-O0", cwd=source)
    run("make", "install", cwd=source)
    shutil.copytree(source / "examples", work)
    shutil.rmtree(source)

    def shell(script):
        return run("sh", "-ec", f"PATH={prefix}/bin:{llvm}:$PATH\n{script}", cwd=work,
                   env={"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig",
                        "LD_LIBRARY_PATH": f"{prefix}/lib"}).stdout

    llvm = run(tool("llvm-config-19"), "--bindir").stdout.strip()
    recipe = re.search(r"```sh\n(.*?)```", (ROOT / "docs/compiling.md").read_text(), re.DOTALL)[1]
    recipe = recipe.replace("program", "binary_trees").replace(
        "runtime.c", "binary_trees_main.c semispace.c")
    static = recipe.replace("cc ", "cc -static ").replace("--libs", "--libs --static")
    plain = re.sub("smprep --index.*", "", recipe).replace(" --compact", "")
    for steps in (recipe, static, plain):
        assert "(right)" in shell(f"{steps}./binary_trees\nsmdump --check binary_trees")
    assert shell("pkg-config --variable=smprep stackmap") == f"{prefix}/bin/smprep\n"

    for linking, flags in [("", ""), ("-static", "--static")]:
        counted = shell(f"g++ {linking} {PROGRAMS}/count_records.cc "
                        f"$(pkg-config {flags} --cflags --libs stackmap-inspect)\n"
                        "./a.out binary_trees.o")
        assert int(counted) == len(read_records(work / "binary_trees.o")) > 0
