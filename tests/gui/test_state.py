"""The workspace, without Qt."""

import queue
import subprocess
import sys
import threading
from importlib.resources import files

import numpy as np
import pytest
from npe2 import PluginManifest
from npe2.manifest.utils import import_python_name

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.gui.can.training_state import TrainingState
from napari_holotomo.gui.recognise.state import RecognitionState
from napari_holotomo.gui.shell.dock_table import TAB_ORDER, module_of
from napari_holotomo.gui.shell.opening import open_paths
from napari_holotomo.gui.shell.workspace import Workspace
from napari_holotomo.io.recordings.recording import SUFFIXES
from napari_holotomo.tomography.readout.corrections import Corrections
from napari_holotomo.workflows.kinds.files import COMPANION_SUFFIXES, MEASUREMENT_SUFFIXES
from napari_holotomo.workflows.phase import PhaseSource


class Loop:
    """Stands in for Qt's event loop."""

    def __init__(self):
        self._posted = queue.SimpleQueue()
        self.workspace = Workspace(self._posted.put)

    def step(self):
        self._posted.get(timeout=60)()

    def wait(self):
        while self.workspace.jobs.busy:
            self.step()


@pytest.fixture
def loop():
    loop = Loop()
    yield loop
    loop.workspace.close()


def test_the_workspace_imports_no_qt():
    code = "import sys, napari_holotomo.gui.shell.workspace; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"qtpy", "napari"} & set(modules)


def test_napari_offers_us_every_file_that_we_read():
    manifest = PluginManifest.from_file(files("napari_holotomo") / "napari.yaml")
    (reader,) = manifest.contributions.readers
    suffixes = (*SUFFIXES, *MEASUREMENT_SUFFIXES, *COMPANION_SUFFIXES, ".holotomo", ".tcf", ".TCF")
    suffixes += (".fcs",)  # a CSV file may be meant for napari's own reader of points
    assert set(reader.filename_patterns) == {f"*{suffix}" for suffix in suffixes}


def test_the_table_of_docks_agrees_with_the_manifest():
    contributions = PluginManifest.from_file(files("napari_holotomo") / "napari.yaml").contributions
    code = {
        command.id: import_python_name(command.python_name).__module__
        for command in contributions.commands
    }
    modules = {widget.display_name: code[widget.command] for widget in contributions.widgets}
    assert modules == {title: module_of(title) for title in (*TAB_ORDER, "Gallery", "Samples")}


@pytest.mark.parametrize(
    ("job_name", "words"),
    [
        ("flow.saving", "A save"),
        ("classify.saving", "A save"),
        ("recognition.saving", "A save"),
        ("holograms.saving", "A save"),
        ("sections.saving", "A save"),
        ("tomogram.saving", "A save"),
        ("gates.saving", "A save"),
        ("threshold.saving", "A save"),
        ("flow.running", "being analysed"),
        ("recognition.storing", "library"),
        ("classify.scoring", "being scored"),
        ("classify.doublet_scoring", "doublet scores"),
        ("classify.training", "classifier"),
        ("training.running", "CAN"),
        ("detector.training", "Mask R-CNN"),
        ("labelling.import_export", "imported or exported"),
    ],
)
def test_closing_warns_of_work_that_is_under_way(loop, job_name, words):
    workspace, finish = loop.workspace, threading.Event()
    owner, name = job_name.split(".")
    kind = {"recognition": RecognitionState, "training": TrainingState}.get(owner)
    state = workspace.state_of(kind) if kind else getattr(workspace, owner)
    getattr(state, name).start("Working", lambda _: finish.wait(60), lambda _: None)
    warning = workspace.unsaved_work()
    finish.set()
    loop.wait()
    assert words in warning
    assert workspace.unsaved_work() == ""


def test_closing_names_every_kind_of_loss_once(loop):
    workspace, finish = loop.workspace, threading.Event()
    for job in (workspace.gates.saving, workspace.flow.saving, workspace.classify.training):
        job.start("Working", lambda _: finish.wait(60), lambda _: None)
    warning = workspace.unsaved_work()
    finish.set()
    assert warning == "A save is still under way. A classifier is still being trained."


def test_a_failed_save_is_not_called_saved(loop, tmp_path):
    def refuse(progress):
        raise HolotomoError("The disk is full.")

    job, path = loop.workspace.jobs.new_save(), tmp_path / "cells.csv"
    job.save(path, lambda _: None)
    assert job.obstacle and not job.message
    loop.wait()
    assert (job.message, job.obstacle) == (f"Saved {path}", "")
    job.save(path, refuse)
    loop.wait()
    assert (job.message, job.error) == ("", "The disk is full.")


def test_a_late_result_is_dropped(loop):
    job, results = loop.workspace.jobs.new(), []
    started, go = threading.Event(), threading.Event()
    job.start("Slow", lambda _: started.set() or go.wait(60), results.append)
    assert started.wait(60)
    job.start("Quick", lambda _: "new", results.append)
    loop.wait()
    go.set()
    loop.step()
    assert results == ["new"]


