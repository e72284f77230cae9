"""Several classes and several people, in a real window."""

import shutil

import numpy as np
import pytest
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest

import napari_holotomo as ht
from napari_holotomo.events.labels import DISPUTED, NONE
from napari_holotomo.gui.gallery import page as gallery_module
from napari_holotomo.workflows.simulated_rtdc import write_simulated_rtdc
from tests.gui.window import LEFT

Key, CTRL = Qt.Key, Qt.KeyboardModifier.ControlModifier
COUNT, CLASSES = 150, ["red cell", "lymphocyte", "debris"]


@pytest.fixture
def path(tmp_path):
    return write_simulated_rtdc(tmp_path / "cells.rtdc", COUNT)


def enter(window, field, text):
    field.setFocus()
    QTest.keyClicks(field, text + "\r")
    window.settle()


def start(window, path):
    window.open(path)
    window.tab("Label")
    window.settle()
    dock = window.dock("Label")
    enter(window, dock.task_name, ", ".join(CLASSES))
    return dock, window.workspace.events.labels


def test_classes_by_key_and_grid_and_changing_them(window, path, monkeypatch):
    dock, labels = start(window, path)
    state, queue, gallery = window.workspace.events, window.workspace.queue, window.dock("Gallery")
    assert (labels.task, labels.classes) == ("cell type", CLASSES)
    for key in (Key.Key_3, Key.Key_Y, Key.Key_1, Key.Key_4, Key.Key_U, Key.Key_2):
        window.press(key)
    np.testing.assert_array_equal(labels.values[:5], [2, 0, np.nan, 1, np.nan])
    assert dock.counts.said == f"3 labelled   1 unsure   {COUNT - 4} unlabelled"

    monkeypatch.setattr(gallery_module, "GLANCE_S", 0)
    window.press(Key.Key_G)
    tiles = gallery.gallery
    for key, event in ((Key.Key_2, 5), (Key.Key_2, 6), (Key.Key_3, 6), (Key.Key_3, 7)):
        window.press(key)
        QTest.mouseClick(tiles, LEFT, pos=tiles.tiles[event].center())
    window.press(Key.Key_Return)
    assert labels.indices[4:9].tolist() == [NONE, 1, 2, 2, NONE]
    window.press(Key.Key_Z, CTRL)
    window.choose(dock.buttons.usual, 0)
    page = list(tiles.tiles)
    window.press(Key.Key_Return)
    assert labels.indices[page].tolist() == [{5: 1, 6: 2, 7: 2}.get(event, 0) for event in page]
    window.press(Key.Key_G)

    window.choose(gallery.only, "debris")
    assert queue.rows.tolist() == [0, 6, 7]
    dock.classes_section.expand(animate=False)
    panel = dock.classes
    enter(window, panel.new_name, "Debris")
    assert "already" in panel.refusal.said and not window.workspace.labelling.failure
    panel.new_name.clear()
    enter(window, panel.new_name, "platelet")
    window.press(Key.Key_4)
    assert labels.class_counts["platelet"] == 1
    window.choose(panel.chosen, 2)
    window.choose(panel.merge, "red cell")
    assert (labels.indices[[0, 6]].tolist(), queue.only, len(queue.rows)) == ([2, 0], None, COUNT)
    window.press(Key.Key_Z, CTRL)
    assert labels.classes == [*CLASSES, "platelet"]

    enter(window, panel.task_name, "kind")
    assert (state.task, window.workspace.labelling.tasks) == ("kind", ["kind"])
    window.press(Key.Key_Z, CTRL)
    assert (state.task, window.workspace.labelling.tasks) == ("cell type", ["cell type"])
    counts = labels.class_counts
    window.answer("")
    window.click(panel.delete_task_button)
    assert (state.task, state.current.tasks) == (None, [])
    window.click(dock.restore_button)
    assert (state.task, state.labels.class_counts) == ("cell type", counts)

    window.choose(dock.dctag.feature, found := dock.dctag.feature.options[0][1])
    window.click(dock.dctag.import_button)
    np.testing.assert_array_equal(state.labels.values, state.current[found.feature])
    assert found not in [each for _, each in dock.dctag.feature.options]

    window.tab("Threshold")
    threshold = window.workspace.threshold
    window.until(lambda: threshold.assessment and not threshold.stale)
    window.dock("Threshold").class_menu.actions()[0].trigger()
    window.settle()
    assert threshold.assessment.curve.targets == found.no


def test_a_blind_second_opinion_is_settled_and_merged(window, path, tmp_path):
    (tmp_path / "laptop").mkdir()
    copy = shutil.copy(path, tmp_path / "laptop")
    dock, labels = start(window, path)
    state, labelling = window.workspace.events, window.workspace.labelling
    labels.set(np.arange(30), np.arange(30) % 3)
    state.current.added.put({"score": labels.values}, {"score": "Learnt"})
    state.labels_changed.emit()
    dock.people_section.expand(animate=False)
    enter(window, dock.people.name, "B")
    rows = window.workspace.queue.rows.tolist()
    assert sorted(rows) == list(range(30)) != rows
    assert (labelling.indices == NONE).all() and dock.cell.said.endswith("unlabelled")
    assert not dock.assist.isVisible()
    window.workspace.open_dock("Gates")
    gates = window.dock("Gates")
    assert gates.blind.isVisible() and not gates.plots.isVisible()
    window.workspace.open_dock("Events")
    features = window.dock("Events").tabs.features
    window.until(lambda: features.rows)
    assert "Learnt" not in [title for title, _ in features.rows]
    window.workspace.open_dock("Label")
    window.settle()
    for number, event in enumerate(rows[:6]):
        window.press((Key.Key_1, Key.Key_2, Key.Key_3)[(event + (number < 2)) % 3])
    window.click(dock.finish_button)
    window.settle()
    assert not gates.scroll_area.isHidden()
    result = ht.agreement(state.current, "cell type")
    assert "agree on 4 of 6 cells" in dock.people.figures.said
    assert f"Kappa is {result.kappa:.2f}" in dock.people.figures.said
    assert np.flatnonzero(labels.indices == DISPUTED).tolist() == sorted(rows[:2])

    window.click(dock.people.settle_button)
    window.settle()
    assert f"B says {CLASSES[(state.event + 1) % 3]}" in dock.cell.said
    window.press(Key.Key_3)
    window.press(Key.Key_3)
    assert dock.place.said.endswith("all settled")
    assert labels.values[rows[:2]].tolist() == [2, 2]
    assert ht.agreement(state.current, "cell type").kappa == result.kappa

    with ht.open_events(copy) as other:
        other.labels("debris").set([140], True)
    dock.files.expand(animate=False)
    window.settle()
    window.answer(next((tmp_path / "laptop").glob("*.sqlite")))
    window.click(dock.exchange.merge_button)
    assert "debris" in labelling.tasks, labelling.import_export.error
    window.answer(tmp_path / "pictures")
    window.choose(dock.exchange.format, "pictures")
    window.click(dock.exchange.export_button)
    assert len(list((tmp_path / "pictures").glob("*/*.png"))) == 30

    window.click(dock.new_button)
    enter(window, dock.task_name, ", ".join(f"shape {n}" for n in range(1, 31)))
    window.press(Key.Key_Q)
    assert state.labels.class_counts["shape 11"] == 1
