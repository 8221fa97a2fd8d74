"""Files that another tool has changed since the link."""

import pytest
from linking import chain
from prebuilt import assert_not_indexed, compacted_chain
from toolchain import BUILD, SMPREP, Config, run, source, tool
from views import SMDUMP

BY_PASS = pytest.mark.parametrize("config", [Config(by_pass=True)], ids=str)


def link_for_bolt(shop, objects):
    """BOLT cannot read the library's relays, so they stay in a file of their own."""
    folder = BUILD / ".libs"
    return shop.link_alone("-Wl,-q", shop.compile_c("main.c"), *objects, *shop.runtime()[:-1],
                           f"-L{folder}", f"-Wl,-rpath,{folder}", "-lstackmap")


def bolted(shop, program):
    made = shop.new_path(".exe")
    run(tool("llvm-bolt-19"), program, "-o", made)
    return made


def patch(path):
    run(tool("patchelf"), "--set-rpath", "$ORIGIN/" + "long/" * 200, path)
    return path


def test_bolt_keeps_a_plain_map_right(shop):
    objects, expected = chain(shop, 2)
    shop.stress(bolted(shop, link_for_bolt(shop, objects)), expected=expected)


def test_bolt_spoils_a_prebuilt_index(shop):
    program = link_for_bolt(shop, compacted_chain(shop, 2)[0])
    assert_not_indexed(bolted(shop, program), "BOLT")
    run(SMPREP, "--index", program)
    moved = bolted(shop, program)
    shop.assert_refused(moved, "SM_ERR_CONFLICT", "BOLT")
    assert "BOLT" in run(SMDUMP, "--check", moved, check=False).stderr


@pytest.mark.parametrize("mode", ["-pie", "-no-pie"])
def test_a_prebuilt_index_survives_patchelf(shop, mode):
    objects, expected = compacted_chain(shop, 2)
    program = patch(shop.index(shop.link(mode, *objects)))
    shop.stress(program, expected=expected)
    assert not run(SMDUMP, "--check", program).stdout


@BY_PASS
@pytest.mark.parametrize("mode", ["-pie", "-no-pie"])
def test_the_passes_section_survives_patchelf(shop, mode):
    """The section is so large that, misplaced, it would cover the program's C."""
    unused = "".join(f'define void @unused{i}() gc "stackmap" {{ call void @gc_collect()\n'
                     "call void @gc_collect()\nret void }\n" for i in range(1000))
    program = shop.link(mode, shop.compile(source("frames/derived.ll") + unused))
    expected = shop.run(program).stdout
    assert shop.run(patch(program)).stdout == expected
