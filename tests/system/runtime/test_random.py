"""Random mutators give the same result with the collector off, under stress and with marks, and the
same counts from a map and from a prebuilt index.

STACKMAP_TEST_SEEDS=2000 runs that many on x86-64 and AArch64, and STACKMAP_TEST_PORT_SEEDS on each
other port. The summary counts the refused ones by cause.
"""

import os
import re

import pytest
from linking import LINKERS
from mutators import Program
from toolchain import (BUILD, FULL, MINGW, MSVC, MUSL, REFUSED, RISCV64, ROOT, SAMPLED, SMPREP,
                       STATIC_MUSL, every_config, header_constant, read_modes, run, tool)

SEEDS = int(os.environ.get("STACKMAP_TEST_SEEDS", 48 if FULL and not SAMPLED else 24))
PORT_SEEDS = int(os.environ.get("STACKMAP_TEST_PORT_SEEDS", (12 if SAMPLED else 300) * FULL))
PORTS = {"windows": every_config(MINGW, MSVC), "musl": every_config(MUSL, STATIC_MUSL),
         "riscv64": every_config(RISCV64)}

# By cause: the status, words of the message, and words of the manual's row.
REFUSALS = {
    "outliner": ("SM_ERR_UNSUPPORTED", "machine outliner", "machine outliner"),
    "swiftasync offsets": ("SM_ERR_UNSUPPORTED", "this swiftasync function", "`swiftasync`"),
    "frame pointer destroyed": ("SM_ERR_LOST_REGISTER", "frame is found through",
                                "A frame pointer across"),
    "frame pointer pushed": ("SM_ERR_NO_UNWIND", "pushes the frame pointer",
                             "pushes the frame pointer"),
    "base pointer destroyed": ("SM_ERR_LOST_REGISTER", "addressed through .*a call of convention",
                               "base pointer"),
    "root in a destroyed register": ("SM_ERR_LOST_REGISTER", "is in .*a call of convention",
                                     "register root across"),
    "root in a scratch register": ("SM_ERR_LOST_REGISTER", "is in .*the callee may destroy",
                                   "that a C callee destroys"),
    "root in a tagged frame pointer": ("SM_ERR_LOST_REGISTER", "swiftasync function tags",
                                       "tagged"),
    "misplaced saves": ("SM_ERR_UNSUPPORTED", "saves registers below", "over 512 bytes"),
    "return address not saved": ("SM_ERR_NO_UNWIND", "without saving its return address",
                                 "ghccc function"),
}


def programs():
    """Without the full run, only LLVM 19 is installed."""
    seeds = range(SEEDS)
    return [seed for seed in seeds if FULL or Program(seed).config.llvm == 19]


@pytest.mark.parametrize("cause", REFUSALS)
def test_the_manual_lists_the_refusal(cause):
    status, _, words = REFUSALS[cause]
    rows = (ROOT / "docs/frames.md").read_text().splitlines()
    assert any(row.startswith("|") and status in row and words in row for row in rows)


def explain(shop, program, linked, refusal):
    """The cause of a refusal, which must be one that the function it blames has earned."""
    causes = [cause for cause, (status, words, _) in REFUSALS.items()
              if re.match(f"refused {header_constant(status)}: .*{words}", refusal)]
    assert len(causes) == 1, refusal
    # A return address can lie just past its function.
    place = int(re.search(r"\+(0x\w+): ", refusal)[1], 16) - 1
    if shop.target.is_windows:
        place += int(re.search(r"ImageBase: (\w+)", run(tool("llvm-readobj-19"), "-h",
                                                        linked).stdout)[1], 16)
    symbols = run(tool("llvm-nm-19"), "--defined-only", linked).stdout
    function = max((int(address, 16), name) for address, name in re.findall(
        r"(\w+) [tT] (\w+)\n", symbols) if int(address, 16) <= place)[1]
    assert causes[0] in program.excuses.get(re.sub(r"_\d+$", "", function), ()), (function, refusal)
    return causes[0]


def cause_of(refusal):
    return re.search(r"\+0x\w+: (.*)", refusal)[1]


def compare_with_prebuilt(shop, linked, done):
    """What a sync refuses fails the build instead, in the same words."""
    shipped = shop.link_compacted(linked)
    indexing = run(SMPREP, "--index", "--allow=tail-call", shipped, check=False)
    if indexing.returncode:
        assert done.returncode == REFUSED, indexing
        assert cause_of(done.stdout.splitlines()[-1]) in indexing.stderr
        return
    again = shop.run(shop.index(shipped, "--allow=tail-call"), check=False)
    assert again.returncode == done.returncode, again
    if done.returncode == REFUSED:
        assert cause_of(again.stdout.splitlines()[-1]) == cause_of(done.stdout.splitlines()[-1])
    else:
        assert read_modes(again.stdout) == read_modes(done.stdout)


def compare_with_check(linked, done):
    """It finds what a sync refuses. Only a scan can find a tagged frame pointer."""
    checked = run(BUILD / "smdump", "--check", "--allow=tail-call", linked, check=False)
    refusal = done.stdout.splitlines()[-1]
    if done.returncode == REFUSED and "tags it" not in refusal:
        assert cause_of(refusal) in checked.stdout
    else:
        assert checked.returncode == 0, checked


@pytest.mark.parametrize("seed", programs())
@pytest.mark.parametrize("by_pass", [False, True], ids=["llc", "pass"])
def test_random_program(shop, seed, by_pass, record_property):
    try_program(shop, Program(seed, by_pass), record_property, linker=LINKERS[seed % len(LINKERS)])


@pytest.mark.parametrize("port, seed", [(port, seed) for port in PORTS
                                        for seed in range(PORT_SEEDS)])
def test_random_program_on_a_port(shop, port, seed, record_property):
    try_program(shop, Program(seed, configs=PORTS[port]), record_property, seed % 4 == 0)


def try_program(shop, program, record_property, is_compared=True, linker=None):
    by_pass = program.config.by_pass
    shop = shop.for_config(program.config)
    try:
        objects = [shop.compile(program.text, *program.flags),
                   shop.compile_once(program.library, *program.flags, optimise=False)]
    except AssertionError as failure:
        if by_pass or "Interference usage of base pointer/frame pointer" not in str(failure):
            raise
        pytest.skip("llc refuses it: a call destroys a base or frame pointer that it needs")
    linked = shop.link(*objects, *shop.linker(linker) if linker else [])
    done = shop.run(linked, check=False)
    if done.returncode == REFUSED and not by_pass:
        outcome = "refused: " + explain(shop, program, linked, done.stdout.splitlines()[-1])
    else:
        assert done.returncode == 0, done
        assert shop.compare_modes(done.stdout).roots > 0
        outcome = "scanned" + ", with roots skipped at marks" * all(
            read_modes(done.stdout)[mode].skipped for mode in ("marks", "ageing-copies"))
    if is_compared and shop.target.is_windows:
        compare_with_check(linked, done)
    elif is_compared:
        compare_with_prebuilt(shop, linked, done)
    record_property("random program", f"{shop.target.name}, LLVM {shop.config.llvm}"
                                      f"{', by the pass' * by_pass}, {outcome}")
