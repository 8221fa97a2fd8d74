"""Programs that use LLVM's API, and the pass as a library."""

import re

from toolchain import BUILD, llvm_headers, pass_build, plugin, run, tool


def link_host(shop, name, *inputs):
    """Each is built once, as LLVM's headers are slow."""
    release = shop.config.llvm
    plugin(release)
    llvm_config = tool(f"llvm-config-{release}")
    made = shop.cache / re.sub(r"\W", "_", f"{name} {release}")
    if not made.exists():
        folder, libraries = pass_build(release) / "pass", run(llvm_config, "--libdir").stdout[:-1]
        compiled = shop.compile_c(name, "-O0", "-isystem", llvm_headers(release))
        run("g++", "-rdynamic", compiled, *inputs,
            f"-L{folder}", f"-lstackmap-llvm-{release}", shop.target.library("so"),
            *run(llvm_config, "--ldflags", "--libs").stdout.split(),
            f"-Wl,--disable-new-dtags,-rpath,{folder}:{BUILD}/.libs:{libraries}", "-o", made)
    return made
