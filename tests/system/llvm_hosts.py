"""Programs that use LLVM's API, and the pass as a library."""

import re

from toolchain import BUILD, llvm_headers, plugin, run, tool


def link_host(shop, name, *inputs):
    """Each is built once, as LLVM's headers are slow."""
    release = shop.config.llvm
    plugin(release)
    llvm_config = tool(f"llvm-config-{release}")
    made = shop.cache / re.sub(r"\W", "_", f"{name} {release}")
    if not made.exists():
        compiled = shop.compile_c(name, "-O0", "-isystem", llvm_headers(release))
        run("g++", "-rdynamic", compiled, *inputs,
            f"-L{BUILD}/pass", f"-lstackmap-llvm-{release}", shop.target.library("so"),
            *run(llvm_config, "--ldflags", "--libs").stdout.split(),
            f"-Wl,--disable-new-dtags,-rpath,{BUILD}/pass:{BUILD}/.libs", "-o", made)
    return made
