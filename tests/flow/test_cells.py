import numpy as np
import pytest

import napari_holotomo as ht
from napari_holotomo.flow import cell as statuses
from napari_holotomo.flow.cell import analyse_cell
from napari_holotomo.flow.follow import FlowVideo
from napari_holotomo.holography.cells import measure_cells
from napari_holotomo.simulate import phantoms
from napari_holotomo.simulate.fields import projected_phase
from napari_holotomo.simulate.recorder import Recorder
from napari_holotomo.simulate.video import FlowingCell
from tests.benchmarks import flow_cases
from tests.flow.hl60 import flown
from tests.flow.scoring import follow
from tests.flow.video import OPTICS, Cell, Video
from tests.tomography.real import hl60


def analyse(cells, tomogram=True, spheres=False, **options):
    """The video, and the results in the order of the cells' lanes."""
    video = FlowVideo(np.asarray(Video(cells, **options)), OPTICS)
    across = 1 if options.get("turn", 0) % 2 else 2
    sense = -1 if options.get("turn") in (1, 2) else 1
    tracks = sorted(video.cells(), key=lambda track: sense * track.path[-1][across])
    return video, [
        analyse_cell(track, OPTICS, tomogram=tomogram, spheres=spheres) for track in tracks
    ]


@pytest.mark.parametrize(("turn", "direction_deg"), [(0, 90), (3, 180)])
def test_cells_are_found_once_each_and_measured(turn, direction_deg):
    cells = [
        Cell(90, depth=12),
        Cell(210, -100, 9, depth=-15, unevenness=0.3, contrast=0.03),
        Cell(325, -60, 7.5, radii=(4, 4, 4), droplets=()),
    ]
    video, results = analyse(
        cells, spheres=True, frames=78, dropped=(20, 33, 34), bad=(10,), turn=turn
    )
    assert video.has_flow
    assert abs(video.direction_deg) == pytest.approx(direction_deg, abs=3)
    assert video.bad_frames == [10]
    for cell, result in zip(cells, results, strict=True):
        assert result.status == "ok"
        assert result.values["dry_mass_pg"] == pytest.approx(cell.dry_mass_pg, rel=0.03)
        assert result.values["volume_fl"] == pytest.approx(cell.volume_fl, rel=0.05)
        assert result.values["focus_um"] == pytest.approx(-cell.depth, abs=1)
    assert "declared a sphere" in results[2].values["angles"]


def test_cells_without_a_tomogram_say_why():
    cells = [Cell(70, px_a_turn=3000), Cell(180, 300), Cell(280), Cell(332)]
    _, results = analyse(cells)
    assert [r.status for r in results] == ["barely rolls", statuses.LEAVES, *[statuses.TOUCHES] * 2]
    assert not any(r.tomogram or "volume_fl" in r.values for r in results)
    assert results[0].values["dry_mass_pg"] == pytest.approx(cells[0].dry_mass_pg, rel=0.02)
    assert not any("dry_mass_pg" in r.values for r in results[2:])


def test_a_neighbour_a_micrometre_away_costs_no_mass():
    cells = [Cell(90, -40, 20, contrast=0.008), Cell(154, -40, 20, contrast=0.04)]
    _, results = analyse(cells, tomogram=False, frames=24, shape=(330, 250))
    masses = [result.values["dry_mass_pg"] for result in results]
    assert masses == pytest.approx([cell.dry_mass_pg for cell in cells], rel=0.01)


def test_a_cell_that_overtakes_another_is_not_mixed_with_it():
    slow, fast = Cell(120, -20, 5), Cell(135, -200, 11, depth=8, contrast=0.03)
    _, results = analyse([slow, fast], frames=100)
    for cell, result in zip((slow, fast), results, strict=True):
        assert result.status == "ok"
        assert result.values["dry_mass_pg"] == pytest.approx(cell.dry_mass_pg, rel=0.03)


def test_the_2d_route_measures_cells_that_do_not_roll():
    cell = Cell(200, speed_px=30, px_a_turn=1e9, depth=-8)
    _, [result] = analyse([cell], tomogram=False, frames=24)
    assert result.status == "ok"
    assert result.values["dry_mass_pg"] == pytest.approx(cell.dry_mass_pg, rel=0.02)
    assert result.values["area_um2"] == pytest.approx(np.pi * 4.5 * 5, rel=0.08)
    assert result.maps.phase.max() > 2