@pytest.mark.parametrize(
    ("error", "words"),
    [(HolotomoError("No."), "No."), (MemoryError(), "memory"), (KeyError("k"), "KeyError")],
)
def test_a_failure_becomes_a_message(loop, error, words):
    def work(progress):
        raise error

    job = loop.workspace.jobs.new()
    job.start("Failing", work, pytest.fail)
    loop.wait()
    assert words in job.error


def test_the_frame_before_never_stands_in_for_a_bad_one(loop, series, monkeypatch):
    reconstruct = PhaseSource.reconstruct

    def damaged(source, indices):
        if indices == [3]:
            raise HolotomoError("Frame 3 is damaged.")
        return reconstruct(source, indices)

    monkeypatch.setattr(PhaseSource, "reconstruct", damaged)
    state = loop.workspace.holograms
    open_paths(loop.workspace, [series])
    loop.wait()
    state.set_frame(3)
    loop.wait()
    assert (state.phase, state.cells, state.computing.error) == (None, None, "Frame 3 is damaged.")
    for frame in (2, 3, 4):
        state.set_frame(frame)
    loop.wait()
    assert (state.phase.frame, len(state.cells), state.computing.error) == (4, 1, "")


def test_every_change_to_the_phase_takes_the_tomogram_away(loop, series):
    holograms, tomogram = loop.workspace.holograms, loop.workspace.tomogram
    open_paths(loop.workspace, [series])
    for change in (
        lambda: holograms.set_focus(0.0),
        lambda: holograms.set_sideband(None),
        lambda: holograms.set_reference(None),
        lambda: tomogram.set_method("fbp", "y"),
        lambda: tomogram.set_angles(None),
    ):
        loop.wait()
        tomogram.reconstruct()
        while tomogram.volume is None:
            loop.step()
        change()
        loop.wait()
        assert tomogram.volume is tomogram.measured is None


def test_alpha_scales_both_dry_masses_and_a_recording_opens_beside_its_result(
    loop, series, tmp_path
):
    holograms, tomogram = loop.workspace.holograms, loop.workspace.tomogram

    def masses():
        loop.wait()
        return np.array(
            [holograms.cells.table["dry_mass_pg"][0], tomogram.measured.readouts.dry_mass_pg]
        )

    open_paths(loop.workspace, [series])
    loop.wait()
    tomogram.reconstruct()
    before = masses()
    holograms.set_alpha(0.1)
    np.testing.assert_allclose(masses(), 2 * before)
    tomogram.save(tmp_path)
    loop.wait()
    holograms.set_alpha(0.3)
    open_paths(loop.workspace, [series, tmp_path / "cell_0000.ome.tif"])
    np.testing.assert_allclose(masses(), 2 * before, rtol=1e-5)
    assert loop.workspace.on_canvas == "Tomogram"

    open_paths(loop.workspace, [tmp_path / "cell_0000.ome.tif"])
    loop.wait()
    tomogram.set_method("fbp", "y")  # which a tomogram from a file does not rest on
    assert tomogram.measured is not None


def test_strokes_outlast_a_new_outline_a_new_grid_and_saving():
    outline = np.zeros((4, 4, 4), bool)
    outline[1:3, 1:3, 1:3] = True
    mask = outline.copy()
    mask[1, 1, 1], mask[3, 3, 3] = False, True
    strokes = Corrections.from_record(None, outline.shape).painted(outline, mask)
    assert strokes.count == 2
    assert np.count_nonzero(strokes.over(np.ones_like(outline))) == 63
    assert strokes.resized((8, 8, 8)).count == 16
    restored = Corrections.from_record(strokes.record(), outline.shape)
    np.testing.assert_array_equal(restored.over(outline), mask)
    assert strokes.painted(outline, outline).count == 0


@pytest.mark.parametrize("dock", ["gates", "flow", "classify", "threshold"])
def test_saves_take_turns_and_none_is_lost(loop, dock, tmp_path):
    saving, go_on, written = getattr(loop.workspace, dock).saving, threading.Event(), []

    def save(name):
        def work(progress):
            assert go_on.wait(60)
            progress(1, 2)
            if name == "bad":
                raise HolotomoError("The disk is full.")
            return name

        saving.save(tmp_path / name, work, written.append)

    save("first")
    saving.fail("A message about something else.")
    save("bad")
    save("last")
    assert saving.doing == "Saving first"
    go_on.set()
    loop.wait()
    assert (written, saving.error) == (["first", "last"], "The disk is full.")

    go_on.clear()
    save("cancelled")
    save("cancelled too")
    saving.cancel()
    save("again")
    go_on.set()
    loop.wait()
    assert (written[2:], saving.error) == (["again"], "")
