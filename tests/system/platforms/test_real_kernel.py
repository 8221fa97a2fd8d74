"""What qemu-user cannot run: tracing, a kernel's cores, and JITs. `./dev test-vm` runs these."""

import json
from pathlib import Path

import pytest
from debuggee import build, listed_roots, roots_in_text, scanned_roots, started
from toolchain import AARCH64, BUILD, RISCV64, ROOT, VM, Config
from views import view

SCENES = ["plain", "signal", "fiber"]
BUILT = Path(VM, "build")
LIBRARIES = {"LD_LIBRARY_PATH": f"{BUILT}/.libs:{BUILT}/pass"}
on_aarch64 = pytest.mark.parametrize("config", [Config(AARCH64)], ids=str)


def in_guest(shop, *command, **options):
    return shop.run(*command, env=LIBRARIES, timeout=900, **options).stdout


def process_of(shop, running):
    status = in_guest(shop, "/bin/busybox", "cat", f"/proc/{running.scenes['plain']}/status")
    return status.partition("Tgid:")[2].split()[0]


@on_aarch64
def test_the_unit_tests(shop):
    assert "100%" in in_guest(shop, "env", "CK_TIMEOUT_MULTIPLIER=10", BUILD / "aarch64/tests/unit")


@on_aarch64
def test_a_live_process_and_gdb(shop):
    script = shop.folder / "gc_roots.py"
    script.write_text((ROOT / "src/tools/gc_roots.py").read_text().replace(
        "@libdir@", f"{BUILT}/.libs"))
    with started(shop, build(shop), *SCENES) as running:
        expected, pid = scanned_roots(running), process_of(shop, running)
        assert [len(roots) for roots in expected.values()] == [15] * len(SCENES)
        live = in_guest(shop, BUILT / ".libs/smdump", "--json", "--pid", pid)
        assert listed_roots(json.loads(live)) == expected
        assert roots_in_text(in_guest(shop, "gdb", "-batch", "-nx", "-x", script, "-p", pid, "-ex",
                                      "info gc-roots all")) == expected
        in_guest(shop, "kill", pid)


@pytest.mark.parametrize("config", [Config(AARCH64), Config(RISCV64)], ids=str)
def test_the_kernels_core(shop, monkeypatch):
    monkeypatch.setenv("GUEST_CORES", "unlimited")
    program, core = build(shop), shop.new_path(".core")
    with started(shop, program, *SCENES) as running:
        pid = process_of(shop, running)
        in_guest(shop, "kill", "-ABRT", pid)
        running.process.wait(timeout=120)
    in_guest(shop, "mv", f"/tmp/core.{pid}", core)
    root = shop.folder / "root"
    (root / ROOT.relative_to("/")).parent.mkdir(parents=True, exist_ok=True)
    (root / ROOT.relative_to("/")).symlink_to(ROOT)
    for name in ("lib", "usr"):
        (root / name).symlink_to(Path(VM, "root", name))
    listed = view("--core", core, "--sysroot", root)
    assert listed_roots(listed) == scanned_roots(running) and len(running.roots) == len(SCENES)
    assert {frame["status"] for thread in listed["threads"] if thread["id"] in running.roots
            for frame in thread["frames"]} == {"precise", "foreign"}


@on_aarch64
@pytest.mark.parametrize("linker", ["rtdyld", "jitlink"])
def test_the_jit(shop, linker):
    output = in_guest(shop, BUILT / "examples/.libs/jit", linker, ROOT / "examples/binary_trees.ll")
    assert output.count("(right), safepoints 0 -> 8 -> 0") == 3


@on_aarch64
def test_deoptimisation(shop):
    assert in_guest(shop, BUILT / "examples/.libs/deopt").count("(right)") == 2


@on_aarch64
def test_the_whole_runtime(shop):
    output = in_guest(shop, BUILT / "examples/runtime/.libs/runtime",
                      ROOT / "examples/runtime/plugin.ll")
    assert "(JIT)" in output and "right checksums    12 of 12" in output
