import subprocess
from collections import Counter

import pytest

pytest.register_assert_rewrite("prebuilt", "toolchain", "views")

from toolchain import (DEBIANS_RELEASES, FULL, MINGW, ONLY, ROOT, VM, Config,  # noqa: E402
                       Workshop, run)


# These follow the lists of configurations. Any other would only repeat `./dev test`.
SUITES = {"llvms": "conventions frames idioms large_functions managed_c pass pass_errors "
                   "pass_stages",
          "macos": "frames idioms macos pass pass_ports world"}
collect_ignore = [
    str(path) for path in (ROOT / "tests/system").glob("*/test_*.py")
    if (ONLY and path.stem.removeprefix("test_") not in SUITES[ONLY].split())
    or path.stem in ["test_real_kernel"] * (not VM) + ["test_macos"] * (ONLY != "macos")]


def tell_wine(*command):
    """Its services would keep a pipe open."""
    run(*command, env=dict(MINGW.environment), check=False, stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL)


def uses_wine(config):
    is_worker = hasattr(config, "workerinput")
    return FULL and not (VM or ONLY or is_worker) and MINGW.build.exists()


def pytest_configure(config):
    # One server stays up for the whole run, as it takes seconds to start.
    if uses_wine(config):
        (MINGW.build.parent / "wine").mkdir(exist_ok=True)
        tell_wine("wineserver", "--persistent")
        tell_wine("wine", "wineboot")


def pytest_unconfigure(config):
    if uses_wine(config):
        tell_wine("wineserver", "--kill")


@pytest.fixture(scope="session")
def object_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("objects")


@pytest.fixture
def config():
    """A test overrides this with a parameter of the same name."""
    return Config()


@pytest.fixture
def shop(tmp_path, object_cache, config):
    return Workshop(tmp_path, object_cache, config)


def pytest_terminal_summary(terminalreporter):
    """A refusal can be a pass, so say how many of the random programs were really scanned."""
    outcomes = Counter(value for report in terminalreporter.getreports("passed")
                       for name, value in report.user_properties if name == "random program")
    if outcomes:
        terminalreporter.section("random programs")
    for outcome, count in sorted(outcomes.items()):
        terminalreporter.line(f"{count:5} {outcome}")


def pytest_collection_modifyitems(items):
    """Those commands leave out whatever is not for one of their own configurations."""
    def is_wanted(item):
        given = getattr(item, "callspec", None) and item.callspec.params
        config = (given or {}).get("config")
        return "seed" in (given or {}) and not config or isinstance(config, Config) and (
            config.target.is_macos if ONLY == "macos" else config.llvm not in DEBIANS_RELEASES)
    items[:] = filter(is_wanted, items) if ONLY else items
