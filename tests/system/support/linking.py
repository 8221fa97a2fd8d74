"""Programs of several objects, for tests of linking and loading."""

import pytest
from toolchain import AARCH64, EACH_TARGET, FULL, source

LINKERS = ["bfd", "gold", "lld", "mold"]
MATRIX = [
    pytest.param(config, linker, mode, id=f"{config.target.name}-{linker}{mode}")
    for config in EACH_TARGET if FULL or config.target != AARCH64
    for linker in LINKERS
    for mode in ["-no-pie", "-pie", "-shared", "-static", "-static-pie"]
    if (linker, mode) != ("gold", "-static-pie")  # gold cannot link any.
]

RUN_PLUGIN = """
declare i64 @entry()
define i64 @run() #0 gc "statepoint-example" {
  %r = call i64 @entry()
  ret i64 %r
}
"""

KEEP_BLOB = """
module asm ".pushsection stackmap_blobs,\\22awR\\22,%progbits"
module asm ".p2align 3"
module asm ".quad __LLVM_StackMaps"
module asm ".popsection"
"""


def chain(shop, length, extra="", **options):
    """Objects that each hold roots while they call the next, and the result of `run`."""
    names = [f"link{i}" for i in range(length)] + ["last_link"]
    texts = [source("linking/link.ll", THIS=this, NEXT=following)
             for this, following in zip(names, names[1:])] + [source("linking/ends.ll")]
    objects = [shop.compile(extra + text, "-function-sections", **options) for text in texts]
    return objects, 100 * length + length * (length + 1) // 2
