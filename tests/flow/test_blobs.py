import numpy as np
import pytest
from scipy import ndimage

from napari_holotomo.flow.blobs import EIGHT, describe_blobs
from napari_holotomo.flow.kernels import number_regions
from napari_holotomo.flow.probe import Probe, aligned
from napari_holotomo.holography.carrier import Sideband


@pytest.mark.parametrize("level", [-1, 0.4, 0.7, 1])
def test_regions_are_numbered_and_described_as_scipy_does(level):
    probe = Probe((320, 400), Sideband(0.2, 0.25, 0.1), 0.2)
    values = np.random.default_rng(0).random(probe.shape, np.float32)
    expected, count = ndimage.label(values > level, EIGHT)
    labels = np.zeros(probe.shape, np.int32)
    assert number_regions(values, float(level), labels) == count
    np.testing.assert_array_equal(labels, expected)
    for blob in (blobs := describe_blobs(labels, probe)):
        points = np.argwhere(expected == blob.label)
        assert blob.area == len(points)
        assert blob.width_px == (np.ptp(points, axis=0).max() + 1) * probe.step
        assert blob.at_edge == ((points == 0) | (points + 1 == probe.shape)).any()
        np.testing.assert_allclose(blob.centre, probe.to_px(points.mean(axis=0)))
    assert len(blobs) == count


def test_aligning_removes_gain_offset_and_tilt_but_keeps_a_cell():
    rng = np.random.default_rng(0)
    y, x = np.indices((110, 150))
    scene = np.exp(2j * np.pi * rng.random(y.shape)).astype(np.complex64)
    with_cell = scene * np.exp(2j * (np.hypot(y - 40, x - 60) < 15))
    drifted = (1.7 * with_cell * np.exp(1j * (2.5 + 0.11 * y - 0.07 * x))).astype(np.complex64)
    np.testing.assert_allclose(aligned(drifted, scene), with_cell, atol=1e-4)
    assert aligned(np.zeros_like(scene), scene) is None
    assert aligned(scene, np.zeros_like(scene)) is None
    assert aligned(scene[::-1], scene) is None
