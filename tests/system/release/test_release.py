"""What users are given: the interface."""

import re

import pytest
from toolchain import BUILD, RELEASES, ROOT, llvm_headers, run, tool

LIBRARIES = ["libstackmap", "libstackmap-inspect"]
HEADERS = sorted((ROOT / "include").rglob("*.h"))
STRICT = ["-fsyntax-only", "-Wall", "-Wextra", "-pedantic", "-Werror", f"-I{ROOT}/include"]


@pytest.mark.parametrize("compiler", ["gcc -xc -std=c99", "g++ -xc++ -std=c++11",
                                      "clang-19 -xc++ -std=c++20"])
def test_each_header_stands_alone(compiler):
    name, *flags = compiler.split()
    run(tool(name), *STRICT, "-isystem", llvm_headers(), *flags,
        *(header for header in HEADERS if "clang" in name or header.name != "managed.h"))


def test_only_what_is_declared_is_exported():
    declared = [name for header in HEADERS if header.name != "llvm.h"
                for name in re.findall(r"^SM_API [^(]*?(\w+)\(", header.read_text(), re.MULTILINE)]
    symbols = run("nm", "-D", "--defined-only",
                  *(BUILD / f".libs/{library}.so" for library in LIBRARIES)).stdout
    assert sorted(re.findall(r" [^A] (\w+)@@STACKMAP", symbols)) == sorted(declared)
    assert len(re.findall(r" [^A] ", symbols)) == len(declared)

    archives = run("nm", "-g", "--defined-only",
                   *(BUILD / f".libs/{library}.a" for library in LIBRARIES)).stdout
    assert not re.findall(r" \w (?!sm_|DW\.ref\.).*", archives)


def test_the_core_needs_only_libc_and_libgcc():
    dynamic = run("readelf", "-d", BUILD / ".libs/libstackmap.so").stdout
    assert set(re.findall(r"NEEDED.*\[(.*)\]", dynamic)) <= {"libc.so.6", "libgcc_s.so.1"}


@pytest.mark.parametrize("llvm", RELEASES)
def test_the_pass_exports_only_its_calls(llvm):
    def exported(name):
        return re.findall(r" [TW] ([a-z]\w+)", run("nm", "-D", BUILD / f"pass/{name}").stdout)

    assert exported(f"libstackmap-llvm-{llvm}.so") == [
        "sm_llvm_attach", "sm_llvm_prepare", "sm_llvm_run_pass"]
    assert exported(f"stackmap-llvm-{llvm}.so") == ["llvmGetPassPluginInfo"]


def test_the_version_is_the_same_everywhere(tmp_path):
    run("gcc", f"-I{ROOT}/include", "-xc", "-", "-xnone", BUILD / ".libs/libstackmap.a", "-o",
        tmp_path / "version", input="""
        #include <stackmap.h>
        #include <stdio.h>
        int main(void) {
            printf("%d.%d.%d", SM_VERSION_MAJOR, SM_VERSION_MINOR, SM_VERSION_PATCH);
            return sm_version() != SM_VERSION;
        }""")
    assert f"Version: {run(tmp_path / 'version').stdout}\n" in (BUILD / "stackmap.pc").read_text()


def test_bindgen_names_every_constant():
    bindings = run(tool("bindgen"), "--no-rustfmt-bindings", "--no-prepend-enum-name",
                   ROOT / "include/stackmap.h", "--", f"-I{ROOT}/include").stdout
    found = dict(re.findall(r"pub const (SM_\w+) : (\w+) =", bindings))
    umbrella = (ROOT / "include/stackmap.h").read_text()
    core = [ROOT / "include" / name
            for name in re.findall(r"<(stackmap/.*)>$", umbrella, re.MULTILINE)]
    declared = re.findall(r"^(?:#define| {3}) (SM_\w+) (?:= )?[\d(U]",
                          "".join(path.read_text() for path in core), re.MULTILINE)
    assert len(declared) > 50 and set(declared) <= set(found)
    assert found["SM_INDEX_REQUIRE_MAP"] == "sm_index_flag"
    assert not any("bindgen" in kind for kind in found.values())
