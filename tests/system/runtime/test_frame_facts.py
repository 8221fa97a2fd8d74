"""What a cursor tells of a frame besides its roots: function, name, sites and positions."""

import pytest
from toolchain import EACH_TARGET, REGISTER_ROOTS, read_records, run, source, tool

POSITIONS = ["SM_INDEX_ROOT_POSITIONS"]


def typed(shop, *flags, deopt=""):
    return shop.compile(source("runtime/typed.ll", DEOPT=deopt), *flags, optimise=False)


def link(shop, *inputs):
    return shop.link(*inputs, main="runtime/frame_facts.c")


def facts(shop, program, kind, flags=POSITIONS):
    lines = map(str.split, shop.run(program, flags=flags).stdout.splitlines())
    return [words[1:] for words in lines if words[0] == kind]


@pytest.mark.parametrize("config", EACH_TARGET, ids=str)
def test_functions_and_names(shop):
    library = shop.link_alone("-shared", typed(shop))
    program = link(shop, library)
    symbols = {name: [str(int(start, 16)), str(int(size, 16)), str(path)]
               for path in (program, library) for name, _, start, size in map(str.split, run(
                   tool("llvm-nm-19"), "--defined-only", "--format=posix",
                   path).stdout.splitlines())}
    assert facts(shop, program, "frame")[:3] == [
        [name, *symbols[name]] for name in ("inspect", "typed", "main")]
    assert facts(shop, program, "site") == [["500", "77"]]
    run(shop.target.gnu("strip"), program, library)
    assert [frame[0] for frame in facts(shop, program, "frame")[:3]] == ["inspect", "typed", "?"]


@pytest.mark.parametrize("config", EACH_TARGET, ids=str)
@pytest.mark.parametrize("flags", [(), REGISTER_ROOTS], ids=["slots", "registers"])
@pytest.mark.parametrize("deopt", ["", '"deopt"(i64 5, i64 %one),'], ids=["plain", "deopt"])
def test_positions_are_those_of_the_record(shop, flags, deopt):
    made = typed(shop, *flags, deopt=deopt)
    listed = read_records(made, only=2882400000)[0].roots
    program = link(shop, made)
    roots = facts(shop, program, "root")
    assert sorted(number for number, *_ in roots) == ["10", "11", "20", "30"]
    for number, position, register, offset in (map(int, root) for root in roots):
        place = listed[position]
        assert place.register == register and (not offset or f"+ {offset}]" in place.text)
        assert position % 2 == (number == 11) and (number == 11 or listed[position + 1] == place)
    shop.assert_refused(program, "SM_ERR_UNSUPPORTED", "SM_INDEX_ROOT_POSITIONS")

    shipped = link(shop, shop.compact(made, "--root-positions"))
    assert facts(shop, shop.index(shipped, "--root-positions"), "root", flags=[]) == roots
    shop.assert_refused(shop.ship(program), "SM_ERR_UNSUPPORTED", "--root-positions",
                        flags=POSITIONS)
