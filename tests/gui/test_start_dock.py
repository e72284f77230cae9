import shutil
import subprocess
import sys
import threading
from functools import partial
from queue import SimpleQueue

import numpy as np
import tifffile

from napari_holotomo.classify import doublets, feature_map, training
from napari_holotomo.core.imports import start_imports
from napari_holotomo.events.experiment import simulated
from napari_holotomo.gui.recognise import state as recognition
from napari_holotomo.gui.recognise.state import RecognitionState
from napari_holotomo.gui.shell import plugin
from napari_holotomo.gui.shell.jobs import Jobs
from napari_holotomo.gui.shell.late_imports import LateImports
from napari_holotomo.gui.shell.napari_window import PLUGIN
from napari_holotomo.io.references import Library
from napari_holotomo.learning import run
from napari_holotomo.learning.can import files
from napari_holotomo.learning.classifier.files import BUNDLED
from napari_holotomo.simulate.species import species_hologram
from tests.gui import journey_files


def start(window):
    window.menu("Start")
    return window.dock("Start")


def close(window, title):
    window.viewer.window.remove_dock_widget(window.dock(title).parent())


def test_the_first_drop_imports_only_what_it_needs():
    code = """if True:
        import sys, napari.layers, napari.qt
        before = set(sys.modules)
        import napari_holotomo.gui.shell.plugin, napari_holotomo.gui.start.dock
        print(*{name.split(".")[0] for name in sys.modules.keys() - before})
        import scipy.ndimage  # any image layer needs it, and what it loads is up to SciPy
        before = set(sys.modules)
        from napari_holotomo.gui.shell import startup
        startup._load(startup.MEASUREMENT_MODULES)
        print(*sys.modules.keys() - before)
    """
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    at_once, for_measurements = (set(line.split()) for line in output.splitlines())
    assert "napari_holotomo" in at_once and not {"scipy", "pyqtgraph", "h5py"} & at_once
    assert {"napari_holotomo.gui.label.dock", "napari_holotomo.gui.gates.dock"} < for_measurements
    slow = {"scipy.linalg", "scipy.spatial", "tifffile", "napari_holotomo.holography", "pandas"}
    assert not slow & for_measurements


def test_a_dock_is_imported_after_the_libraries_that_a_drop_is_loading(monkeypatch):
    monkeypatch.delitem(sys.modules, "napari_holotomo.gui.plan.dock", raising=False)
    thread = start_imports(lambda: threading.Event().wait(0.3))
    assert plugin.PlanDock.title == "Plan" and not thread.is_alive()


def test_actions_wait_for_their_modules_and_keep_their_order(monkeypatch):
    monkeypatch.delitem(sys.modules, "colorsys", raising=False)
    posted, done = SimpleQueue(), []
    imports = LateImports(Jobs(posted.put))
    imports.after(["colorsys"], lambda: done.append("colorsys" in sys.modules))
    imports.after([], lambda: done.append("second"))
    assert not done
    while not done:
        posted.get(timeout=60)()
    imports.after(["colorsys"], lambda: done.append("at once"))
    assert done == [True, "second", "at once"]


def test_a_script_or_the_menu_shows_a_dock_that_its_stage_has_hidden(window, series):
    window.open(series)
    add = partial(window.viewer.window.add_plugin_dock_widget, PLUGIN)
    for ask in (add, window.menu, window.menu, add):  # each finds the docks that the last has made
        for shown, hidden in (("Tomogram", "Holograms"), ("Holograms", "Tomogram")):
            ask(shown)
            window.settle()
            assert window.dock(shown).in_front and not window.dock(hidden).isVisible()
            assert window.bar.pages.tabData(window.bar.pages.currentIndex()) == shown


def test_the_simulated_experiment_opens_with_its_design(window, monkeypatch):
    smaller = partial(simulated.write_simulated_experiment, count=20)
    monkeypatch.setattr(simulated, "write_simulated_experiment", smaller)
    window.viewer.open_sample(PLUGIN, "experiment")
    window.settle()
    design = {(sample.condition, sample.replicate) for sample in window.workspace.events.samples}
    assert design == {(c, f"donor {n}") for c in ("control", "treated") for n in (1, 2, 3)}
    assert window.dock("Gates").in_front


def test_start_offers_what_suits_and_models_find_their_dock(window, sample, tmp_path):
    tifffile.imwrite(path := tmp_path / "one.tif", sample.holograms[0])
    window.viewer.open(path, plugin="napari")
    dock = start(window)
    assert dock.name.said == "one.tif" and window.bar.offered == ["Start"]
    window.click(dock.take_button)
    assert "one" not in window.layers and "Phase (rad)" in window.visible and not dock.isVisible()

    close(window, "Holograms")
    assert window.bar.offered == ["Start", "Holograms", "Recognise", "CAN"]
    window.tab("Recognise")
    window.settle()
    assert window.tabs == ["Holograms", "Recognise"] and window.dock("Recognise").in_front
    window.menu("Holograms")  # which napari would open a second time
    assert window.tabs == ["Holograms", "Recognise"] and window.holograms.in_front

    window.drop(can := shutil.copy(files.BUNDLED, tmp_path / "mine.SAFETENSORS"))
    window.wait()
    method = window.workspace.holograms.method
    assert (method.name, method.model_path) == ("can", can) and window.holograms.in_front
    window.drop(BUNDLED["doublets"])
    window.wait()
    assert window.workspace.classify.model.digest == doublets.doublet_model().digest
    assert window.tabs == ["Holograms", "Recognise", "Classify"]
    assert window.dock("Classify").in_front


def test_long_work_outlasts_its_file_its_dock_and_its_layers(window, tmp_path, monkeypatch):
    released = threading.Event()

    def held(function, *arguments, **options):
        assert released.wait(60)
        return function(*arguments, **options)

    for module, name in ((training, "train_classifier"), (feature_map, "add_map")):
        monkeypatch.setattr(module, name, partial(held, getattr(module, name), steps=20))
    for module, name in ((doublets, "add_doublet_scores"), (recognition, "read_specimens")):
        monkeypatch.setattr(module, name, partial(held, getattr(module, name)))
    labelled, other, _ = journey_files.classify(tmp_path, 40)
    np.save(video := tmp_path / "alga.npy", [species_hologram("alga", n) for n in range(2)])
    window.open(video)
    workspace, run.apart = window.workspace, False
    workspace.holograms.set_optics(journey_files.INLINE_OPTICS)
    workspace.open_dock("Recognise")
    window.wait()
    window.viewer.open([labelled, other], plugin=PLUGIN)  # napari hands them over one by one
    window.settle()
    assert [each.path for each in workspace.events.samples] == [labelled, other]
    window.tab("Classify")
    dock = window.dock("Classify")
    for button in (dock.classifier.train_button, dock.doublets.find_button, dock.checks.map_button):
        button.click()
    window.dock("Recognise").add_all_button.click()

    for _ in range(2):
        workspace.events.remove_samples(workspace.events.samples[:1])
    for title in ("Classify", "Recognise"):
        close(window, title)
    window.layers.clear()
    window.drop(journey_files.inline(tmp_path)[0])
    window.until(lambda: (now := workspace.holograms.recording) and now.path != video)
    released.set()
    window.settle()
    state = workspace.classify
    jobs = (
        state.training,
        state.doublet_scoring,
        state.checking,
        workspace.state_of(RecognitionState).storing,
    )
    assert [job.error for job in jobs] == [""] * 4
    assert state.model_path.is_file() and len(Library()["alga"].specimens) == 2
    assert window.visible == {"Recording"}
    window.open(labelled)
    assert len(workspace.events.current.added.names) == 3
