import gc
import os
from pathlib import Path

import pytest

REAL_DATA = Path(os.environ.get("HOLOTOMO_TEST_DATA", Path(__file__).parents[2] / "shared/data"))


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """This loads the libraries. Each search for garbage would walk all their objects."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.collect()
        gc.freeze()
        gc.enable()


@pytest.fixture(scope="session")
def real_data():
    """The folder of other labs' public files, which is not part of the project."""
    if not REAL_DATA.is_dir():
        pytest.skip(f"no real data at {REAL_DATA}; set HOLOTOMO_TEST_DATA")
    return REAL_DATA


@pytest.fixture(scope="session", autouse=True)
def shared_caches(tmp_path_factory):
    """Each test has a cache folder of its own, but fonts and shaders need preparing only once."""
    for name in ("MPLCONFIGDIR", "MESA_SHADER_CACHE_DIR"):
        os.environ.setdefault(name, str(tmp_path_factory.mktemp(name.lower())))


@pytest.fixture(autouse=True)
def user_folders(tmp_path_factory, monkeypatch):
    """Keep tests, and the commands that they start, away from the user's own settings."""
    folder = tmp_path_factory.mktemp("user")
    for name in ("HOLOTOMO_CONFIG_DIR", "HOLOTOMO_DATA_DIR", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(folder / name.lower()))
    return folder
