import os
from pathlib import Path

import pytest
from toolchain import BUILD, EACH_TARGET, ROOT, run, source, tool
from views import DATA, SMDUMP, assert_bad_input, readobj, section_of, without_preamble

LLVM_TESTS = Path(os.environ.get("STACKMAP_LLVM_TESTS", ROOT.parent / "shared/data/llvm-tests"))


@pytest.mark.parametrize("version", [1, 2, 3])
def test_llvms_own_sections(version):
    if not LLVM_TESTS.exists():
        pytest.skip("LLVM's test sections are not here; STACKMAP_LLVM_TESTS names their folder")
    dumped = run(SMDUMP, "--raw", LLVM_TESTS / f"v{version}.stackmap", text=False).stdout
    assert dumped == (LLVM_TESTS / f"v{version}.txt").read_bytes()


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("kind", ["elf", "macho", "coff"])
def test_old_compilers(version, kind):
    dumped = run(SMDUMP, DATA / f"records-v{version}.{kind}").stdout
    assert without_preamble(dumped) == (DATA / f"records-v{version}.{kind}.txt").read_text()


@pytest.mark.parametrize("config", EACH_TARGET, ids=str)
@pytest.mark.parametrize("name", ["constants", "dynamic"])
def test_equals_llvm_readobj(shop, name):
    made = shop.compile(source(f"frames/{name}.ll"), optimise=False)
    library = shop.link_alone("-shared", "-Wl,-soname,libname.so.1", made)
    for path in (made, library, shop.link(made), shop.compile_c("main.c")):
        assert run(SMDUMP, path).stdout == readobj(path)


@pytest.mark.parametrize("triple", ["powerpc64", "powerpc64le", "s390x", "riscv64", "aarch64_be",
                                    "x86_64-linux-gnux32"])
def test_other_targets_and_byte_orders(tmp_path, triple):
    made = tmp_path / "map.o"
    run(tool("llc-19"), f"-mtriple={triple}", "-filetype=obj", "-o", made, input="""
        declare void @llvm.experimental.stackmap(i64, i32, ...)
        define void @f(i64 %x) {
          call void (i64, i32, ...) @llvm.experimental.stackmap(i64 1, i32 0, i64 %x, i64 -1,
                                                                i64 4294967296)
          ret void
        }""")
    assert "ConstantIndex #0 (4294967296)" in readobj(made)
    assert run(SMDUMP, made).stdout == readobj(made)
    assert run(SMDUMP, "--raw", section_of(made)).stdout == without_preamble(readobj(made))


def test_every_blob_is_shown(shop):
    objects = [shop.compile(source("linking/link.ll", THIS=f"link{i}", NEXT=f"link{i + 1}"))
               for i in range(3)]
    dumped = run(SMDUMP, shop.link_alone("-r", *objects)).stdout
    assert without_preamble(dumped) == "".join(without_preamble(readobj(o)) for o in objects)


def test_standard_input():
    path = DATA / "records-v2.elf"
    piped = run(SMDUMP, "-", input=path.read_bytes(), text=False).stdout.decode()
    assert piped == run(SMDUMP, path).stdout.replace(str(path), "<stdin>")


def test_bad_input_names_its_cause(tmp_path):
    whole = (DATA / "records-v2.elf").read_bytes()
    header = whole.index(b"\2\0\0\0\2\0\0\0\1\0\0\0")
    for content, words in [
        (b"", ["empty"]),
        (b"hello", ["not an ELF", "--raw"]),
        (whole[:100], ["truncated"]),
        (whole[:header] + b"\x09" + whole[header + 1:],
         [".llvm_stackmaps: offset 0x0: unknown stack map version 9"]),
    ]:
        (tmp_path / "bad").write_bytes(content)
        assert_bad_input(run(SMDUMP, tmp_path / "bad", check=False), "bad: ", *words)
    assert_bad_input(run(SMDUMP, tmp_path, check=False), "directory")
    assert_bad_input(run(SMDUMP, "no\x1b[2Jsuch", check=False), "no\\x1b[2Jsuch", "No such file")


def test_one_bad_file_does_not_stop_the_others(tmp_path):
    good = DATA / "records-v2.elf"
    done = run(SMDUMP, tmp_path / "absent", good, check=False)
    assert_bad_input(done, "absent")
    assert done.stdout == run(SMDUMP, good).stdout


def test_a_full_disk_is_an_error():
    with open("/dev/full", "w") as full:
        done = run(SMDUMP, DATA / "records-v2.elf", stdout=full, check=False)
    assert_bad_input(done, "No space left")


@pytest.mark.parametrize("name", ["smdump", "smprep"])
def test_usage(name):
    assert run(BUILD / name, "--help").stdout.startswith(f"Usage: {name}")
    assert run(BUILD / name, "--version").stdout.startswith(f"{name} (libstackmap) ")
    assert run(BUILD / name, check=False).returncode == 2
    assert run(BUILD / name, "--nonsense", "x", check=False).returncode == 2
