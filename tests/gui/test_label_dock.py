"""Labelling with real key presses in a real window."""

import csv
import hashlib
import shutil
import sqlite3

import numpy as np
import pytest
from qtpy.QtCore import QEvent, Qt
from qtpy.QtGui import QKeyEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QFileDialog

import napari_holotomo as ht
from napari_holotomo.cytometry.gates import Gate
from napari_holotomo.gui.gallery import page as gallery_module
from napari_holotomo.gui.shell.napari_window import PLUGIN
from napari_holotomo.io.store import database
from napari_holotomo.workflows.simulated_rtdc import write_simulated_rtdc
from tests.gui.window import LEFT, NO_KEY, Window

Key, YES, NO, UNSURE, NONE = Qt.Key, ht.Label.YES, ht.Label.NO, ht.Label.UNSURE, ht.Label.NONE
CTRL, SHIFT = Qt.KeyboardModifier.ControlModifier, Qt.KeyboardModifier.ShiftModifier
COUNT = 150


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return write_simulated_rtdc(tmp_path_factory.mktemp("label") / "cells.rtdc", COUNT)


@pytest.fixture
def path(original, tmp_path):
    return shutil.copy(original, tmp_path / "cells.rtdc")


@pytest.fixture
def dock(window, path):
    window.open(path)
    window.tab("Label")
    dock = window.dock("Label")
    QTest.keyClicks(dock.task_name, "fat 10")  # letters and digits that are also keys
    QTest.keyClick(dock.task_name, Key.Key_Return)
    window.settle()
    return dock


def stored(path):
    with ht.open_events(path) as events:
        codes = events.labels("fat 10").codes
    return {int(event): codes[event] for event in np.flatnonzero(codes != NONE)}


def test_labels_and_the_view_are_there_after_reopening(window, dock, path, qtbot, monkeypatch):
    digest, state = hashlib.sha256(path.read_bytes()).digest(), window.workspace.events
    events, gallery = state.current, window.dock("Gallery")
    gate = events.gates.put(Gate.above("area_um", float(np.median(events["area_um"]))))
    state.gates_edited()
    window.choose(gallery.gate, gate.id)
    window.choose(gallery.sort, "deform")
    window.click(gallery.reverse_button)
    inside = np.flatnonzero(events["area_um"] > np.median(events["area_um"]))
    order = sorted(inside.tolist(), key=lambda event: -events["deform"][event])
    QTest.mouseClick(dock.user, LEFT)
    dock.user.selectAll()
    QTest.keyClicks(dock.user, "Tony F")
    QTest.keyClick(dock.user, Key.Key_Up)
    QTest.keyClick(dock.user, Key.Key_Return)
    window.settle()
    assert stored(path) == {}

    keys = [(key, YES) for key in (Key.Key_T, Key.Key_Y, Key.Key_J, Key.Key_1, Key.Key_Up)]
    keys += [(key, NO) for key in (Key.Key_F, Key.Key_N, Key.Key_0, Key.Key_Down)]
    keys.append((Key.Key_U, UNSURE))
    places = [window.canvas, dock.task, gallery.sort, window.viewer.window._qt_viewer.layers]
    for number, (key, _) in enumerate(keys):
        np.testing.assert_array_equal(window.layers["Cell"].data, events.images[order[number]])
        window.press(key, on=places[number % len(places)])
    expected = {event: label for event, (_, label) in zip(order, keys, strict=False)}
    assert stored(path) == expected
    assert dock.counts.said == f"5 yes   4 no   1 unsure   {COUNT - 10} unlabelled"
    window.close()

    again = Window(qtbot, monkeypatch)
    try:
        again.open(path)
        again.settle()
        state, queue = again.workspace.events, again.workspace.queue
        assert (state.task, state.event, state.gate) == ("fat 10", order[10], gate.id)
        assert (queue.sort, queue.descending) == ("deform", True)
        again.press(Key.Key_Left)
        assert again.dock("Label").cell.said.startswith(f"Cell {order[9]}: unsure (by Tony F, ")
        again.press(Key.Key_Z, CTRL)
        del expected[order[9]]
        assert stored(path) == expected
    finally:
        again.close()
    assert hashlib.sha256(path.read_bytes()).digest() == digest


