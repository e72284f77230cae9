"""A napari window, driven with the mouse and keys as a user would."""

import napari
import pytest
from napari.qt import get_qapp
from pytestqt.qt_compat import qt_api
from pytestqt.qtbot import QtBot
from qtpy import API
from qtpy.QtCore import QMimeData, QPointF, Qt, QUrl
from qtpy.QtGui import QDragEnterEvent, QDropEvent, QMouseEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QDialog, QFileDialog, QMessageBox, QTabBar

from napari_holotomo.core.imports import import_in_turn
from napari_holotomo.gui.shell.dock_table import STAGES, TAB_ORDER, stage_of
from napari_holotomo.gui.shell.napari_window import PLUGIN, frame_of
from napari_holotomo.gui.shell.stage_bar import StageBar
from napari_holotomo.gui.shell.startup import Starter

LEFT, NO_BUTTON = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton
NO_KEY = Qt.KeyboardModifier.NoModifier


def alone(kind):
    """A window for a script, outside pytest."""
    get_qapp()
    qt_api.set_qt_api(API)
    return kind(QtBot(None), pytest.MonkeyPatch())


def _click_tab(bar, index):
    QTest.mouseClick(bar, LEFT, pos=bar.tabRect(index).center())
    QApplication.processEvents()


class Window:
    def __init__(self, qtbot, monkeypatch):
        self._qtbot, self._monkeypatch = qtbot, monkeypatch
        self.start()

    def start(self):
        self.viewer = napari.Viewer(show_welcome_screen=False)
        self.viewer.window.resize(1366, 768)
        self.layers = self.viewer.layers
        self._qtbot.wait(1)

    def close(self):
        if hasattr(self.viewer.window, "_qt_window"):
            self.viewer.close()

    @property
    def workspace(self):
        session = import_in_turn("napari_holotomo.gui.shell.session")  # late, as in a new napari
        return session.session_of(self.viewer).workspace

    @property
    def holograms(self):
        return self.dock("Holograms")

    @property
    def tomogram(self):
        return self.dock("Tomogram")

    def dock(self, title):
        return frame_of(self.viewer, title).inner_widget()

    @property
    def canvas(self):
        return self.viewer.window._qt_viewer.canvas.native

    @property
    def bar(self):
        return self.canvas.window().findChild(StageBar)

    @property
    def tabs(self):
        """The docks that can be chosen, and have been built."""
        offered = self.bar.offered if self.bar else ()
        return [dock for dock in TAB_ORDER[1:] if dock in offered and frame_of(self.viewer, dock)]

    @property
    def visible(self):
        return {layer.name for layer in self.layers if layer.visible}

    @property
    def starting(self):
        children = self.canvas.window().children()
        return any(isinstance(child, Starter) and child.busy for child in children)

    def wait(self):
        self.until(lambda: not self.starting and not self.workspace.jobs.busy)

    def until(self, condition):
        self._qtbot.waitUntil(lambda: bool(condition()), timeout=240_000)

    def settle(self):
        """Wait until all is read and drawn."""
        for _ in range(2):  # a new layout can ask for more
            self.wait()
            self._qtbot.wait(20)
        pictures = self.workspace.pictures
        if self.workspace.on_canvas == "Events" and not self.workspace.in_3d:
            self.until(lambda: pictures.view is pictures.drawn_view())

    def press(self, key, modifier=NO_KEY, on=None):
        QTest.keyClick(on or self.canvas, key, modifier)
        self.settle()

    def choose(self, choice, value):
        """Pick from a drop-down list."""
        choice.activated.emit(index := [each for _, each in choice.options].index(value))
        choice.setCurrentIndex(index)
        self.settle()

    def pick(self, sample, column=1):
        """Click a sample in the list."""
        table = self.dock("Samples").table
        index = table.model().index(self.workspace.events.samples.index(sample), column)
        table.scrollTo(index)
        QTest.mouseClick(table.viewport(), LEFT, pos=table.visualRect(index).center())
        self.settle()

    def menu(self, title):
        """Choose it in the Plugins menu."""
        actions = self.viewer.window.plugins_menu.actions()
        (ours,) = (action.menu() for action in actions if action.text() == "Holotomo")
        next(action for action in ours.actions() if action.text() == title).trigger()
        self.settle()

    def open(self, path):
        self.viewer.open(path, plugin=PLUGIN)
        self.wait()

    def drop(self, *paths, on=None):
        mime, target = QMimeData(), on or self.canvas
        mime.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        rest = (Qt.DropAction.CopyAction, mime, LEFT, NO_KEY)
        QApplication.sendEvent(target, QDragEnterEvent(QPointF(target.rect().center()), *rest))
        QApplication.sendEvent(target, QDropEvent(QPointF(target.rect().center()), *rest))

    def click(self, widget, wait=True):
        widget = getattr(widget, "native", widget)
        assert widget.isVisible() and widget.isEnabled()
        QTest.mouseClick(widget, LEFT)
        if wait:
            self.wait()

    def tab(self, title):
        """Turn to a dock by its stage and its page, or to a tab within a dock. Count the clicks."""
        if title not in TAB_ORDER:
            for bar in self.canvas.window().findChildren(QTabBar):
                for index in range(bar.count() if bar.isVisible() else 0):
                    if bar.tabText(index).startswith(title):
                        _click_tab(bar, index)
                        return 1
            raise LookupError(title)
        assert title in self.bar.offered
        stages, pages = self.bar.stages, self.bar.pages
        clicks = 0
        if (index := STAGES.index(stage_of(title))) != stages.currentIndex():
            _click_tab(stages, index)
            clicks += 1
        if pages.count() and pages.tabData(pages.currentIndex()) != title:
            _click_tab(pages, [pages.tabData(n) for n in range(pages.count())].index(title))
            clicks += 1
        return clicks

    def type(self, field, text):
        field.native.selectAll()
        QTest.keyClicks(field.native, text)
        QTest.keyClick(field.native, Qt.Key.Key_Return)
        self.wait()

    def drag(self, widget, start, end):
        def send(kind, share, button, held):
            point = QPointF(start) + (QPointF(end) - QPointF(start)) * share
            event = QMouseEvent(kind, point, widget.mapToGlobal(point), button, held, NO_KEY)
            QApplication.sendEvent(widget, event)
            self._qtbot.wait(25)

        kinds = QMouseEvent.Type
        send(kinds.MouseMove, 0, NO_BUTTON, NO_BUTTON)
        send(kinds.MouseButtonPress, 0, LEFT, LEFT)
        for share in (0.25, 0.5, 0.75, 1):
            send(kinds.MouseMove, share, NO_BUTTON, LEFT)
        send(kinds.MouseButtonRelease, 1, LEFT, NO_BUTTON)
        self.wait()

    def drag_in_plot(self, plot, start, end):
        """Between two (x, y) points in the plot's own units."""
        view = plot.plotItem.vb
        points = (plot.mapFromScene(view.mapViewToScene(QPointF(*xy))) for xy in (start, end))
        self.drag(plot.viewport(), *points)

    def answer(self, path, yes=True):
        """What the next file dialogs return. `yes` answers every question."""
        for name in ("getOpenFileName", "getSaveFileName"):
            self._monkeypatch.setattr(QFileDialog, name, lambda *_: (str(path), ""))
        self._monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(path))
        reply = QMessageBox.StandardButton.Yes if yes else QMessageBox.StandardButton.Cancel
        self._monkeypatch.setattr(QMessageBox, "exec", lambda _: reply)
        self._monkeypatch.setattr(QDialog, "exec", lambda _: int(yes))
