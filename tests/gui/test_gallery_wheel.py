"""Turning the gallery's pages with a trackpad and with a mouse wheel."""

from qtpy.QtCore import QPoint, QPointF, Qt
from qtpy.QtGui import QWheelEvent
from qtpy.QtWidgets import QApplication

from napari_holotomo.gui.gallery.page import Gallery
from napari_holotomo.workflows.simulated_rtdc import write_simulated_rtdc
from tests.gui.window import NO_BUTTON, NO_KEY

Phase = Qt.ScrollPhase
SWIPE = [Phase.ScrollBegin, *[Phase.ScrollUpdate] * 5, *[Phase.ScrollMomentum] * 9, Phase.ScrollEnd]


def test_a_swipe_turns_one_page_and_so_does_each_notch(window, tmp_path):
    window.open(write_simulated_rtdc(tmp_path / "a.rtdc", 600, distinct=5))
    window.settle()
    gallery, queue = window.dock("Gallery").findChild(Gallery), window.workspace.queue

    def page_after(phases):
        for phase in phases:
            turn = QPoint(), QPoint(0, -120), NO_BUTTON, NO_KEY, phase, False
            QApplication.sendEvent(gallery, QWheelEvent(QPointF(9, 9), QPointF(9, 9), *turn))
        return queue.start / queue.page_size

    assert [page_after(SWIPE), page_after(SWIPE)] == [1, 2]
    assert page_after([Phase.NoScrollPhase] * 2) == 4