def test_moving_about_undoing_and_the_end(window, dock, path):
    state = window.workspace.events
    for key in (Key.Key_T, Key.Key_Right, Key.Key_F, Key.Key_Space, Key.Key_T):
        window.press(key)
    assert (stored(path), dock.message.said) == ({0: YES, 2: NO, 4: YES}, "Cell 4: yes")
    window.press(Key.Key_Z, CTRL)
    window.press(Key.Key_Z, CTRL)
    assert (stored(path), state.event) == ({0: YES}, 2)
    window.press(Key.Key_Left)
    window.press(Key.Key_Y, CTRL)  # napari's own key for 3D
    assert (stored(path), state.event, window.viewer.dims.ndisplay) == ({0: YES, 2: NO}, 2, 2)
    window.press(Key.Key_Backspace)  # and for deleting the layer
    assert (stored(path), state.event, len(window.layers)) == ({0: YES}, 2, 2)

    state.go_to(COUNT - 1)
    window.settle()
    window.press(Key.Key_T)
    window.press(Key.Key_F)  # one too many
    assert stored(path) == {0: YES, COUNT - 1: YES}
    assert dock.place.said == f"End of the queue: {COUNT - 2} left unlabelled"
    window.press(Key.Key_Right, SHIFT)
    assert state.event == 1
    window.press(Key.Key_Left, SHIFT)
    assert state.event == COUNT - 2


def test_only_a_cell_that_was_seen_gets_a_label(window, dock, path):
    QTest.keyPress(window.canvas, Key.Key_T)
    for _ in range(3):
        window.settle()
        held = QKeyEvent(QEvent.Type.KeyPress, Key.Key_T, NO_KEY, "t", True)
        QApplication.sendEvent(window.canvas, held)
    QTest.keyRelease(window.canvas, Key.Key_T)
    assert stored(path) == {0: YES}

    QTest.keyClick(window.canvas, Key.Key_F)
    QTest.keyClick(window.canvas, Key.Key_F)  # before the next cell has been drawn
    assert "not on screen" in dock.message.said
    window.layers["Cell"].visible = False
    QTest.qWait(50)
    QTest.keyClick(window.canvas, Key.Key_F)
    window.layers["Cell"].visible = True
    window.tab("Events")
    window.press(Key.Key_F)
    assert stored(path) == {0: YES, 1: NO}

    window.layers.clear()
    window.tab("Label")
    window.settle()
    window.press(Key.Key_T)
    assert stored(path) == {0: YES, 1: NO, 2: YES}


