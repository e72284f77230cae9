"""`version_1` is the CAN that came with release 0.1.0, which users' models were fine-tuned from."""

import numpy as np
import pytest

import napari_holotomo as ht
from napari_holotomo.learning.can import inference
from napari_holotomo.learning.can.files import FORMAT_VERSION, load_model
from tests.holography.recorder import OPTICS, compare, record, sphere_phase
from tests.stored import CAN_VERSION_1
from tests.stored.make_can import IMAGES, PHASE


def test_a_model_of_the_first_release_gives_a_cell_its_phase():
    truth = sphere_phase((221, 263), (90, 100))
    hologram = record(np.exp(1j * truth), defocus_um=7)
    maps = ht.reconstruct_phase(hologram, OPTICS, method="can", model=CAN_VERSION_1)
    ssim, mass = compare(maps.phase[0], truth)
    assert maps.classical_frames == [] and ssim > 0.97
    assert mass == pytest.approx(1, abs=0.02)


def test_its_tiles_give_the_same_phase_as_one_pass(monkeypatch):
    fields = np.exp(1j * sphere_phase((1 + 2 * 90, 60), radius=20)).astype(np.complex64)[None]
    whole = inference.predict(load_model(CAN_VERSION_1), fields)
    monkeypatch.setattr(inference, "_TILE_PX", 90)
    np.testing.assert_allclose(
        inference.predict(load_model(CAN_VERSION_1), fields), whole, atol=1e-4
    )


@pytest.mark.parametrize("version", range(2, FORMAT_VERSION + 1))
def test_a_later_model_gives_what_it_gave(version):
    path = CAN_VERSION_1.with_stem(f"version_{version}")
    stored = np.load(path.with_suffix(".npy"))
    assert np.abs(stored - PHASE).max() > 0.01
    np.testing.assert_allclose(inference.predict(load_model(path), IMAGES), stored, atol=1e-5)
