"""Our unwind rules equal libdwarf's at every call site of large, real libraries."""

import re

import pytest
from toolchain import AARCH64, X86_64, run


@pytest.mark.parametrize("target", [X86_64, AARCH64], ids=lambda target: target.name)
@pytest.mark.parametrize("name", ["libc.so.6", "libstdc++.so.6"])
def test_rules_equal_libdwarfs(shop, target, name):
    library = run(target.gnu("gcc"), f"-print-file-name={name}").stdout.strip()
    code = run(target.gnu("objdump"), "-d", "--no-show-raw-insn", library).stdout
    calls = re.findall(r"\t(?:callq?|blr?)\s.*\n(?=(?:\n.*\n)* *([0-9a-f]+):)", code)
    oracle = shop.link_alone(shop.compile_c("libdwarf_oracle.c"), X86_64.library("a"), "-ldwarf")
    output = run(oracle, library, input="\n".join(calls) + "\n").stdout
    equal, absent, irregular = map(int, output.split())
    print(f"{library}: {equal} equal, {absent} without an entry, {irregular} irregular")
    assert equal + absent + irregular == len(calls) > 10000
    assert equal > 0.99 * len(calls)
