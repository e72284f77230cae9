"""What users have stored opens whole. The examples are frozen: see make.py."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import napari_holotomo as ht
from napari_holotomo.events.audit import audit_of
from napari_holotomo.io.results.folder import recording_folders
from napari_holotomo.io.results.tomograms import tomogram_record
from napari_holotomo.io.user import user_name
from napari_holotomo.learning import run
from napari_holotomo.learning.can.files import load_model
from napari_holotomo.learning.classifier.files import load_classifier
from napari_holotomo.learning.detector.files import load_detector
from tests.flow.video import OPTICS, Cell
from tests.stored.make import RAMP, SAMPLES

HERE = Path(__file__).parent
DOUBLETS = [1, 0, 1, *[np.nan] * 5]


@pytest.fixture(autouse=True, params=[path.name for path in sorted(HERE.glob("*.zip"))])
def examples(request, tmp_path, monkeypatch):
    shutil.unpack_archive(HERE / request.param, tmp_path)
    monkeypatch.chdir(tmp_path)


def big(events):
    return (events["area_um"] > 30) & (events["area_um"] < 110) & (events["deform"] > 0.01)


def test_labels_with_their_history():
    with ht.open_events("blood.rtdc") as events:
        assert sorted(events.tasks) == ["doublet", "empty"]
        labels = events.labels("doublet")
        np.testing.assert_array_equal(labels.values, DOUBLETS)
        assert [labels[n] for n in (3, 4, 5)] == [ht.Label.NONE, ht.Label.UNSURE, ht.Label.NONE]
        assert (labels.origin(0).how, labels.origin(0).user) == ("key", "Zoë")
        order = audit_of(events, "doublet").order
        assert order.tolist() == json.loads(Path("audit.json").read_text())


def test_gates_scores_and_settings():
    with ht.open_events("blood.rtdc") as events:
        gates = {gate.name: gate for gate in events.gates}
        assert gates["big"].parent == gates["cells"].id and gates["big"].log == (True, False)
        assert np.array_equal(events.gates.mask(gates["big"].id), big(events))
        assert np.array_equal(events.gates.mask(gates["stiff"].id), events["deform"] <= 0.1)
        assert np.array_equal(events.gates.select(ht.read_poly("big.poly")), big(events))
        assert [gate.name for gate in ht.read_poly("big.poly")] == ["cells", "big"]

        assert np.array_equal(events["ml_score_dbl"], np.arange(8) / 8)
        assert events.title_of("ml_score_dbl") == "Doublet"
        assert events.added.trained("ml_score_dbl").tolist() == [True] * 2 + [False] * 6
        assert np.isfinite(events["emodulus"]).any()  # from the stored medium and temperature


@pytest.mark.parametrize("name", ["labels.csv", "labels.rtdc"])
def test_exported_labels(name):
    Path("blood.rtdc.holotomo.sqlite").unlink()
    with ht.open_events("blood.rtdc") as events:
        ht.import_labels(events, "doublet", name)
        np.testing.assert_array_equal(events.labels("doublet").values, DOUBLETS)


def test_exported_events():
    with ht.open_events("blood.rtdc") as events, ht.open_events("big.rtdc") as part:
        rows = np.flatnonzero(big(events))
        assert np.array_equal(part["area_um"], events["area_um"][rows])
        assert np.array_equal(part.images[1], events.images[rows[1]])


def test_a_hologram_s_optics_labels_and_phase():
    with ht.open_events("hologram.png") as events:
        # The label is on a piece of the channel's wall, which version 1 took for a cell.
        np.testing.assert_array_equal(events.labels("alive").values, [np.nan, 1])
        assert events.status == ["ok", "labelled, but no longer found as a cell"]
        assert events["dry_mass_pg"][0] == pytest.approx(Cell(0).dry_mass_pg, rel=0.05)
        assert events.images[1].shape == events.images[0].shape
    with ht.open_recording("phase.ome.tif") as recording:
        table = ht.measure_cells(ht.PhaseSource(recording).reconstruct()).table
    assert table["dry_mass_pg"].max() == pytest.approx(Cell(0).dry_mass_pg, rel=0.05)


def test_one_cell_s_results():
    with ht.open_events("one cell") as events:
        assert events.labels("alive").values.tolist() == [0]
        assert events["dry_mass_pg"] == pytest.approx([40.8])
        assert events.images[0].max() == pytest.approx(1.365)
        path = events.tomogram_path(0)
    tomogram = ht.read_tomogram(path)
    assert (tomogram.voxel_size_um, tomogram.optics) == (0.5, OPTICS)
    assert tomogram.angles.tolist() == list(range(6))
    assert (tomogram.ri - 1.335).sum() * 0.5**3 / 0.2 == pytest.approx(40.8, rel=1e-3)
    assert tomogram_record(path)["analysis"]["level"] == 1.35


def test_the_results_of_flow_videos():
    (folder,) = recording_folders("runs")
    with ht.open_events(folder) as events:
        assert events.status == ["ok", "ok"] and events.finished
        assert events["dry_mass_pg"] == pytest.approx([54.5515, 54.4620], abs=1e-4)
        lanes = [np.median(track[:, 2]) for track in events.tracks]
        assert lanes == pytest.approx([90, 300], abs=1)
        assert events.crop(1, "phase").max() > 2 and events.crop(1, "hologram").std() > 10
        assert events.labels("alive").values.tolist() == [0, 1]
        ht.import_labels(events, "again", "flow labels.csv")
        assert events.labels("again").values.tolist() == [0, 1]
    with ht.open_recording(folder / "crops/cell_0000_phase.ome.tif") as crop:
        assert crop.kind == "phase" and crop.frames[0].max() > 2
        assert crop.optics.pixel_size_um == pytest.approx(0.4537, abs=1e-4)


def test_models_give_what_they_gave():
    phase = run.predict(load_model("can.safetensors"), RAMP)
    assert phase == pytest.approx(np.load("can output.npy"), abs=1e-5)
    classifier = load_classifier("classifier.safetensors")
    assert classifier.record["task"] == "doublet" and classifier.preprocessing.pixel_size_um == 0.68
    scores = run.score(classifier, RAMP[:, :18, :18])
    assert scores == pytest.approx(np.load("classifier output.npy"), abs=1e-5)
    detector = load_detector("detector.safetensors")
    assert (detector.backbone, detector.pixel_size_um) == ("small", 0.4)


def test_a_reference_knows_its_organism():
    (reference,) = ht.Library("references").references()
    (specimen,) = ht.read_specimens(SAMPLES / "alga.png", reference.specimens[0].optics)
    assert reference.name == "Green alga" and reference.distance(specimen) < reference.limit


def test_microscopes_and_the_user_s_name(monkeypatch):
    monkeypatch.setenv("HOLOTOMO_CONFIG_DIR", "settings")
    assert ht.saved_microscopes() == {"Bench 2": OPTICS} and user_name() == "Zoë"
