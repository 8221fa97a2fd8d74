"""What the pass of release 0.2 made, and what its manual showed, with today's pass and library."""

import re

import pytest
from toolchain import EACH_TARGET, ROOT, Config, plugin, run, source, tool

COMMIT = "b933ed4"
DATA = ROOT / "tests/data"


@pytest.mark.parametrize("config", [c.but(by_pass=True) for c in EACH_TARGET], ids=str)
def test_its_object_links_beside_a_new_one(shop):
    old = DATA / f"pass-0.2-{shop.target.cpu}.o"
    new = shop.compile(source("pass/closure.ll").replace("@run", "@other"))
    shop.managed.add(old)
    shop.also_ships = True
    shop.stress(shop.link(old, new, "-Wl,--gc-sections"), expected=321)


def test_its_bitcode_is_not_rewritten_again(shop):
    program = shop.new_path(".exe")
    run(tool("clang-19"), "-flto", "-O2", "-fuse-ld=lld-19", f"-Wl,--load-pass-plugin={plugin(19)}",
        DATA / "pass-0.2-x86_64.bc", shop.compile_c("main.c"), *shop.runtime(), "-o", program)
    shop.stress(program, expected=321)


@pytest.mark.parametrize("config", [Config(level=level, by_pass=True) for level in (0, 2)], ids=str)
def test_the_modules_of_its_manual(shop):
    page = run(tool("git"), "-C", ROOT, "show", f"{COMMIT}:docs/front-end.md", check=False)
    if page.returncode:
        pytest.skip(f"commit {COMMIT} is not in this checkout's history")
    modules = re.findall(r"```llvm\n(.*?)```", page.stdout, re.DOTALL)
    assert len(modules) == 5
    for module in modules:
        written, made = shop.new_path(".ll"), shop.new_path(".o")
        written.write_text(module)
        shop.clang("-c", written, "-o", made)
        shop.stress(shop.link(made), expected=42)
