"""Three donors, control and treated: from a dropped folder to the report, as the manual tells it.

The test and the manual's pictures take these steps. See `journeys` for how clicks are counted.
"""

from qtpy.QtCore import QPointF, Qt
from qtpy.QtTest import QTest

from napari_holotomo.workflows.simulated_rtdc import write_simulated_experiment
from tests.gui.window import LEFT

CLASSES = ["red cell", "lymphocyte", "monocyte", "neutrophil", "debris"]
CORNERS = [(0, 0), (150, 0), (150, 0.08), (60, 0.14), (0, 0.14)]  # of area and deformation
SLIPS = {"donor1_treated": 2, "donor3_control": 1}  # that the second person makes


def simulated_blood(parent, events):
    """A folder of six samples, and their `truths`."""
    (folder := parent / "simulated blood").mkdir()
    classes = write_simulated_experiment(folder, events)
    return folder, {path.stem: names for path, names in classes.items()}


def experiment(user, folder, truths, count):
    """`truths` has each event's class, by its sample's name. `count` are labelled in each."""
    user.drops(folder)
    user.answer(folder / f"{folder.name}.holotomo")
    user.clicks += ["Experiment", "Save as…"]
    user.dock("Samples").actions_by_name["save"].trigger()
    user.settle()
    _draw_polygon(user)
    user.looks("gated")

    user.turns_to("Label")
    user.types(user.dock("Label").task_name, ", ".join(CLASSES) + "\r")
    user.settle()
    for number, sample in enumerate(user.workspace.events.samples):
        if number:
            user.clicks.append("a sample")
            user.pick(sample)
        _label(user, truths, count)
    user.looks("labelled")

    user.pushes("Several people")
    user.types(user.dock("Label").people.name, "B\r")
    user.settle()
    user.looks("second opinion")
    _go_round(user, truths, SLIPS)
    user.until(lambda: not user.dock("Label").people.settle_button.visibleRegion().isEmpty())
    user.looks("checked")
    user.pushes("Settle the disagreements")
    user.looks("settling")
    _go_round(user, truths, {})

    user.turns_to("Classify")
    user.pushes("Train")
    user.looks("trained")

    user.quits_and_returns()
    (folder.parent / "archive").mkdir()
    folder = folder.rename(folder.parent / "archive" / folder.name)
    user.drops(folder)
    user.looks("moved")

    user.turns_to("Count")
    user.pushes("Count the classes")
    user.looks("counted")
    user.turns_to("Compare")
    user.looks("compared")
    user.clicks += ["feature", "neutrophil"]
    user.choose(user.dock("Compare").feature, "percent neutrophil")
    user.clicks.append("OK")  # to report both features
    user.saves("Report…", folder / "report.html")
    user.looks("reported")
    return folder


def _label(user, truths, count, slips=0):
    state, pictures = user.workspace.events, user.workspace.pictures
    for number in range(count):
        user.until(lambda: (view := pictures.drawn_view()) and view.event == state.event)
        index = CLASSES.index(truths[state.name][state.event]) + (number < slips)
        QTest.keyClick(user.canvas, str(index % len(CLASSES) + 1))
    user.settle()


def _go_round(user, truths, slips):
    """Label the cells that come, and press Enter for the next sample."""
    workspace = user.workspace
    while workspace.assist.is_in_round:
        _label(user, truths, len(workspace.queue.rows), slips.get(workspace.events.name, 0))
        assert user.dock("Label").next_button.isVisible()
        user.press(Qt.Key.Key_Return)


def _draw_polygon(user):
    user.pushes("Polygon")
    plot = user.dock("Gates").plot
    (left, right), (bottom, top) = plot.plotItem.vb.viewRange()
    for x, y in (*CORNERS, CORNERS[0]):
        point = QPointF(min(max(x, left), right), min(max(y, bottom), top))
        place = plot.mapFromScene(plot.plotItem.vb.mapViewToScene(point))
        user.clicks.append("a corner")
        QTest.mouseClick(plot.viewport(), LEFT, pos=place)
    user.settle()
