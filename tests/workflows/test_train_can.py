import numpy as np
from PIL import Image

import napari_holotomo as ht
from napari_holotomo.workflows.training import can
from tests.holography.recorder import record, sphere_phase


def test_the_published_networks_input_grows_until_it_keeps_the_fringes(tmp_path, monkeypatch):
    monkeypatch.setattr(can, "_PUBLISHED_SIZE_PX", 32)
    images = [tmp_path / f"{size}.png" for size in (128, 130, 132)]
    for path in images:
        Image.fromarray(record(np.exp(1j * sphere_phase((int(path.stem),) * 2)))).save(path)
    model = ht.train_can(images, tmp_path / "m", architecture="published", width=2, minutes=1e-4)
    assert 64 <= model.size_px <= 128
    assert "fringes" not in " ".join(model.record["notes"])
