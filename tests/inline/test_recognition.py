from functools import cache

import numpy as np
import pytest
from scipy import ndimage

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.optics import Optics
from napari_holotomo.inline.recognition.calibration import Reference
from napari_holotomo.inline.recognition.matching import NONE, rank
from napari_holotomo.inline.recognition.series import followed
from napari_holotomo.inline.recognition.specimen import FOCUSED, SPACING, specimen_of
from napari_holotomo.inline.recognition.trials import curves
from napari_holotomo.inline.sections import Organism, Volume
from napari_holotomo.simulate.species import OPTICS, SPECIES, species_hologram, specimen_field
from tests.inline.copies import CELLS, copies, main_specimen, read_cell


def in_focus(field, optics=OPTICS, radius_um=3.0, at=None):
    y, x = at or np.array(field.shape) / 2
    organism = Organism(y, x, 0.0, radius_um)
    return specimen_of(Volume(field, field.shape, optics, [organism]), organism)


@cache
def exact(name, specimen=0, angle=0.0, offset=(0, 0)):
    return in_focus(specimen_field(SPECIES[name], specimen, angle, offset))


def spot(sigma_px, side=96):
    y, x = np.indices((side, side)) - side / 2
    return 1 + 0.5j * np.exp(-(y**2 + x**2) / (2 * sigma_px**2))


@pytest.mark.parametrize("guess_um", [0.8, 4, 9])
def test_the_outline_is_a_discs_whatever_the_first_guess(guess_um):
    disc = np.hypot(*(np.indices((128, 128)) - 64)) < 10
    assert in_focus(1 - 0.6 * disc, radius_um=guess_um).radius_um == pytest.approx(4, rel=0.06)


def test_a_filament_is_followed_beyond_the_first_crop():
    field = np.ones((300, 300), complex)
    field[146:154, 90:210] = 0.4
    outline = in_focus(field, radius_um=1.6).outline
    assert np.ptp(outline.box(), axis=0) == pytest.approx((8, 120), abs=3)


def test_touching_cells_are_taken_one_by_one_and_a_cut_one_is_named():
    cells = [Organism(64, x, 0.0, 4.0) for x in (3, 60, 79)]
    y, x = np.indices((128, 128))
    field = 1 - 0.6 * np.any([np.hypot(y - 64, x - cell.x_px) < 10 for cell in cells], axis=0)
    cut, touching, _ = (specimen_of(Volume(field, y.shape, OPTICS, cells), c) for c in cells)
    assert np.ptp(touching.outline.box(), axis=0) == pytest.approx((20, 20), abs=2.5)
    assert cut.is_cut and not touching.is_cut


def test_the_sections_are_a_gaussian_beams():
    specimen = in_focus(spot(6))
    brightest = specimen.pixels[np.argmax(specimen.pixels[:, 2 * FOCUSED + 1])].view(np.complex64)
    defocus = (np.arange(8) - FOCUSED) * SPACING * specimen.outline.radius_px**2
    assert brightest == pytest.approx(0.5j / (1 - 1j * defocus / (2 * np.pi * 36)), abs=0.01)


@pytest.mark.parametrize("name", SPECIES)
def test_a_species_matches_itself_in_any_pose_and_no_other(name):
    known = [Reference(each, (exact(each),)) for each in SPECIES]
    posed = rank([exact(name, 0, 0.7, (1.4, -2.3))], known)
    assert posed.answer == name
    assert posed.matches[0].distance < 0.5 * posed.matches[0].reference.limit
    assert rank([exact(name, 1)], known).answer == name
    assert rank([exact(name)], [r for r in known if r.name != name]).answer == NONE


def test_a_near_miss_of_a_single_specimen_is_pointed_out():
    known = [Reference("spot", (in_focus(spot(6)),))]
    near, far = (rank([in_focus(spot(sigma_px))], known) for sigma_px in (8.5, 14))
    assert near.answer == far.answer == NONE
    assert "has one specimen" in near.notes[0] and not far.notes


