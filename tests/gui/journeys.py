"""Five things that people come for, each from a plain napari, with every click counted.

The tests, the benchmark and the manual's pictures all take these steps. Nothing here imports the
plugin's libraries, so that the benchmark meets them unloaded, as a user does.
"""

from napari._qt.dialogs.qt_reader_dialog import QtReaderDialog
from qtpy.QtCore import QPointF, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QDialog, QPushButton

from tests.gui.window import LEFT, Window

TASK = "doublet"


class User(Window):
    """A drop, a drag and quitting count as a click each. Typing and file dialogs do not."""

    def __init__(self, qtbot, monkeypatch):
        super().__init__(qtbot, monkeypatch)
        self.clicks = []
        monkeypatch.setattr(QtReaderDialog, "exec", lambda dialog: self._accept_reader(dialog))

    def looks(self, step):
        """Called when a step is done, for whoever wants a picture of it."""

    def wait(self):
        """Following a camera has no end, so it is not waited for."""

        def is_idle():
            flow = self.workspace.imaging and self.workspace.flow  # asking must not load it
            endless = flow.running if flow and flow.is_following and not flow.is_stopping else None
            return not any(job.doing for job in self.workspace.jobs._jobs if job is not endless)

        self.until(lambda: not self.starting and is_idle())

    def drops(self, path):
        self.clicks.append("drop")
        self.drop(path)
        self.settle()

    def pushes(self, text):
        """The one button with this text that is in sight, without scrolling."""
        buttons = self.canvas.window().findChildren(QPushButton)
        (button,) = (b for b in buttons if b.text().startswith(text) and _in_sight(b))
        self.clicks.append(text)
        self.click(button)
        self.settle()

    def saves(self, text, path):
        self.answer(path)
        self.pushes(text)

    def turns_to(self, title):
        self.clicks += [f"{title} tab"] * self.tab(title)
        self.settle()

    def types_optics(self, optics):
        """Wavelength, pixel size and medium index, with Tab between them."""
        if optics:
            self.clicks.append("Wavelength")
            fields = self.holograms.optics.fields
            for name, text in optics.items():
                fields[name].native.setFocus()
                QTest.keyClicks(fields[name].native, text)
            QTest.keyClick(fields[name].native, Qt.Key.Key_Return)
            self.settle()

    def types(self, field, text):
        assert field.window().focusWidget() in (field, field.focusProxy())  # with no click
        QTest.keyClicks(field, text)

    def strokes(self, *points_um):
        """Drag on the canvas, from one `(y, x)` to another."""
        camera, middle = self.viewer.scene.camera, QPointF(self.canvas.rect().center())
        _, top, left = camera.center
        start, end = (middle + QPointF(x - left, y - top) * camera.zoom for y, x in points_um)
        self.clicks.append("drag")
        self.drag(self.canvas, start, end)
        self.settle()

    def chooses_method(self, name):
        self.turns_to("Holograms")
        self.clicks.append(name)
        self.click(self.holograms.method.choices[name])
        self.settle()

    def labels(self, answers, count):
        state, pictures = self.workspace.events, self.workspace.pictures
        for _ in range(count):
            self.until(lambda: (view := pictures.drawn_view()) and view.event == state.event)
            QTest.keyClick(self.canvas, Qt.Key.Key_Y if answers[state.event] else Qt.Key.Key_N)
        self.settle()

    def quits_and_returns(self):
        self.clicks.append("quit")
        self.close()
        QApplication.processEvents()
        self.start()

    def _accept_reader(self, dialog):
        """napari asks who is to read a .tif or an .npz, and proposes us."""
        assert dialog.reader_btn_group.checkedButton().text() == "Holotomo"
        self.clicks.append("OK")
        return QDialog.DialogCode.Accepted


def _in_sight(widget):
    return widget.visibleRegion().contains(widget.rect().center())


def phase(user, hologram, optics, folder):
    """The lightest cell is split, and a gate leaves its halves out. Both methods give a table."""
    user.drops(hologram)
    user.looks("dropped")
    user.types_optics(optics)
    user.looks("dry mass")
    user.pushes("Compare")
    user.looks("compared")
    user.chooses_method("can")
    user.looks("neural net")

    cells = user.workspace.holograms.cells.table
    counted = (cells["status"] == "ok").nonzero()[0]
    lightest = min(counted, key=cells["dry_mass_pg"].__getitem__)
    y, x, area, mass = (cells[n][lightest] for n in ("y_um", "x_um", "area_um2", "dry_mass_pg"))
    user.pushes("Split")
    user.strokes((y - 0.8 * area**0.5, x), (y + 0.8 * area**0.5, x))
    user.looks("corrected")

    user.pushes("Plot and gate the cells")
    user.pushes("Rectangle")
    plot = user.dock("Gates").plot
    (left, right), (bottom, top) = plot.plotItem.vb.viewRange()
    corners = (
        (left + 0.01 * (right - left), 0.8 * mass),
        (right - 0.01 * (right - left), top - 0.01 * (top - bottom)),
    )
    user.clicks.append("drag")
    user.drag_in_plot(plot, *corners)
    user.settle()
    user.looks("gated")
    user.saves("Save table…", folder / "can.csv")
    user.chooses_method("classical")
    user.turns_to("Gates")
    user.saves("Save table…", folder / "classical.csv")
    user.looks("saved")


