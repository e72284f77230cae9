import pytest

from tests.events.files import write_rtdc


@pytest.fixture
def rtdc(tmp_path):
    (tmp_path / "data").mkdir()
    return write_rtdc(tmp_path / "data" / "blood.rtdc")
