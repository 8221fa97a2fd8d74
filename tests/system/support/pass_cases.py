"""Reads the small modules of tests/pass, and the programs of tests/programs/pass."""

import re
from dataclasses import dataclass

import pytest
from toolchain import ROOT, SAMPLED


@dataclass(frozen=True)
class Case:
    name: str
    text: str

    def setting(self, word):
        found = re.search(rf"^; {word}: (.*)", self.text, re.MULTILINE)
        return found[1] if found else ""

    def is_for(self, config):
        words = self.setting("ONLY").split()
        cpus, releases = [w for w in words if not w.isdigit()], [w for w in words if w.isdigit()]
        triple = config.target.llvm_triple + f"-windows{config.llvm}" * config.target.is_windows
        return (config.target.cpu in (cpus or [config.target.cpu])
                and not any(word in triple for word in self.setting("NOT").split(":")[0].split())
                and str(config.llvm) in (releases or [str(config.llvm)]))


def cases_in(folder):
    return [Case(f"{path.stem}: {title}", text)
            for path in sorted((ROOT / "tests/pass" / folder).glob("*.ll"))
            for title, text in re.findall(r"^;;; (.*?)\n(.*?)(?=^;;;|\Z)", path.read_text(),
                                          re.MULTILINE | re.DOTALL)]


def programs():
    found = [Case(path.stem, path.read_text())
             for path in sorted((ROOT / "tests/programs/pass").glob("*.ll"))]
    return [case for case in found if case.setting("RESULT")]


def each(cases, configs, are_slow=False):
    """A sampled run gives slow cases only LLVM 19 on x86-64, and every second other config."""
    def is_in_sample(case, config, turn):
        return (turn % 2 or case.setting("ONLY")
                or (config.target.name, config.llvm) == ("x86_64", 19))

    return pytest.mark.parametrize("config, case", [
        pytest.param(config, case, id=f"{case.name}-{config}")
        for i, case in enumerate(cases) for j, config in enumerate(configs)
        if case.is_for(config) and (not (SAMPLED and are_slow) or is_in_sample(case, config, i + j))
    ])
