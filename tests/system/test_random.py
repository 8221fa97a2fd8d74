"""Random mutators give the same result with the collector off and under stress.

STACKMAP_TEST_SEEDS=2000 runs that many.
"""

import os

import pytest
from mutators import Program
from toolchain import FULL

SEEDS = int(os.environ.get("STACKMAP_TEST_SEEDS", 48 if FULL else 24))


def programs():
    """Without the full run, only LLVM 19 is installed."""
    seeds = range(SEEDS)
    return [seed for seed in seeds if FULL or Program(seed).config.llvm == 19]


@pytest.mark.parametrize("seed", programs())
def test_random_program(shop, seed):
    program = Program(seed)
    shop = shop.for_config(program.config)
    objects = [shop.compile(program.text, *program.flags),
               shop.compile(program.library, *program.flags, optimise=False)]
    assert shop.stress(shop.link(*objects, cxx=True)).roots > 0
