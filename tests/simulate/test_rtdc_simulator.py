import dclab
import numpy as np
import pytest
from skimage.measure import regionprops

import napari_holotomo as ht
from napari_holotomo.workflows.simulated_rtdc import write_simulated_rtdc


def test_dclab_accepts_it_and_the_features_describe_the_images(tmp_path):
    path = write_simulated_rtdc(tmp_path / "a.rtdc", 200)
    assert dclab.rtdc_dataset.check.check_dataset(path)[:2] == ([], [])
    with dclab.new_dataset(path) as data:
        shapes = [regionprops(data["mask"][i] * 1, data["image"][i])[0] for i in range(200)]
        areas = np.array([shape.area for shape in shapes])
        assert areas == pytest.approx(data["area_msd"][:], rel=0.08)
        assert [s.intensity_mean for s in shapes] == pytest.approx(data["bright_avg"][:], abs=8)
        assert [s.centroid[1] * 0.34 for s in shapes] == pytest.approx(data["pos_x"][:], abs=0.4)
        target, doublet = data["userdef1"][:] == 1, data["userdef2"][:] == 1
        assert np.array_equal(data["fl1_max"][:] > 250, target)
        assert data["area_ratio"][doublet].mean() > 1.04 > data["area_ratio"][~doublet].mean()


def test_a_long_file_repeats_its_pictures_also_after_a_move(tmp_path):
    path = write_simulated_rtdc(tmp_path / "a.rtdc", 1010, distinct=20)
    with ht.open_events(path.rename(tmp_path / "b.rtdc")) as events:
        assert len(events.images) == 1010
        assert events.images[9].std() > 5
        np.testing.assert_array_equal(events.crop(1009), events.crop(9))
        assert len(np.unique(events["area_um"])) > 1000


def test_the_seed_decides_everything(tmp_path):
    prints = []
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        path = write_simulated_rtdc(tmp_path / f"{name}.rtdc", 500, images=False, seed=seed)
        with ht.open_events(path) as events:
            prints.append(events.fingerprint)
    assert prints[0] == prints[1] != prints[2]
