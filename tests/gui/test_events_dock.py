"""Opening and browsing events in a real window."""

import shutil

import numpy as np
import pytest
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest

from napari_holotomo.gui.shell.napari_window import PLUGIN
from napari_holotomo.gui.shell.session import session_of
from napari_holotomo.workflows.kinds.files import measurements_among
from tests.gui.window import LEFT


@pytest.fixture
def rtdc(real_data, tmp_path):
    folder = shutil.copytree(real_data / "rtdc", tmp_path / "rtdc", copy_function=shutil.copyfile)
    for each in (folder, folder / "beads_tdms"):
        each.chmod(0o755)
    return folder


def test_the_sample_is_shown_sorted_and_clicked(window):
    window.viewer.open_sample(PLUGIN, "measurement")
    window.settle()
    state, gallery = window.workspace.events, window.dock("Gallery")
    events, layer = state.current, window.layers["Cell"]
    assert window.visible == {"Cell", "Cell outline"}
    assert tuple(layer.scale) == (events.channel().pixel_size_um,) * 2
    assert window.tabs == ["Events", "Label", "Gates", "Classify", "Threshold"]

    window.choose(gallery.sort, "area_um")
    tiles = gallery.gallery.tiles
    assert list(tiles) == np.argsort(events["area_um"], kind="stable")[: len(tiles)].tolist()
    event = list(tiles)[3]
    QTest.mouseClick(gallery.gallery, LEFT, pos=tiles[event].center())
    window.settle()
    np.testing.assert_array_equal(layer.data, events.images[event])
    shown = dict(window.dock("Events").tabs.features.rows)["Area [µm²]"]
    assert float(shown) == pytest.approx(events["area_um"][event], rel=1e-4)
    outline = window.layers["Cell outline"]
    middle = outline.data_to_world(np.argwhere(outline.data > 100).mean(axis=0))
    assert middle == pytest.approx(layer.data_to_world(events.centre(event)), abs=0.3)
    window.viewer.dims.ndisplay = 3
    window.press(Qt.Key.Key_PageDown)
    assert window.workspace.queue.position == len(tiles)
    assert layer.data.ndim == 2


def test_every_real_file_does_what_it_can(window, rtdc):
    session_of(window.viewer).open([])
    window.answer(None)
    window.open(rtdc / "blood_2021.rtdc")
    dock, workspace = window.dock("Events"), window.workspace
    window.drop(*rtdc.glob("*.rtdc"), rtdc / "beads_tdms")
    window.settle()
    assert "empty.rtdc: This measurement is empty" in dock.status.message.said
    opened = {sample.path.name: sample for sample in workspace.events.samples}
    assert len(workspace.events.samples) == len(opened) == 10
    for name, sample in opened.items():
        window.pick(sample)
        events = workspace.events.current
        assert dock.tabs.features.rows and dock.tabs.metadata.rows, name
        assert ("Cell" in window.visible) == bool(events.channels), name
        assert window.dock("Samples").traces.isVisible() == bool(events.traces(0)), name
        assert ("basin" in dock.notes.said) == (name == "missing_basin.rtdc")

    window.pick(opened["scalars_only.rtdc"])
    window.tab("Label")
    workspace.labelling.add_task("any")
    window.press(Qt.Key.Key_T)
    assert "no images" in window.dock("Label").message.said
    assert np.isnan(workspace.events.labels.values).all()

    window.tab("Events")
    window.pick(opened["red_cells_holograms.rtdc"])
    window.click(dock.holograms_button)
    assert "Phase (rad)" in window.visible and "Cell" not in window.layers
    assert window.holograms.in_front
    window.tab("Events")
    window.settle()
    assert {layer.name for layer in window.layers} == {"Cell", "Cell outline"}
    while workspace.events.samples:
        window.dock("Samples").actions_by_name["remove"].trigger()
        window.settle()
    assert "Phase (rad)" in window.visible


def test_a_recording_and_its_tomogram_are_events(window, series, tmp_path):
    window.open(shutil.copy(series, tmp_path))
    workspace = window.workspace
    workspace.tomogram.reconstruct()
    window.wait()
    workspace.tomogram.save(tmp_path / "results")
    window.tab("Holograms")
    window.click(window.holograms.browse_button)
    window.settle()
    assert workspace.events.current.kind == "crops"
    assert window.viewer.dims.ndim == 2 and window.layers["Cell"].data.max() > 1

    window.open(tmp_path / "results")
    window.tab("Events")
    window.settle()
    assert workspace.events.current.kind == "tomograms"
    assert window.layers["Cell"].data.max() == pytest.approx(1.37, abs=0.04)
    window.click(window.dock("Events").volume_button)
    assert window.visible == {"Outside", "Cut"}


def test_a_dropped_folder_gives_each_measurement_once(tmp_path):
    for name in ("M1.tdms", "M1_traces.tdms", "b.RTDC", "._b.RTDC", "photo.png"):
        (tmp_path / name).touch()
    assert {path.name for path in measurements_among([tmp_path])} == {"M1.tdms", "b.RTDC"}
    assert measurements_among([tmp_path / "photo.png"]) == []
