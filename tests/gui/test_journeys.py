import csv
from functools import partial
from types import SimpleNamespace

import av
import dclab
import numpy as np
import pytest

import napari_holotomo as ht
from napari_holotomo.classify import training
from napari_holotomo.gui.tomogram import export_menu
from napari_holotomo.io.results.tomograms import read_tomogram
from napari_holotomo.learning import run
from napari_holotomo.simulate.samples import cell_field
from tests.flow.video import OPTICS, Cell, Video
from tests.gui import journey_files, journeys


@pytest.fixture
def user(window):
    """The session is there already, so that networks can be kept in this process."""
    assert window.workspace and not window.tabs
    run.apart = False
    return window


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def test_a_hologram_is_corrected_gated_and_exported_by_both_methods(user, tmp_path):
    journeys.phase(user, *journey_files.phase(tmp_path))
    assert len(user.clicks) == 16
    shown = {row[0]: float(row[-1]) for row in user.holograms.cells.table.rows}
    lightest, *truths = sorted(truth.dry_mass_pg for truth in cell_field().truths)
    assert len(shown) == 6 and sum(sorted(shown.values())[:2]) == pytest.approx(lightest, rel=0.1)
    can, classical = (
        {row["cell"]: float(row["dry_mass_pg"]) for row in rows_of(tmp_path / f"{method}.csv")}
        for method in ("can", "classical")
    )
    for masses in (can, classical):
        np.testing.assert_allclose(sorted(masses.values()), truths, rtol=0.1)
    assert can != classical and can.keys() == classical.keys()
    assert classical == pytest.approx({cell: shown[cell] for cell in classical}, abs=0.05)
    assert user.dock("CAN").compare.verdict.said == "The CAN passes the check."


def test_a_followed_video_is_gated_compared_and_drawn(user, tmp_path, monkeypatch):
    monkeypatch.setattr(
        export_menu, "save_tomogram_movie", partial(ht.save_tomogram_movie, frames=2)
    )
    heavy = {"contrast": 0.026, "nucleus": 2.2, **journey_files.ROUND}
    cells = [Cell(70, -40, 14, **heavy), Cell(220, -60, 14, 260, radii=(3.6, 4.2, 6))]
    cells.append(Cell(70, -300, 14, **heavy))
    sample = SimpleNamespace(holograms=Video(cells, 54, (330, 300)), optics=OPTICS)
    workspace, control, treated = user.workspace, cells[0], journey_files.TREATED[0]
    events, labelling = workspace.events, workspace.labelling

    def paused():
        """The canvas has the newest whole frame, and cells are labelled before the rest come."""
        user.until(lambda: len(events.current) == 2)
        np.testing.assert_array_equal(user.layers["Recording"].data[0, 0], sample.holograms[34])
        user.turns_to("Label")
        labelling.add_task("odd")
        user.labels([True], 1)
        labelling.set_grid(True)
        labelling.mark(1)
        user.turns_to("Flow")

    def analysed():
        assert labelling.marks == {1: 1} and len(workspace.queue.rows) == 3
        assert events.current.finished and user.layers["Recording"].data.shape[0] == 54
        np.testing.assert_array_equal(events.current.labels("odd").values, [1, np.nan, np.nan])
        masses = [cell.dry_mass_pg for cell in cells]
        np.testing.assert_allclose(events.current["dry_mass_pg"], masses, rtol=0.03)

    def gated():
        assert user.visible == {"Outside", "Cut"} and user.viewer.dims.ndisplay == 3
        saved = read_tomogram(tmp_path / "control_cells/cell_0002.ome.tif")
        np.testing.assert_array_equal(user.layers["Cell in 3D"].data, saved.ri)

    def effect_is(truth, share):
        (comparison,) = user.dock("Compare").state.answer.comparisons
        assert comparison.effect == pytest.approx(truth, rel=share)

    more_pg = treated.dry_mass_pg - np.mean([cell.dry_mass_pg for cell in cells])
    more_fl = 4 / 3 * np.pi * (treated.nucleus**3 - control.nucleus**3)
    checks = {"paused": paused, "analysed": analysed, "gated": gated}
    checks["masses compared"] = partial(effect_is, more_pg, 0.05)

    def nuclei_compared():
        effect_is(more_fl, 0.15)
        assert "are left out: 1 of 3 in “control”" in user.dock("Compare").notes.said

    checks["nuclei compared"] = nuclei_compared
    user.looks = lambda step: checks.pop(step, lambda: None)()
    journeys.flow(user, *journey_files.flow(tmp_path, sample))

    assert not checks and len(user.clicks) == 25 + 2  # the two are for labelling
    assert [float(row["cell"]) for row in rows_of(tmp_path / "heavy.csv")] == [0, 2]
    assert [row["in_gate"] for row in rows_of(tmp_path / "figure.csv")] == ["1", "0", "1"]
    assert "Sphericity" in (tmp_path / "figure.svg").read_text(encoding="utf-8")
    assert workspace.shown_name == "treated_cells, cell_0000.ome.tif"
    assert "Refractive index" in (tmp_path / "cell.svg").read_text(encoding="utf-8")
    with av.open(tmp_path / "cell.mp4") as movie:
        assert len(list(movie.decode())) == 2


def test_labels_outlast_quitting_and_reach_dcscope(user, tmp_path):
    path, answers, count, _ = inputs = journey_files.labelling(tmp_path, 40)
    journeys.labelling(user, *inputs)
    assert len(user.clicks) == 6 and user.workspace.events.event == count
    assert user.workspace.imaging is None  # a measurement never waits for those libraries
    with dclab.new_dataset(path) as source:
        areas = source["area_um"][:count]
    for word, answer in (("yes", True), ("no", False)):
        with dclab.new_dataset(tmp_path / f"classes/day_1_doublet_{word}.rtdc") as exported:
            chosen = np.array(answers[:count]) == answer
            np.testing.assert_array_equal(exported["area_um"], areas[chosen])


def test_labelled_doublets_train_a_model_that_keeps_the_singlets(user, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "train_classifier", partial(training.train_classifier, steps=150))
    labelled, other, _ = journey_files.classify(tmp_path, 150)
    journeys.classify(user, labelled, other, tmp_path)
    sort = user.workspace.threshold.sort
    assert len(user.clicks) == 7 and sort.yield_ >= 0.4
    with ht.open_events(other) as events, dclab.new_dataset(tmp_path / "singlets.rtdc") as selected:
        scores = ht.predict(events, tmp_path / "doublet_classifier.safetensors")
        np.testing.assert_array_equal(
            selected["area_um"], events["area_um"][scores < sort.threshold]
        )
        assert f"selects {len(selected)} of" in user.workspace.threshold.selection_text
        singlets = np.count_nonzero(selected["userdef2"][:] == 0)
        assert singlets > 0.95 * len(selected)
        assert singlets > 0.9 * np.count_nonzero(events["userdef2"] == 0)


def test_an_in_line_hologram_is_focused_and_recognised(user, tmp_path):
    journeys.inline(user, *journey_files.inline(tmp_path))
    assert len(user.clicks) == 8 and user.tabs == ["Holograms", "Recognise"]
    assert user.dock("Recognise").answer.said == "diatom"
    assert user.viewer.dims.point[-3] == pytest.approx(journey_files.UNKNOWN_UM, rel=0.05)
