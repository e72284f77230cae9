import numpy as np
import pytest

from tests.flow.video import Video
from tests.workflows.runs import CELLS, holotomo


@pytest.fixture(scope="session")
def video(tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / "flow.npy"
    np.save(path, np.asarray(Video(CELLS, frames=66, bad=(10,))))
    return path


@pytest.fixture(scope="session")
def plain(video):
    """The folder of a run that nothing disturbed. Tests copy it before they change it."""
    assert holotomo(video, "-o", video.parent / "plain") == 0
    return video.parent / "plain"
