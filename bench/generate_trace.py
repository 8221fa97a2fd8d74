"""generate_trace.py TRACE plain|derived|lasting: prints assembly that replays a compiler's stacks.

The trace holds measurements of the OCaml 4.13.1 native compiler at work: its frame table, and its
stack at each of 449 minor collections.

    site GAP WORDS ROOT...   bytes since the last safepoint; the frame's size; each root, in words
    stack SITE...            one collection: sites by number, oldest frame first

Each site becomes a stub with that frame, its unwind data and its record. A stub calls the next
address of a path, so any recorded stack can be rebuilt. With `derived`, a quarter of the sites
that have two roots or more have one of them derived from another.

With `lasting`, one stack can turn into the next while the frames that they share stay as they are.
A stub that is returned to counts rax down, and at 0 jumps to the path in rdx in place of returning.
"""

import gzip
import random
import sys

STATEPOINT_ID = 0xABCDEF00
INDIRECT, CONSTANT, RSP = 3, 4, 7


def stub(number: int, gap: int, words: int, is_lasting: bool) -> list[str]:
    room = 8 * (words - 1)
    ending = ["dec %eax", "jz 1f", "ret", "1: mov %rdx, %rdi", "jmp *(%rdi)"]
    size = (15 if room < 128 else 21) + 9 * is_lasting
    return [f".fill {max(gap - size, 0)}, 1, 0xcc", f".Lstub{number}:", ".cfi_startproc",
            f"sub ${room}, %rsp", f".cfi_adjust_cfa_offset {room}",
            "add $8, %rdi", "call *(%rdi)", f".Lreturn{number}:",
            f"add ${room}, %rsp", f".cfi_adjust_cfa_offset -{room}",
            *(ending if is_lasting else ["ret"]), ".cfi_endproc"]


def location(kind: int, register: int, value: int) -> str:
    return f".long {kind | 8 << 16}, {register}, {value}"


def record(number: int, roots: list[int], bases: list[int]) -> list[str]:
    return [f".quad {STATEPOINT_ID}", f".long .Lreturn{number} - .Lstub{number}",
            f".short 0, {3 + 2 * len(roots)}", *[location(CONSTANT, 0, 0)] * 3,
            *(location(INDIRECT, RSP, 8 * word) for pair in zip(bases, roots) for word in pair),
            ".p2align 3", ".quad 0"]


def bases_of(roots: list[int], rng: random.Random | None) -> list[int]:
    bases = list(roots)
    if rng and len(roots) >= 2 and rng.randrange(4) == 0:
        derived, base = rng.sample(range(len(roots)), 2)
        bases[derived] = roots[base]
    return bases


def read_trace(path: str) -> tuple[list[list[int]], list[list[int]]]:
    """Its sites and its stacks."""
    with gzip.open(path, "rt") as trace:
        rows = [(word, [*map(int, numbers)]) for word, *numbers in map(str.split, trace)]
    return ([numbers for word, numbers in rows if word == "site"],
            [numbers for word, numbers in rows if word == "stack"])


def code_and_map(sites: list[list[int]], rng: random.Random | None,
                 is_lasting: bool = False) -> list[str]:
    lines = ['.section .note.GNU-stack, "", @progbits', ".text"]
    for number, (gap, words, *_) in enumerate(sites):
        lines += stub(number, gap, words, is_lasting)
    lines += ['.section .llvm_stackmaps, "aw"', ".p2align 3",
              f".long 3, {len(sites)}, 0, {len(sites)}"]
    lines += [f".quad .Lstub{number}, {8 * (site[1] - 1)}, 1" for number, site in enumerate(sites)]
    for number, (_, _, *roots) in enumerate(sites):
        lines += record(number, roots, bases_of(roots, rng))
    return lines


def main(path: str, kind: str) -> None:
    sites, stacks = read_trace(path)
    lines = code_and_map(sites, random.Random(1) if kind == "derived" else None, kind == "lasting")
    # `extent` holds each stack's stubs and then a null.
    lines += [".data", ".p2align 3", ".globl extent", "extent: .quad .Lfirst, .Lend", ".Lfirst:"]
    lines += [f".quad {', '.join(f'.Lstub{site}' for site in stack)}, 0" for stack in stacks]
    print("\n".join([*lines, ".Lend:"]))


if __name__ == "__main__":
    main(*sys.argv[1:])
