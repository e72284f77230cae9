import os
from pathlib import Path

import pytest

REAL_DATA = Path(os.environ.get("HOLOTOMO_TEST_DATA", Path(__file__).parents[2] / "shared/data"))


@pytest.fixture(scope="session")
def real_data():
    """The folder of other labs' public files, which is not part of the project."""
    if not REAL_DATA.is_dir():
        pytest.skip(f"no real data at {REAL_DATA}; set HOLOTOMO_TEST_DATA")
    return REAL_DATA
