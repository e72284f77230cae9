"""The Groups dock, with real keys and clicks."""

import threading

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest

from napari_holotomo.gui.groups.state import GroupsState
from napari_holotomo.workflows.simulated_rtdc import write_simulated_rtdc
from tests.gui.window import LEFT

Key = Qt.Key


def test_a_group_is_named_cleared_of_strays_saved_and_undone(window, tmp_path):
    window.open(write_simulated_rtdc(tmp_path / "cells.rtdc", 150))
    window.tab("Groups")
    window.settle()
    workspace, dock = window.workspace, window.dock("Groups")
    groups, gallery = workspace.state_of(GroupsState), window.dock("Gallery").gallery
    QTest.keyClicks(dock.new_class, "single, doublet, debris")
    QTest.keyClick(dock.new_class, Key.Key_Return)
    window.settle()
    labels, rows = workspace.events.labels, groups.page.rows.tolist()
    assert list(gallery.tiles) == rows
    window.press(Key.Key_Return)
    assert "class first" in dock.message.said and (labels.indices == -1).all()

    def click(event):
        QTest.mouseClick(gallery, LEFT, pos=gallery.tiles[event].center())

    window.press(Key.Key_1)
    click(rows[1])
    window.press(Key.Key_2)
    for event in (rows[2], rows[3], rows[3]):
        click(event)
    assert groups.strays == {rows[1]: "doublet", rows[2]: None} and workspace.unsaved_work()
    window.until(lambda: len(gallery.on_screen()) == len(rows))
    for _ in range(2):  # the second comes before the next page was seen
        QTest.keyClick(window.canvas, Key.Key_Return)
    window.settle()
    expected = np.full(150, -1)
    expected[rows] = [0, 1, -1] + [0] * (len(rows) - 3)
    assert np.array_equal(labels.indices, expected) and not labels.filled.any()
    assert list(gallery.tiles) == groups.page.rows.tolist() != rows
    assert dock.counts.said.startswith(f"{len(rows) - 1} seen")
    window.press(Key.Key_Z)
    assert (labels.indices == -1).all()

    QTest.keyClicks(dock.new_class, "platelet, bubble")
    QTest.keyClick(dock.new_class, Key.Key_Return)
    window.settle()
    assert list(labels.classes)[3:] == ["platelet", "bubble"]

    finish = threading.Event()
    for job in (groups.proposing, groups.filling):
        job.start("Working", lambda _: finish.wait(60), lambda _: None)
    dock.status.cancel_button.click()
    assert (groups.proposing.doing, groups.filling.doing) == ("", "Working")
    finish.set()
    window.tab("Label")
    window.settle()
    assert len(workspace.queue.rows) == 150
