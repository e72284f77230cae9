"""A folder's frames come in the order that their names mean."""

import numpy as np
import pytest
import tifffile

from napari_holotomo import open_recording


def opened(folder, names):
    for number, name in enumerate(names):
        tifffile.imwrite(folder / f"{name}.tif", np.full((8, 8), number + 1, np.uint8))
    with open_recording(folder) as recording:
        return [names[frame[0, 0] - 1] for frame in recording.frames], recording.notes


@pytest.mark.parametrize(
    "names",
    [
        "angle_-20|angle_-10.5|angle_-10.25|angle_-0.5|angle_0|angle_0.25|angle_+3|angle_10.5",
        "angle-10|angle-5|angle0|angle5|angle10",
        "z-2|z-1|z0|z1|z2",
        "z-2|z-1|z0",
        "view--10|view--5|view-0|view-5",
        "-30deg|-20deg|-10deg",
        "t0|t0.125|t0.25|t0.5|t1|t1.5|t10",
        "t0,25|t0,5|t1",
        "t0.05|t0.10|t0.15|t1.00",
        "frame-1|frame-2|frame-10",
        "frame - 1|frame - 2|frame - 10",
        "run1.1|run1.2|run1.3|run1.4|run1.5|run1.6|run1.7|run1.8|run1.9|run1.10|run2.1",
        "2024-05-17_9.59.59|2024-05-17_10.00.01|2024-05-18_8.00.00|2024-11-02_8.00.00",
        "31.12.2024 b|01.01.2025 a|02.01.2025 a|01.02.2025 a",
        "12-31-2024|01-01-2025",
        "img|img (2)|img (3)|img (10)",
        "img|img - Copy|img - Copy (2)",
        "a_t-1.5_z2.ome|a_t-1.5_z10.ome|a_t0_z1.ome",
    ],
)
def test_clear_names_give_their_order_and_no_note(tmp_path, names):
    assert opened(tmp_path, names.split("|")) == (names.split("|"), [])


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ("t0.10|t0.25|t0.5", "read as decimals"),
        ("f_-1|f_-2|f_-3", "minus sign"),
        ("f-1|f-2|f3", "minus sign"),
        ("02-01-2025|01-02-2025", "day before the month"),
        ("f01|f1|f2", "f01.tif and f1.tif"),
        ("f1|f1 - Copy|f2", "f1 - Copy.tif was put after f1.tif"),
        ("f1|f1 (2)|f2|f2 (2)", "f1 (2).tif was put after f1.tif"),
    ],
)
def test_ambiguous_names_get_a_note_with_the_cause(tmp_path, names, cause):
    order, (note,) = opened(tmp_path, names.split("|"))
    assert order == names.split("|")
    assert "order of the frames is not certain" in note and cause in note
