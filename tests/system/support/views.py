"""Runs smdump's views, and builds the files that they are tested on."""

import json
import os
import re

from toolchain import BUILD, PROGRAMS, ROOT, run, tool

SMDUMP = BUILD / "smdump"
DATA = ROOT / "tests/data"
WINDOWS, MINGW = "x86_64-windows-msvc", "x86_64-windows-gnu"
MAC, ARM_MAC = "x86_64-apple-macos13", "arm64-apple-macos13"

STACKMAPS = """
declare void @llvm.experimental.stackmap(i64, i32, ...)
declare void @other()
define LINKAGE void @NAME(i64 %x) {
  call void @other()
  call void (i64, i32, ...) @llvm.experimental.stackmap(i64 1, i32 0, i64 %x)
  call void @other()
  ret void
}
"""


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
               "source/inlined.cc", cwd=PROGRAMS).stdout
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


def assert_bad_input(done, *words):
    assert done.returncode == 1 and done.stderr.count("\n") == 1
    assert all(word in done.stderr for word in words), done.stderr


def readobj(path):
    return run(tool("llvm-readobj-19"), "--stackmap", path).stdout


def without_preamble(text):
    return text[text.index("LLVM StackMap Version"):]


def section_of(path, name=".llvm_stackmaps"):
    bare = path.with_suffix(name)
    run(tool("llvm-objcopy-19"), f"--dump-section={name}={bare}", path, os.devnull)
    return bare


def archive(shop, kind, *members):
    made = shop.new_path(".a")
    run(tool("llvm-ar-19"), f"--format={kind}", "rc", made, *members)
    return made


def fat(shop, *inputs):
    made = shop.new_path(".fat")
    run(tool("llvm-lipo-19"), "-create", *inputs, "-output", made)
    return made


def three_functions():
    head, body = STACKMAPS.split("define")
    return head + "".join(f"define{body}".replace("LINKAGE", linkage).replace("NAME", name)
                          for linkage, name in [("", "f"), ("internal", "g"), ("weak", "h")])
