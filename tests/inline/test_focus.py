import weakref

import numpy as np
import pytest
from scipy import ndimage

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.optics import Optics
from napari_holotomo.inline.background import normalised, video_background
from napari_holotomo.inline.sections import InlineVolume
from napari_holotomo.simulate.inline import Body, Camera, light_at_camera, record
from napari_holotomo.workflows.inline.sections import SectionSource
from tests.inline.real_cases import measured_light, refocused

NOISY = Camera(noise=0.02, blur_px=0.5, uneven=0.15, jpeg_quality=75)
LENSLESS, PLANKTON = Optics(532, 1.4, 1.335), Optics(633, 3.6, 1.33)


def volume_of(bodies, optics, shape, camera=NOISY, **options):
    return InlineVolume(record(light_at_camera(bodies, optics, shape), camera), optics, **options)


@pytest.mark.parametrize(
    ("pixel_um", "body"),
    [
        (0.2, Body("rod", 90, 100, 15, 2.5, phase_rad=0.8)),
        (0.5, Body("sphere", 90, 100, 120, 3, phase_rad=1.5)),
        (1.4, Body("blob", 90, 100, 500, 40, absorption=10)),
        (5.0, Body("disc", 90, 100, 30_000, 40, absorption=3)),
    ],
)
def test_absorbing_and_transparent_objects_are_focused_with_no_range(pixel_um, body):
    volume = volume_of([body], Optics(532, pixel_um, 1.335), (192, 192))
    assert volume.focus_um == pytest.approx(body.z_um, rel=0.05)


@pytest.mark.parametrize(
    ("pixel_um", "body"),
    [
        (1.0, Body("blob", 64, 64, 190, 9.5, phase_rad=3.8)),  # a strong lens
        (1.8, Body("sphere", 64, 64, 2800, 21, phase_rad=3.7)),
        (1.0, Body("disc", 64, 64, 400, 12, phase_rad=-1.5)),  # a bubble
        (2.0, Body("disc", 64, 64, 400, 50, absorption=5)),  # with few rings
    ],
)
def test_lenses_and_near_bodies_are_not_focused_too_near(pixel_um, body):
    volume = volume_of([body], Optics(532, pixel_um, 1.335), (128, 128))
    assert volume.focus_um == pytest.approx(body.z_um, rel=0.04)


def test_a_wide_flat_body_is_not_taken_for_far_rings():
    body = Body("disc", 96, 96, 1000, 130, phase_rad=0.9, absorption=0.3)
    volume = volume_of([body], Optics(532, 3.2, 1.335), (192, 192))
    assert volume.focus_um == pytest.approx(body.z_um, rel=0.04)


@pytest.mark.parametrize("seed", [52, 67])  # the camera at its focal spot, and well before it
def test_a_real_round_cell_is_one_object_and_no_lens(real_data, seed):
    frame, optics, z_um = refocused(measured_light(real_data)["HL60"], seed)
    depths_um = [each.z_um for each in InlineVolume(frame, optics).objects]
    assert depths_um == pytest.approx([z_um], rel=0.04)


def test_a_speck_on_the_sensor_is_no_organism():
    cell = Body("sphere", 110, 120, 1400, 5, 0.8, 0.05)
    y, x = np.indices((192, 192))
    speck = ndimage.gaussian_filter(1.0 * (np.hypot(y - 40, (x - 40) / 1.4) < 5), 1.5)
    light = light_at_camera([cell], LENSLESS, (192, 192)) * (1 - 0.85 * speck)
    found = InlineVolume(record(light, Camera()), LENSLESS).objects
    assert [each.z_um for each in found] == pytest.approx([cell.z_um], rel=0.04)