def flow(user, frames, optics, other_video, least_pg, least_sphericity, folder):
    """The camera moves the files of `frames` into an empty folder, with a pause."""
    (camera := folder / "control").mkdir()

    def record(files):
        for file in files:
            file.rename(camera / file.name)

    user.clicks.append("drop")
    user.drop(camera)
    record(frames[:5])
    user.settle()
    user.types_optics(optics)
    record(frames[5:6])
    state, pause = user.workspace.flow, 2 * len(frames) // 3
    user.until(lambda: state.is_growing and "Flow" in user.tabs)
    user.settle()
    user.looks("dropped")
    user.pushes("Follow in 3D")
    record(frames[6:pause])
    user.until(lambda: state.results is not None and "Waiting" in state.following)
    user.settle()
    user.looks("paused")
    record(frames[pause:])
    user.pushes("Stop following")
    user.looks("analysed")
    table = user.dock("Flow").table
    user.clicks.append("a row")
    QTest.mouseClick(table.viewport(), LEFT, pos=table.visualRect(table.cells.index(0, 0)).center())
    user.settle()
    user.looks("a cell")

    user.pushes("Plot and gate the cells")
    user.looks("plotted")
    user.pushes("Rectangle")
    plot, events = user.dock("Gates").plot, user.workspace.events.current
    user.clicks.append("drag")
    far_corner = [high - 0.01 * (high - low) for low, high in plot.plotItem.vb.viewRange()]
    user.drag_in_plot(plot, (least_pg, least_sphericity), far_corner)
    user.settle()
    mass, sphericity = events["dry_mass_pg"], events["sphericity"]
    cell = ((mass > least_pg) & (sphericity > least_sphericity)).nonzero()[0][-1]
    point = plot.plotItem.vb.mapViewToScene(QPointF(mass[cell], sphericity[cell]))
    user.clicks.append("a point")
    QTest.mouseClick(plot.viewport(), LEFT, pos=plot.mapFromScene(point))
    user.settle()
    user.looks("gated")
    user.saves("Save table…", folder / "heavy.csv")
    user.saves("Save figure…", folder / "figure.png")
    user.looks("saved")

    user.drops(other_video)
    user.looks("second dropped")
    user.pushes("Analyse in 3D")
    user.looks("second analysed")
    user.turns_to("Compare")
    compare = user.dock("Compare")
    user.clicks += ["gates", "All events"]
    user.choose(compare.gate, None)
    user.looks("masses compared")
    user.clicks += ["features", "Nucleus volume"]
    user.choose(compare.feature, "nucleus_volume_fl")
    user.looks("nuclei compared")

    user.turns_to("Events")
    user.looks("events")
    user.pushes("Show this cell in 3D")
    user.looks("tomogram")
    for name, ending in (("figure", "png"), ("movie", "mp4")):
        user.clicks += ["Export", name]
        user.answer(folder / f"cell.{ending}")
        assert _in_sight(user.tomogram.export_button)
        user.tomogram.export_menu.exports[name].trigger()
        user.settle()
    user.looks("exported")


def labelling(user, measurement, answers, count, folder):
    user.drops(measurement)
    user.looks("dropped")
    user.turns_to("Label")
    user.looks("naming")
    user.types(user.dock("Label").task_name, TASK)
    user.press(Qt.Key.Key_Return, on=user.dock("Label").task_name)
    user.labels(answers, count - count // 4)
    user.looks("labelled")
    user.quits_and_returns()
    user.drops(measurement)
    user.looks("resumed")
    user.labels(answers, count // 4)
    user.pushes("Import and export")
    user.saves("Export…", folder / "classes")
    user.looks("exported")


def classify(user, labelled, other, folder):
    user.drops(labelled)
    user.turns_to("Classify")
    user.looks("ready")
    user.pushes("Train")
    user.looks("trained")
    user.drops(other)
    user.pushes("Score this measurement")
    user.looks("scored")
    user.pushes("Keep the no cells")
    user.until(lambda: user.workspace.threshold.sort is not None)
    user.settle()
    user.looks("threshold")
    user.saves("Export cells…", folder / "singlets.rtdc")
    user.looks("exported")


def inline(user, known, name, unknown, optics):
    """The library starts empty, so one organism is named, and another is recognised by it."""
    user.drops(known)
    user.looks("dropped")
    user.types_optics(optics)
    user.looks("focused")
    user.pushes("Recognise…")
    user.looks("empty library")
    user.types(user.dock("Recognise").name.lineEdit(), name)
    user.pushes("Add all frames" if len(user.workspace.holograms.recording) > 1 else "Add")
    user.drops(unknown)
    user.looks("another")
    user.pushes("As before")
    user.pushes("Recognise…")
    user.looks("recognised")