def test_the_2d_route_tells_overlapping_cells_from_one_with_blebs():
    cell = flow_cases.cell
    cells = [
        cell(-16, -36, 4),
        cell(-12, -39, 4, radius=4, depth_um=3),
        FlowingCell(phantoms.distorted_cell(2, 4), 14, -36, 4, um_a_turn=45),
        cell(-14, -76, 4),
        cell(-11, -77, 4, depth_um=14),
        FlowingCell(phantoms.distorted_cell(3, 4), 14, -76, 4, um_a_turn=1e6),
    ]
    _, found = follow(flow_cases.video(cells, 30, (56, 72), 0.2), tomogram=False)
    assert len(found) == 4
    for each in found:
        if each.cell in (2, 5):
            mass = cells[each.cell].body.truth(1.335).dry_mass_pg
            assert each.result.status == "ok"
            assert each.result.values["dry_mass_pg"] == pytest.approx(mass, rel=0.03)
        else:
            assert each.result.status == statuses.SEVERAL
            assert "dry_mass_pg" not in each.result.values


def test_cells_one_behind_the_other_get_no_volume_and_no_mass():
    _, [pair] = follow(flow_cases.CASES["one behind the other"][2]())
    assert pair.result.status == statuses.SEVERAL
    assert not {"dry_mass_pg", "volume_fl"} & pair.result.values.keys()


def test_debris_alone_and_a_cell_that_rolls_on_the_spot_are_no_flow():
    still = Cell(200, 230, speed_px=1e-6, px_a_turn=4e-5)
    for cells in ([], [still]):
        video = FlowVideo(np.asarray(Video(cells, frames=40)), OPTICS)
        assert not video.has_flow
    assert not list(FlowVideo(np.asarray(Video([], frames=20)), OPTICS).cells())


@pytest.mark.parametrize("name", ["fringes meet", "slower", "specks"])
def test_hard_videos_of_diffracting_cells(name):
    measured, _, make = flow_cases.CASES[name]
    video, found = follow(make())
    assert video.has_flow
    assert sorted(f.cell for f in found) == list(range(measured))
    assert all(f.result.status == "ok" and f.is_right for f in found)


def test_a_long_cell_is_not_taken_for_two():
    optics = ht.Optics(532, 0.45, 1.335)
    phase = projected_phase(
        phantoms.spheroid(7, 3, seed=1), optics, (64, 64), np.linspace(0, 3, 12)
    )
    maps = ht.PhaseMaps(phase, optics)
    assert [len(measure_cells(maps, frame)) for frame in range(12)] == [1] * 12


def test_a_reference_is_the_scene_for_a_cell_that_never_uncovers_its_place():
    cell = flow_cases.cell(0, -4, 0.25, um_a_turn=7, depth_um=4)
    simulation = flow_cases.video([cell], 32, (26, 32))
    frames, optics = np.asarray(simulation), simulation.optics
    [track] = FlowVideo(frames, optics, simulation.reference.astype("u2") * 200).cells()
    mass = analyse_cell(track, optics).values["dry_mass_pg"]
    assert mass == pytest.approx(cell.body.truth(1.335).dry_mass_pg, rel=0.02)
    with pytest.raises(ht.HolotomoError, match="same camera area"):
        FlowVideo(frames, optics, simulation.reference[:-8])
    with pytest.raises(ht.HolotomoError, match="other fringes"):
        FlowVideo(frames, optics, simulation.reference[::-1])


def test_one_cell_in_a_long_empty_video_is_flow():
    simulation = flow_cases.video([flow_cases.cell(0, -1281, 3)], 1200, (20, 40), 0.25)
    assert FlowVideo(simulation, simulation.optics).has_flow


def test_the_real_hl60_cell_in_flow_and_on_the_spot(real_data):
    maps, angles = hl60(real_data)
    simulation = flown(maps, every=4)
    [track] = FlowVideo(np.asarray(simulation), simulation.optics).cells()
    expected = ht.measure(ht.reconstruct_tomogram(maps, angles)).dry_mass_pg
    found = analyse_cell(track, simulation.optics).values["dry_mass_pg"]
    assert found == pytest.approx(expected, rel=0.03)

    fields = np.pad((maps.amplitude * np.exp(1j * maps.phase))[::4] - 1, [(0,), (40,), (40,)]) + 1
    drifting = [np.roll(field, k - 17, axis=1) for k, field in enumerate(fields)]
    holograms, _ = Recorder(defocus_um=15).record(drifting, maps.optics)
    assert not FlowVideo(holograms, maps.optics).has_flow
