"""Writes the core library as stackmap.c and stackmap.h: amalgamate.py FOLDER"""

import json
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CPUS = ["__x86_64__", "__aarch64__"]

# Each kernel includes these again, to get its own copy of the loop.
PARTS_OF_A_KERNEL = ["walk/kernel_loop.h", "walk/kernel_packed.h"]

# A function, variable or type that is private to its file.
PRIVATE_NAME = re.compile(
    r"^(?:(?:\w+ )*(?:static|SM_INLINE) [^(=;{\[]*?|typedef struct )\b(?!struct)(\w+) ?[(=;\[{]",
    re.MULTILINE)
ATTRIBUTE = re.compile(r"__attribute__\(\((?:[^()]|\([^()]*\))*\)\)")
# A comment, a string, a member's name, or else a name to consider.
TOKEN = re.compile(r'/\*.*?\*/|"(?:\\.|[^"\\])*"|(?:\.|->)\w+|(\w+)', re.DOTALL)

PROLOGUE = """
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include "stackmap.h"

/* The headers also serve the tools, which are not here. */
#pragma GCC diagnostic ignored "-Wunused-function"
#pragma GCC visibility push(hidden)
"""


def core_sources() -> list[str]:
    """Those of the build's two core libraries, without verify mode, which needs libunwind."""
    makefile = (ROOT / "src/Makefile.inc").read_text().replace("\\\n", " ")
    lists = re.findall(r"^src_lib(?:common|core)_la_SOURCES = (.*)", makefile, re.MULTILINE)
    return [*re.findall(r"src/(\S+\.[cS])\b", " ".join(lists)), "unwind/verify_absent.c"]


def public_text(name: str, seen: set[str]) -> str:
    if name in seen:
        return ""
    seen.add(name)
    return re.sub(r"#include <(stackmap/\w+\.h)>\n", lambda found: public_text(found[1], seen),
                  (ROOT / "include" / name).read_text())


def rename_private(text: str, taken: set[str]) -> str:
    """Gives the file's own names new ones, where an earlier file has used them."""
    renamed = {}
    for name in dict.fromkeys(PRIVATE_NAME.findall(ATTRIBUTE.sub("", text))):
        renamed[name] = name
        while renamed[name] in taken:
            renamed[name] += "_"
        taken.add(renamed[name])
    return TOKEN.sub(lambda token: renamed.get(token[1], token[0]), text)


def private_text(name: str, seen: set[str], taken: set[str]) -> str:
    if name in seen:
        return ""
    seen.add(name)

    def expand(found: re.Match[str]) -> str:
        if found[1] == '"':
            return private_text(found[2], seen, taken)
        if found[2].startswith("stackmap"):
            return public_text(found[2], seen)
        # The system's own functions must not be hidden.
        return f"#pragma GCC visibility pop\n{found[0]}#pragma GCC visibility push(hidden)\n"

    text = (ROOT / "src" / name).read_text()
    if name.endswith(".c"):
        for part in PARTS_OF_A_KERNEL:
            text = text.replace(f'#include "{part}"\n', (ROOT / "src" / part).read_text())
        macros = dict.fromkeys(re.findall(r"^#define (\w+)", text, re.MULTILINE))
        text = rename_private(text, taken) + "".join(f"#undef {macro}\n" for macro in macros)
    return f"\n/* {name} */\n\n" + re.sub(r'#include (["<])(.*)[">]\n', expand, text)


def assembly_text(names: list[str], cpu: str) -> str:
    """The compiler writes the file's notes itself, so `end_of_file` is left out."""
    text = "".join((ROOT / "src" / name).read_text() for name in names)
    text = re.sub(r'#include "arch/assembly.inc"|    end_of_file', "", text)
    expanded = subprocess.run(
        ["cc", "-E", "-P", "-undef", f"-D{cpu}", "-D__ASSEMBLER__", f"-I{ROOT}/src",
         "-include", "arch/assembly.inc", "-xassembler-with-cpp", "-"],
        input=text, text=True, stdout=subprocess.PIPE, check=True).stdout
    lines = [".pushsection .text", *filter(None, map(str.strip, expanded.splitlines()))]
    quoted = "\n".join("    " + json.dumps(line + "\n") for line in [*lines, ".popsection"])
    return f"\n#if defined({cpu})\n__asm__(\n{quoted});\n#endif\n"


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    licence = (ROOT / "LICENSE").read_text()
    notice = f"/*\nlibstackmap in two files, which are generated.\n\n{licence}*/\n"
    seen: set[str] = set()
    (folder / "stackmap.h").write_text(notice + public_text("stackmap.h", seen))

    taken: set[str] = set()
    # A header must not first appear inside a file that only one CPU compiles.
    sources = sorted(core_sources(), key=lambda name: "avx2" in name)
    parts = [private_text(name, seen, taken) for name in sources if name.endswith(".c")]
    parts += [assembly_text([name for name in sources if name.endswith(".S")], cpu) for cpu in CPUS]
    (folder / "stackmap.c").write_text(
        notice + PROLOGUE + "".join(parts) + "\n#pragma GCC visibility pop\n")


if __name__ == "__main__":
    main()
