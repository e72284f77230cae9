import errno
import json

import numpy as np
import pytest
import tifffile

from napari_holotomo import HolotomoError, Optics, open_recording, read_tomogram
from napari_holotomo.io import microscopes
from napari_holotomo.io.output import atomic_outputs, check_outputs
from napari_holotomo.io.results.tomograms import is_tomogram, write_tomogram
from napari_holotomo.io.tables.writer import csv_rows
from napari_holotomo.tomography.tomogram import Tomogram


def test_a_full_disk_leaves_the_old_result_and_nothing_else(tmp_path):
    old, new = tmp_path / "old.csv", tmp_path / "new/deep/a.csv"
    old.write_text("old")
    with (
        pytest.raises(HolotomoError, match=r"old.csv.*No space"),
        atomic_outputs([old, new], overwrite=True) as drafts,
    ):
        for draft in drafts:
            draft.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert list(tmp_path.iterdir()) == [old] and old.read_text() == "old"


def test_a_file_that_appears_during_the_work_is_kept(tmp_path):
    path = tmp_path / "a.csv"
    with pytest.raises(HolotomoError, match="exists"), atomic_outputs([path]) as (draft,):
        draft.write_text("ours")
        path.write_text("theirs")
    assert path.read_text() == "theirs"


def test_outputs_that_are_refused_even_with_overwrite(tmp_path):
    data = tmp_path / "data.tif"
    data.touch()
    (tmp_path / "alias.tif").hardlink_to(data)
    for paths, message in [
        ([tmp_path / "alias.tif"], "is an input"),
        ([tmp_path], "is a folder"),
        ([data / "a.csv"], "is a file, not a folder"),
        ([tmp_path / "a", tmp_path / "a"], "Two results"),
    ]:
        with pytest.raises(HolotomoError, match=message):
            check_outputs(paths, overwrite=True, inputs=[data])


def test_csv_text_stays_text(tmp_path):
    with csv_rows(tmp_path / "a.csv", ["name", "value", "absent"]) as add:
        add({"name": "=1+1", "value": np.float32(-0.1)})
        add({"name": "a,b", "value": np.nan})
    assert (tmp_path / "a.csv").read_text() == 'name,value,absent\n\'=1+1,-0.1,\n"a,b",,\n'


@pytest.fixture
def saved(tmp_path):
    ri = np.random.default_rng(0).uniform(1.33, 1.4, (10, 12, 10))
    settings = {"note": "<b>ä</b> &amp; µ"}
    tomogram = Tomogram(ri, 0.139, np.array([0, 1.5]), Optics(647, 0.139, 1.335), settings)
    write_tomogram(tmp_path / "cell.ome.tif", tomogram, {"recording": "Zelle ä & <1>.h5"})
    return tmp_path / "cell.ome.tif", tomogram


def test_a_tomogram_comes_back(saved):
    path, tomogram = saved
    found = read_tomogram(path)
    np.testing.assert_array_equal(found.ri, tomogram.ri)
    np.testing.assert_array_equal(found.angles, tomogram.angles)
    assert (found.optics, found.settings) == (tomogram.optics, tomogram.settings)
    assert is_tomogram(path) and not is_tomogram(path.parent)
    with pytest.raises(HolotomoError, match="finished tomogram"):
        open_recording(path)


def test_the_scale_is_there_for_bio_formats_and_for_imagej(saved):
    with tifffile.TiffFile(saved[0]) as tif:
        pixels = tifffile.xml2dict(tif.ome_metadata)["OME"]["Image"]["Pixels"]
        assert [pixels[f"PhysicalSize{axis}"] for axis in "XYZ"] == [0.139] * 3
        assert (tif.series[0].axes, pixels["PhysicalSizeZUnit"]) == ("ZYX", "µm")
        assert tif.pages.first.resolution == pytest.approx([1 / 0.139] * 2)
        imagej = tif.imagej_metadata
        assert (imagej["unit"], imagej["spacing"], imagej["slices"]) == ("micron", 0.139, 10)


def test_other_files_are_no_tomograms(stack, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", stack)
    with pytest.raises(HolotomoError, match="not a tomogram"):
        read_tomogram(tmp_path / "a.tif")


def test_microscopes_are_saved_replaced_and_deleted():
    assert microscopes.saved_microscopes() == {}
    microscopes.save_microscope("40× Öl", Optics(532, 0.1))
    microscopes.save_microscope("old", Optics(633))
    microscopes.save_microscope("40× Öl ", Optics(532, 0.2, 1.335))
    microscopes.delete_microscope("old")
    assert microscopes.saved_microscopes() == {"40× Öl": Optics(532, 0.2, 1.335)}
    with pytest.raises(HolotomoError, match="Choose one of: 40× Öl"):
        microscopes.load_microscope("old")


def test_an_unreadable_list_of_microscopes_is_never_overwritten():
    microscopes.save_microscope("a", Optics(532))
    path = microscopes.microscopes_file()
    newer = json.dumps(json.loads(path.read_text()) | {"format_version": 2})
    for text, message in [(newer, "newer"), (newer[:-9], "damaged")]:
        path.write_text(text)
        with pytest.raises(HolotomoError, match=message):
            microscopes.save_microscope("b", Optics(633))
        assert path.read_text() == text