def test_each_organism_of_a_field_is_found_once_at_its_own_depth():
    bodies = [
        Body("blob", 70, 60, 500, 9, absorption=1.5),
        Body("rod", 80, 190, 900, 14, phase_rad=1.0),
        Body("sphere", 190, 120, 1400, 6, phase_rad=1.0, absorption=0.5),
    ]
    found = sorted(volume_of(bodies, LENSLESS, (256, 256)).objects, key=lambda each: each.z_um)
    assert len(found) == 3
    for organism, body in zip(found, bodies, strict=True):
        assert (organism.y_px, organism.x_px) == pytest.approx((body.y_px, body.x_px), abs=2)
        assert organism.z_um == pytest.approx(body.z_um, rel=0.05)


def test_the_twin_image_goes_and_the_phase_comes_back():
    body, errors = Body("disc", 64, 64, 500, 8, phase_rad=0.8), {}
    apart = np.hypot(*(np.indices((128, 128)) - 64))
    for suppress in (False, True):
        volume = volume_of([body], LENSLESS, (128, 128), Camera(0.002), suppress_twin=suppress)
        field = volume.field(body.z_um)
        errors[suppress] = np.abs(field[apart > 10] - 1).std()
    assert errors[True] < errors[False] / 4
    assert np.angle(field[apart < 4]).mean() == pytest.approx(0.8, rel=0.1)
    crop = volume.around(volume.objects[0])
    top, left = crop.origin_px
    whole = field[top : top + crop.shape[0], left : left + crop.shape[1]]
    assert np.abs(crop.field(body.z_um) - whole).max() < 0.05


@pytest.mark.parametrize("camera", [Camera(0), Camera(0.05), NOISY, Camera(0.01, mottle=0.04)])
@pytest.mark.parametrize("level", [0, 1])
def test_an_empty_frame_has_no_focus(camera, level):
    volume = InlineVolume(level * record(np.ones((150, 200)), camera), LENSLESS)
    with pytest.raises(HolotomoError, match="Nothing in it comes into focus"):
        _ = volume.focus_um
    assert np.isfinite(volume.field(100)).all()


def test_a_volume_is_freed_at_once_so_that_a_video_does_not_fill_the_memory():
    volume = InlineVolume(record(np.ones((64, 64)), Camera()), LENSLESS, objects=[])
    volume.field(100)
    alive = weakref.ref(volume)
    del volume
    assert alive() is None


def test_a_median_removes_dust_but_never_an_organism_that_stays():
    dust = light_at_camera([Body("disc", 30, 100, 400, 6, absorption=3)], LENSLESS, (128, 128))
    cell = light_at_camera([Body("disc", 64, 64, 300, 5, absorption=1)], LENSLESS, (128, 128))

    def video(lights):
        return np.array([record(light, Camera(), seed) for seed, light in enumerate(lights)])

    moving = video(dust * np.roll(cell, 14 * n, axis=1) for n in range(9))
    cleaned = normalised(moving[0], video_background(moving))
    assert np.abs(cleaned - cell).max() < 0.15 < np.abs(normalised(moving[0]) - cell).max()
    assert video_background(video([cell] * 9)) is None
    assert video_background(video([dust] * 9)) is None


@pytest.mark.parametrize(
    ("name", "optics", "frame", "range_um"),
    [
        ("E_coli.tif", Optics(532, 0.25, 1.333), 0, (10, 25)),  # we find 12 µm; its authors, 23
        ("M_protocystis.tif", Optics(532, 0.5, 1.333), 0, (65, 80)),
        ("Isotonic_RBC.tif", Optics(532, 0.5, 1.344), 0, (125, 150)),
        ("plankton_predator.npy", PLANKTON, 200, (2200, 3000)),
        ("plankton_prey.npy", PLANKTON, 200, (2200, 3000)),  # beside a far stronger neighbour
    ],
)
def test_real_organisms_are_centred_and_focused_within_a_plausible_range(
    real_data, name, optics, frame, range_um
):
    with SectionSource(real_data / "inline" / name, optics) as source:
        volume = source.volume(frame)
    assert range_um[0] < volume.focus_um < range_um[1]
    main = volume.objects[0]
    assert (main.y_px, main.x_px) == pytest.approx(np.divide(volume.shape, 2), abs=3)
