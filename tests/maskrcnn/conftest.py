import os
from dataclasses import asdict

import numpy as np
import pytest

from napari_holotomo.learning.detector import files
from tests.flow.video import OPTICS, Cell, Video
from tests.gui.conftest import networks_in_process_afterwards, window  # noqa: F401

CELLS = [
    Cell(80, 60, 16, depth=4),
    Cell(200, -60, 18, radii=(4, 4, 4), contrast=0.03),
    Cell(310, 150, 17, depth=-5),
    Cell(90, -240, 17, radii=(5.5, 5, 5)),
    Cell(300, -200, 18, contrast=0.025),
]


@pytest.fixture(scope="session")
def extra():
    if not files.has_extra():
        skip = pytest.fail if os.environ.get("HOLOTOMO_NEEDS_MASKRCNN") else pytest.skip
        skip("torchvision has an environment of its own; run scripts/test-maskrcnn")


@pytest.fixture
def no_extra(monkeypatch):
    monkeypatch.setattr(files, "has_extra", lambda: False)


@pytest.fixture(scope="session")
def frames():
    return np.asarray(Video(CELLS, frames=32))


@pytest.fixture
def video(frames, tmp_path):
    np.savez(path := tmp_path / "blood ü.npz", holograms=frames, **asdict(OPTICS))
    return path
