import numpy as np
import pytest
from scipy import ndimage

import napari_holotomo as ht
from napari_holotomo.core.errors import MachineError
from napari_holotomo.simulate import phantoms
from napari_holotomo.tomography.tomogram import Tomogram
from tests.tomography.scenes import OPTICS, TURN, projections

PHASE = projections(phantoms.spheroid(6, 3, seed=3))
NOISE = np.random.default_rng(0).normal(0, 0.1, PHASE.shape)


def refused(words, phase=PHASE, angles=TURN, optics=OPTICS, **options):
    with pytest.raises(ht.HolotomoError, match=words):
        ht.measure(ht.reconstruct_tomogram(ht.PhaseMaps(phase, optics), angles, **options))


@pytest.mark.parametrize(
    ("words", "angles"),
    [
        ("44 angles for 45 frames", TURN[1:]),
        ("frame 3 is NaN", np.where(np.arange(45) == 3, np.nan, TURN)),
        ("must be numbers", ["a"] * 45),
        ("shape", np.stack([TURN, TURN])),
        ("degrees", np.degrees(TURN)),
        ("degrees", np.arange(45) * 2),
        ("cover too little", TURN / 4),
        ("cover too little", np.radians(TURN)),
        ("cover too little", np.zeros(45)),
    ],
)
def test_bad_angles(words, angles):
    refused(words, angles=angles)


@pytest.mark.parametrize(
    ("words", "phase"),
    [
        ("no cell", np.zeros_like(PHASE)),
        ("no cell", NOISE + 2),
        ("no cell", ndimage.gaussian_filter(NOISE, (20, 4, 4)) * 100),
        ("missing from frame 7", PHASE * (np.arange(45) != 7)[:, None, None]),
        ("still wrapped", np.angle(np.exp(2j * PHASE))),
        ("still wrapped", 3 * PHASE % (2 * np.pi)),
        ("edge of the field", projections(phantoms.sphere(5), shape=(34, 60))),
        ("edge of the field", projections(phantoms.sphere(5).moved((0, 0, 3.5)))),
        ("too small", PHASE[:, :4]),
    ],
)
def test_bad_maps(words, phase):
    refused(words, phase)


def test_bad_settings():
    refused("at least 6 views", PHASE[:3], TURN[:3])
    refused("wavelength", optics=ht.Optics(None, 0.25, 1.335))
    refused("no algorithm", algorithm="sart")
    refused("roll axis", axis="z")
    refused("rolls about the image's x axis", PHASE.swapaxes(1, 2), axis="y")


def test_a_volume_too_large_for_memory():
    maps = ht.PhaseMaps(np.zeros((6, 16, 100_000), np.float32), ht.Optics(532, 0.25, 1.335))
    with pytest.raises(MachineError, match="Crop the frames"):  # so a flow run tries it again
        ht.reconstruct_tomogram(maps, np.arange(6) * np.pi / 6)


@pytest.mark.parametrize("noise", [0, 0.001])
def test_an_empty_saved_volume(noise):
    ri = np.random.default_rng(0).normal(1.335, noise, (40, 40, 40))
    with pytest.raises(ht.HolotomoError, match="no cell"):
        ht.measure(Tomogram(ri, 0.25, TURN, OPTICS))
