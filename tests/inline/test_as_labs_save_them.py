"""Borders, scale bars, steep light, glass, and what lies still or beside the frames."""

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageDraw
from scipy import ndimage

import napari_holotomo as ht
from napari_holotomo.events.sources import recordings
from napari_holotomo.inline.background import normalised
from napari_holotomo.inline.glass_fringes import without_fringes
from napari_holotomo.inline.invalid import invalid_pixels
from napari_holotomo.io.recordings.empty_field import empty_fields
from napari_holotomo.simulate.inline import Body, Camera, light_at_camera, record
from napari_holotomo.workflows.inline.sections import SectionSource
from napari_holotomo.workflows.kinds.frames import kind_of

OPTICS, SHAPE = ht.Optics(532, 1.4, 1.335), (192, 288)
Y, X = np.indices(SHAPE)
AWAY = np.hypot(Y - 96, X - 140)


def disc(y, x, z_um, radius_um=6):
    return light_at_camera([Body("disc", y, x, z_um, radius_um, absorption=2)], OPTICS, SHAPE)


@pytest.fixture(scope="module")
def light():
    return ndimage.gaussian_filter(disc(90, 130, 500), 0.6)


def with_bar(frame, grey):
    image = Image.fromarray(frame)
    ImageDraw.Draw(image).rectangle((200, 172, 270, 177), fill=grey)
    ImageDraw.Draw(image).text((205, 150), "100 um", fill=grey, font_size=17)
    return np.asarray(image)


def with_bad_pixels(frame):
    frame = frame / np.float32(110)
    frame[[5, 40, 170], [7, 200, 30]] = np.nan, np.inf, 400
    return frame


SAVED = {
    "black border": lambda f: np.where((abs(Y - 96) > 80) | (abs(X - 144) > 110), 0, f),
    "white border": lambda f: np.where((Y < 12) | (X < 30), 255, f),
    "round stop": lambda f: 2 + f * ndimage.gaussian_filter(1.0 * (AWAY < 115), 2),
    "vignetting": lambda f: f * np.exp(-((AWAY / 90) ** 2)),
    "white bar": lambda f: with_bar(f, 255),
    "black bar": lambda f: with_bar(f, 0),
    "glass": lambda f: f * (1 + 0.2 * np.cos(0.31 * Y + 0.43 * X)),
    "bad pixels": with_bad_pixels,
    "ratio less one": lambda f: f / 110 - 1,
}


@pytest.mark.parametrize("how", SAVED)
def test_nothing_is_left_but_the_rings(light, how, tmp_path):
    frame = SAVED[how](record(light, Camera(noise=0.005)))
    assert np.abs(normalised(frame) - light).max() < 0.06
    np.save(tmp_path / "frame.npy", frame)
    with ht.open_recording(tmp_path / "frame.npy") as recording:
        assert kind_of(recording) == "in-line"


def test_a_filament_is_neither_a_bar_nor_a_border_nor_a_cover_glass():
    for seed, z_um in enumerate((60, 500, 1500, 3000)):
        body = Body("fibre", 64, 64, z_um, 7, absorption=4, seed=seed)
        light = light_at_camera([body], OPTICS, (128, 128))
        assert without_fringes(light) is light and not invalid_pixels(light).any()


def test_an_organism_that_lies_still_among_swimmers_is_kept_and_dust_is_not(light, tmp_path):
    still = disc(40, 60, 430, 8) * disc(70, 110, 200, 5)
    video = [
        record(np.roll(light, (50, 30 * n - 80), (0, 1)) * still, Camera(), n) for n in range(6)
    ]
    np.save(tmp_path / "video.npy", video)
    with SectionSource(tmp_path / "video.npy", OPTICS) as source:
        found = source.volume(1).objects
        assert [each.still for each in found] == [False, True]
        assert [each.z_um for each in found] == pytest.approx([500, 430], rel=0.04)
        assert source.background == "median" and "One still object" in source.dust_note


@pytest.fixture
def folder(light, tmp_path):
    dust = disc(50, 220, 300)
    (tmp_path / "run").mkdir()
    for name, each in (("Background", dust), ("frame_1", light * dust)):
        tifffile.imwrite(tmp_path / f"run/{name}.tif", record(each, Camera(), len(name)))
    return tmp_path / "run"


def test_the_empty_field_in_a_folder_is_its_reference(folder):
    with SectionSource(folder, OPTICS) as source:
        assert len(source) == 1 and len(source.recording.files) == 2
        assert source.recording.notes == ["The empty field: Background.tif."]
        assert [each.z_um for each in source.volume().objects] == pytest.approx([500], rel=0.03)


def test_labels_from_when_the_empty_field_was_a_frame_stay_on_their_cells(folder, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(
            recordings, "open_recording", lambda p: ht.open_recording(p, every_image=True)
        )
        with ht.open_events(folder, OPTICS) as events:
            events.labels("prey").set([int(np.argmin(events["x_um"]))], True)
    with ht.open_events(folder) as events:
        assert events.labels("prey").values[np.argmin(events["x_um"])] == 1


@pytest.mark.parametrize(
    ("names", "empty"),
    [
        ("cell_1 cell_2 cell_bg", "cell_bg"),
        ("0001 0002 ref1 ref2", "ref1 ref2"),
        ("ref_1 ref_2", ""),
        ("bg_1 empty_1", ""),
        ("holo bg_removed refocused", ""),
    ],
)
def test_only_a_plain_name_makes_an_image_the_empty_field(tmp_path, names, empty):
    found = empty_fields([tmp_path / f"{name}.png" for name in names.split()])
    assert [path.stem for path in found] == empty.split()