def test_the_grid_labels_a_page_as_one_step(window, dock, path, monkeypatch):
    def confirm():
        QTest.qWait(round(1000 * gallery_module.GLANCE_S) + 50)
        QTest.keyClick(gallery, Key.Key_Return)

    workspace, gallery = window.workspace, window.dock("Gallery").gallery
    workspace.events.labels.set([3, 4], True)
    workspace.events.labels_changed.emit()
    window.press(Key.Key_G)
    page = list(gallery.tiles)
    assert 20 < len(page) < COUNT / 2
    for event, button in (
        (1, LEFT),
        (2, Qt.MouseButton.RightButton),
        (4, LEFT),
        (5, LEFT),
        (5, LEFT),
    ):
        QTest.mouseClick(gallery, button, pos=gallery.tiles[event].center())
    assert "not confirmed" in workspace.unsaved_work()
    window.press(Key.Key_T)
    confirm()
    monkeypatch.setattr(gallery_module, "GLANCE_S", 1000)
    window.press(Key.Key_Return)  # twice by mistake
    monkeypatch.setattr(gallery_module, "GLANCE_S", 0)
    expected = dict.fromkeys(page, NO) | {1: YES, 2: UNSURE, 3: YES}
    assert stored(path) == expected
    assert workspace.events.labels.origin(1).how == "grid"
    assert workspace.queue.start == len(page)

    window.press(Key.Key_Z, CTRL)
    assert (stored(path), list(gallery.tiles)) == ({3: YES, 4: YES}, page)
    confirm()  # the clicks have come back
    QTest.keyClick(gallery, Key.Key_Return)  # before the next page has been drawn
    assert stored(path) == expected

    # Half of the window is pushed off the screen.
    window.settle()
    top, tiles = gallery.window(), dict(gallery.tiles)
    right = top.screen().geometry().right()
    top.move(right - top.width() // 2, 0)
    window.settle()
    seen = [e for e, tile in tiles.items() if gallery.mapToGlobal(tile.topRight()).x() <= right]
    confirm()
    assert 0 < len(seen) < len(tiles)
    assert stored(path).keys() - expected.keys() == set(seen)
    assert workspace.queue.start == len(page)


def test_a_whole_gate_and_exchange(window, dock, path, tmp_path, monkeypatch):
    state = window.workspace.events
    areas = state.current["area_um"]
    gate = state.current.gates.put(Gate.above("area_um", float(np.median(areas))))
    inside = np.flatnonzero(areas > np.median(areas)).tolist()
    state.gates_edited()
    dock.whole_gate.expand(animate=False)
    dock.files.expand(animate=False)
    window.choose(dock.gate, gate.id)
    window.press(Key.Key_F)
    window.answer(tmp_path / "labels")
    window.click(dock.gate_button)
    expected = dict.fromkeys(inside, YES) | {inside[0]: NO}
    assert stored(path) == expected
    assert state.labels.origin(inside[1]).how == f"gate {gate.name}"

    window.choose(dock.exchange.format, ".csv")
    window.click(dock.exchange.export_button)
    with (tmp_path / "labels.csv").open(encoding="utf-8-sig") as stream:
        assert {int(r["event"]): int(r["label"]) for r in csv.DictReader(stream)} == expected
    window.choose(dock.exchange.format, "classes")
    window.click(dock.exchange.export_button)
    assert len(list((tmp_path / "labels").glob("*.rtdc"))) == 2
    window.press(Key.Key_Z, CTRL)
    assert stored(path) == {inside[0]: NO}
    names = [str(tmp_path / "labels.csv")]
    monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_: (names, ""))
    window.click(dock.exchange.import_button)
    assert stored(path) == expected
    assert dock.counts.said.startswith(f"{len(inside) - 1} yes   1 no")


def test_a_failed_write_stops_and_another_window_shows(window, dock, path, qtbot, monkeypatch):
    def full(*_):
        raise sqlite3.OperationalError("database or disk is full")

    window.press(Key.Key_T)
    with monkeypatch.context() as patch:
        patch.setattr(database, "transaction", full)
        window.press(Key.Key_T)
    window.press(Key.Key_T)
    assert (stored(path), window.workspace.events.event) == ({0: YES}, 1)
    assert "disk is full" in dock.failure.said and dock.failure.isVisible()
    assert "NOT SAVED" in window.viewer.canvas.overlays.text.text
    window.click(dock.retry_button)
    window.press(Key.Key_F)
    assert stored(path) == {0: YES, 1: NO}

    with ht.open_events(path) as other:
        other.labels("fat 10").set([5, 6], True)
        other.add_task("debris")
        qtbot.waitUntil(
            lambda: dock.counts.said.startswith("3 yes") and dock.task.count() == 2, timeout=30_000
        )
        # The view is on disk without any closing, as after a kill.
        qtbot.waitUntil(lambda: other.store.documents("view").get("event") == 2)


def test_closed_docks_take_no_keys_and_come_back(window, dock, path):
    window.press(Key.Key_G)
    window.viewer.window.remove_dock_widget(window.dock("Gallery").parent())
    window.press(Key.Key_Return)
    window.press(Key.Key_G)
    window.viewer.window.remove_dock_widget(dock.parent())
    window.press(Key.Key_T)
    assert stored(path) == {}
    window.viewer.window.add_plugin_dock_widget(PLUGIN, "Label")
    window.settle()
    window.press(Key.Key_T)
    window.press(Key.Key_G)
    assert stored(path) == {0: YES}
    assert window.dock("Gallery").gallery.tiles
