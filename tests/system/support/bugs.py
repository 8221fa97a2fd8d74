"""Builds and runs tests/programs/bugs."""

import resource
import subprocess
from contextlib import contextmanager

import pytest
from debuggee import Running, allow_cores
from toolchain import source


def build(shop, *flags):
    return shop.link_alone(shop.compile_c("bugs/bugs.c", "-g"), shop.target.library("a"),
                           shop.compile(source("bugs/bugs.ll"), *flags, optimise=False))


@contextmanager
def started(shop, *command):
    def set_limits():
        allow_cores()
        resource.setrlimit(resource.RLIMIT_STACK, (1 << 20, 1 << 20))

    with subprocess.Popen([*shop.target.emulator, *command], stdout=subprocess.PIPE, text=True,
                          cwd=shop.folder, preexec_fn=set_limits) as process:
        try:
            yield Running(process)
        finally:
            process.kill()


def crash(shop, *command):
    before = set(shop.folder.iterdir())
    with started(shop, *command) as running:
        running.process.wait(timeout=60)
    cores = set(shop.folder.iterdir()) - before
    if not cores:
        pytest.skip("cores are off here, or are not written to the working folder")
    return max(cores, key=lambda path: "qemu_" in path.name)
