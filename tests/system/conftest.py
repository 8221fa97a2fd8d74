import subprocess
from collections import Counter

import pytest

pytest.register_assert_rewrite("prebuilt", "toolchain", "views")

from toolchain import FULL, MINGW, VM, Config, Workshop, run  # noqa: E402


collect_ignore = ["test_real_kernel.py"] * (not VM)


def tell_wine(*command):
    """Its services would keep a pipe open."""
    run(*command, env=dict(MINGW.environment), check=False, stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL)


def uses_wine(config):
    return FULL and not VM and not hasattr(config, "workerinput") and MINGW.build.exists()


def pytest_configure(config):
    config.addinivalue_line("markers", "smoke: quick, and run by `./dev quick`")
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
