"""Runs smdump's views, and builds the files that they are tested on."""

import json
import re

from toolchain import BUILD, PROGRAMS, run, tool

SMDUMP = BUILD / "smdump"
WINDOWS, MINGW = "x86_64-windows-msvc", "x86_64-windows-gnu"
MAC, ARM_MAC = "x86_64-apple-macos13", "arm64-apple-macos13"


def view(*arguments, check=True):
    return json.loads(run(SMDUMP, "--json", *arguments, check=check).stdout)


def functions(path, *options):
    return view("--safepoints", *options, path)["files"][0]["functions"]


def compile_ir(shop, text, triple="x86_64-linux", *flags):
    made = shop.new_path(".o")
    run(tool("llc-19"), f"-mtriple={triple}", "-filetype=obj", "-relocation-model=pic", *flags,
        "-o", made, input=text)
    return made


def compile_cxx(shop, triple="x86_64-linux", *flags, debug="-gdwarf-5"):
    """source/inlined.cc, with a statepoint at every call."""
    text = run(tool("clang-19"), f"--target={triple}", "-O2", "-fPIC", debug, "-S", "-emit-llvm",
               "-fno-optimize-sibling-calls", "-fasynchronous-unwind-tables", "-o-",
               PROGRAMS / "source/inlined.cc").stdout
    text = re.sub(r"^(define .*?)((?: !dbg !\d+)? \{)$", r'\1 gc "statepoint-example"\2', text,
                  flags=re.MULTILINE)
    text = run(tool("opt-19"), "-S", "-passes=rewrite-statepoints-for-gc", input=text).stdout
    return compile_ir(shop, text, triple, *flags)


def link_image(shop, triple, *inputs):
    """A shared library in the triple's own format."""
    made = shop.new_path(".image")
    if "apple" in triple:
        run(tool("ld64.lld-19"), "-dylib", "-arch", triple.split("-")[0], "-platform_version",
            "macos", "13", "13", *inputs, "-o", made)
    elif "windows" in triple:
        run(tool("lld-link-19"), "/dll", "/noentry", f"/out:{made}", *inputs)
    else:
        run(tool("ld.lld-19"), "-shared", "-z", "notext", *inputs, "-o", made)
    return made
