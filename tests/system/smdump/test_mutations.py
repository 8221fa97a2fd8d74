"""Each fuzz target, on seeded truncations and mutations, under the sanitizers."""

import pytest
from corpus import SEEDS
from toolchain import BUILD, run

SANITIZE = ("-fsanitize=address,undefined", "-fno-sanitize-recover=all")


@pytest.mark.parametrize("target", SEEDS)
def test_mutated_files(shop, target):
    parts = [shop.compile_c(name, *SANITIZE) for name in ("mutate_files.c", f"../fuzz/{target}.c")]
    if target == "rewrite":
        parts += [made for made in BUILD.glob("sanitize/src/smprep/*.o") if made.stem != "main"]
        parts += [BUILD / f"sanitize/src/tools/{name}.o" for name in ("cli", "terminal")]
    libraries = [BUILD / f"sanitize/.libs/libstackmap{part}.a" for part in ("-inspect", "")]
    program = shop.link_alone(*SANITIZE, *parts, *libraries, "-ldwarf", "-lz", "-lzstd")
    accepted, tried = map(int, run(program, *SEEDS[target](shop), errors="replace").stdout.split())
    assert tried / 100 < accepted < tried
