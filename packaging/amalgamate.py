"""Writes the core library as stackmap.c and stackmap.h: amalgamate.py FOLDER"""

import json
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

# The drop-in is for Linux and macOS. What starts so is for only some of them; the first counts.
LINUX, MACOS = "defined(__linux__)", "defined(__APPLE__)"
HAS_FINDER = "defined(DLFO_STRUCT_HAS_EH_DBASE)"
CONDITIONS = {
    "os/linux/glibc.c": "defined(__GLIBC__)",
    "os/linux/glibc_before_2_35.c": f"defined(__GLIBC__) && !{HAS_FINDER}",
    "os/linux/glibc_finder.c": HAS_FINDER,
    "os/linux/musl.c": f"{LINUX} && !defined(__GLIBC__)",
    **dict.fromkeys(["os/linux/", "object/elf.c", "object/prepare.c", "object/room.c"], LINUX),
    **dict.fromkeys(["os/macos/", "os/listed_images.c", "object/prepare_absent.c"], MACOS),
    "walk/kernel_avx2.c": "defined(__x86_64__)",
}

# Each port's folder, and the macros that choose it and its object format.
STUBS = [("x86_64", "__x86_64__", "__ELF__"), ("aarch64", "__aarch64__", "__ELF__"),
         ("riscv64", "__riscv", "__ELF__"), ("x86_64", "__x86_64__", "__APPLE__"),
         ("aarch64", "__aarch64__", "__APPLE__")]

# Each kernel includes these again, to get its own copy of the loop.
PARTS_OF_A_KERNEL = ["walk/kernel_loop.h", "walk/kernel_packed.h"]

# Each port's native.h may include these, and their guards keep them to one copy.
PARTS_OF_A_PORT = ["arch/plain_addresses.h", "arch/portable_kernel.h", "arch/x86_64/kernels.h"]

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

#if !defined(__linux__) && !defined(__APPLE__)
#error "the two files are for Linux and macOS; elsewhere, build the library"
#endif

#if defined(__riscv) && !defined(__GCC_HAVE_DWARF2_CFI_ASM)
#error "scans step through this code, so compile it with -fasynchronous-unwind-tables"
#endif

#include "stackmap.h"

#include <dlfcn.h>

/* The headers also serve the tools, which are not here. */
#pragma GCC diagnostic ignored "-Wunused-function"
#pragma GCC visibility push(hidden)
"""


def core_sources() -> list[str]:
    """Those of the build's two core libraries, without verify mode, which needs libunwind."""
    makefile = (ROOT / "src/Makefile.inc").read_text().replace("\\\n", " ")
    lists = re.findall(r"^src_lib(?:common|core)_la_SOURCES \+?= (.*)", makefile, re.MULTILINE)
    return [name for name in re.findall(r"src/(\S+\.c)\b", " ".join(lists))
            if not re.search(r"windows|verify\.c", name)]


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
    if name not in PARTS_OF_A_PORT:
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


def stubs_for(folder: str, *macros: str) -> str:
    """The compiler writes the file's notes itself, so `end_of_file` is left out."""
    text = "".join((ROOT / "src" / name).read_text()
                   for name in (f"arch/{folder}/stubs.S", "walk/stubs.S"))
    expanded = subprocess.run(
        ["cc", "-E", "-P", "-undef", "-D__ASSEMBLER__", *(f"-D{macro}" for macro in macros),
         f"-I{ROOT}/src", "-xassembler-with-cpp", "-"],
        input=re.sub(r"(?m)^end_of_file.*", "", text), text=True, stdout=subprocess.PIPE,
        check=True).stdout
    section = ".text" if "__ELF__" in macros else "__TEXT,__text"
    lines = [f".pushsection {section}", *filter(None, map(str.strip, expanded.splitlines()))]
    quoted = "\n".join("    " + json.dumps(line + "\n") for line in [*lines, ".popsection"])
    condition = " && ".join(f"defined({macro})" for macro in macros)
    return f"\n#if {condition}\n__asm__(\n{quoted});\n#endif\n"


def condition_of(name: str) -> str:
    return next((test for start, test in CONDITIONS.items() if name.startswith(start)), "")


def parts_for(condition: str, names: list[str], seen: set[str], taken: set[str]) -> str:
    # Another file may need a header that first appears inside this condition.
    seen = set(seen) if condition else seen
    text = "".join(private_text(name, seen, taken) for name in names
                   if condition_of(name) == condition)
    return f"\n#if {condition}\n{text}#endif\n" if condition else text


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    licence = (ROOT / "LICENSE").read_text()
    notice = f"/*\nlibstackmap in two files, which are generated.\n\n{licence}*/\n"
    seen: set[str] = set()
    (folder / "stackmap.h").write_text(notice + public_text("stackmap.h", seen))

    taken: set[str] = set()
    parts = [parts_for(condition, core_sources(), seen, taken)
             for condition in dict.fromkeys(["", LINUX, *CONDITIONS.values()])]
    parts += [stubs_for(*port) for port in STUBS]
    (folder / "stackmap.c").write_text(
        notice + PROLOGUE + "".join(parts) + "\n#pragma GCC visibility pop\n")


if __name__ == "__main__":
    main()
