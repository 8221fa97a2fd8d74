import pytest

pytest.register_assert_rewrite("toolchain", "views")

from toolchain import Config, Workshop  # noqa: E402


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