def test_the_cameras_pixel_size_does_not_matter():
    field = specimen_field(SPECIES["alga"], 0, 0)[200:312, 200:312]
    finer = in_focus(ndimage.zoom(field, 2.5), Optics(532, 0.16, 1.333))
    assert rank([finer], [Reference("alga", (exact("alga"),))]).matches[0].distance < 0.15


def test_other_optics_are_named_when_nothing_matches():
    red = in_focus(spot(6), Optics(633, 0.4, 1.333))
    assert "another wavelength" in rank([red], [Reference("alga", (exact("alga"),))]).notes[0]


def test_one_stray_specimen_does_not_open_a_reference_to_everything():
    mixed = Reference("mixed", (exact("rod"), exact("alga")))
    assert rank([exact("diatom")], [mixed]).answer == NONE


def test_a_hologram_is_recognised_at_another_distance():
    def at(name, distance_um, shot=0):
        return main_specimen(species_hologram(name, 0, shot, distance_um), OPTICS)

    known = [Reference(name, (at(name, 150),)) for name in ("alga", "coccus")]
    assert [rank([at(r.name, 300, 1)], known).answer for r in known] == ["alga", "coccus"]


def test_the_curves_are_seeded_and_fall_for_another_species():
    same, other = (curves([exact(name)], [exact("diatom")]) for name in ("diatom", "filament"))
    assert same == curves([exact("diatom")], [exact("diatom")])
    assert same.volume[0].sample_size == 20 and same.section[0].sample_size == 10
    assert same.volume[-1].match_share > 0.5 and other.volume[-1].match_share == 0
    assert all(t.match_share <= t.box_m_share for t in other.section + same.volume)


@pytest.mark.parametrize("sigma_px", [0.8, 1.5, 12])
def test_smooth_round_objects_with_singular_covariances_get_numbers(sigma_px):
    specimen = in_focus(spot(sigma_px), radius_um=0.5 * sigma_px)
    ranking = rank([specimen], [Reference("it", (specimen,)), Reference("rod", (exact("rod"),))])
    assert ranking.answer == "it"
    assert ("pixels wide" in "".join(ranking.notes)) == (sigma_px < 2)
    for match in ranking.matches:
        numbers = [match.distance, ranking.r, *vars(match.volume).values()]
        assert np.isfinite(numbers).all()


def test_what_cannot_be_recognised_gets_a_message():
    pixel = np.ones((64, 64), complex)
    with pytest.raises(HolotomoError, match="does not stand out"):
        in_focus(pixel)
    with pytest.raises(HolotomoError, match="does not stand out"):
        in_focus(pixel + np.random.default_rng(0).normal(0, 0.1, (64, 64, 2)) @ (1, 1j))
    pixel[32, 32] = 0
    with pytest.raises(HolotomoError, match="too small"):
        in_focus(pixel, radius_um=0.4)


def test_a_series_stays_with_the_organism_that_keeps_its_place():
    subject, neighbour = Organism(32, 32, 90, 3), Organism(50, 20, 90, 3)
    frames = [[subject]] * 3 + [[neighbour, subject], [neighbour]] + [[subject]] * 3 + [[neighbour]]
    mains = [organisms[0] for organisms in followed(dict(enumerate(frames)), 1).values()]
    assert mains == [subject] * 8 + [neighbour]
    swimming = {n: [Organism(32, 8 * n, 90, 3), subject] for n in range(9)}
    assert followed(swimming, 1) == swimming


def test_each_real_cell_and_its_copies_are_itself_and_no_other(real_data):
    holograms = {name: read_cell(real_data, name) for name in CELLS}
    known = [Reference(name, (main_specimen(holograms[name], CELLS[name]),)) for name in CELLS]
    for name, hologram in holograms.items():
        for frame in (hologram, copies(hologram)["all at once"]):
            ranking = rank([main_specimen(frame, CELLS[name])], known)
            assert [match.reference.name for match in ranking.matches if match.matches] == [name]
