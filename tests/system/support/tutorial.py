"""Reads the tutorial's commands, and what it says that they print."""

import re

from toolchain import ROOT

FOLDER = ROOT / "examples/tutorial"
PAGE = (ROOT / "docs/tutorial.md").read_text()
SETUP = re.search(r"```sh\n(.*?)```", PAGE, re.DOTALL)[1]
SESSIONS = re.findall(r"```console\n\$ (.*?)\n(.*?)```", PAGE, re.DOTALL)


def matches(shown, printed):
    """Addresses, thread IDs, folders and columns differ, and `...` stands for any lines."""
    pattern = re.sub(r"0x\w+|\b4711\b", r"\\w+", re.escape(shown))
    pattern = re.sub(r"(8\\-bug\\\.c:\d+)", r"\\S*\1[:0-9]*", pattern)
    return re.fullmatch(pattern.replace(re.escape("...\n"), ".*"), printed, re.DOTALL)
