"""Labelling in a model's order: the user's place never moves, and the model stores nothing."""

import shutil
import threading

import numpy as np
import pytest
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest

import napari_holotomo as ht
from napari_holotomo.classify.assist.assistant import Search
from napari_holotomo.cytometry.gates import Gate
from napari_holotomo.events.audit import (
    AUDIT,
    DISPUTED,
    LIKELIEST,
    SIMILAR,
    audited,
    is_biased,
    start_audit,
)
from napari_holotomo.events.labels import UNSURE
from napari_holotomo.gui.events.queue_order import rearranged
from napari_holotomo.gui.shell.opening import open_paths
from napari_holotomo.workflows.simulated_rtdc import write_simulated_rtdc
from tests.classify.red_cells import write_pictures
from tests.gui.test_state import Loop

Key, YES, NO, NONE = Qt.Key, ht.Label.YES, ht.Label.NO, ht.Label.NONE
COUNT, PAGE = 250, 6


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return write_simulated_rtdc(tmp_path_factory.mktemp("assist") / "cells.rtdc", COUNT)


@pytest.fixture
def path(original, tmp_path):
    return shutil.copy(original, tmp_path / "cells.rtdc")


class User(Loop):
    """At a workspace whose images count as drawn as soon as they are read."""

    def __init__(self, path):
        super().__init__()
        workspace, pictures = self.workspace, self.workspace.pictures
        self.state, self.queue = workspace.events, workspace.queue
        self.assist, self.labelling = workspace.assist, workspace.labelling
        pictures.drawn_view, pictures.drawn_crops = lambda: pictures.view, self.drawn
        self.queue.set_page(PAGE, False)
        open_paths(workspace, [path])
        self.wait()
        self.events = self.state.current
        self.do(self.labelling.add_task, "doublet")
        self.labels = self.events.labels("doublet")

    def drawn(self):
        return [e for e, crop in self.workspace.pictures.crops.items() if crop is not None]

    def do(self, action, *arguments):
        action(*arguments)
        self.wait()

    def answer(self):
        self.do(self.labelling.label, ht.Label(int(self.events["userdef2"][self.state.event])))


@pytest.fixture
def user(path):
    user = User(path)
    user.doublet = user.events["userdef2"] > 0
    user.labels.set([np.argmax(user.doublet)], True)
    user.do(user.state.labels_changed.emit)
    yield user
    user.workspace.close()


def test_only_the_rows_ahead_that_were_ranked_change_places():
    rows = np.array([5, 4, 3, 2, 1, 0])
    assert rearranged(rows, 2, np.array([0, 5, 1, 6, 3]), 7).tolist() == [5, 4, 0, 2, 1, 3]


def test_the_order_changes_ahead_but_not_on_the_page_or_behind(user):
    user.do(user.assist.set_order, LIKELIEST)
    assert user.state.event == 0
    first, shown = user.queue.rows, []
    for _ in range(14):
        shown.append(user.state.event)
        page, start = user.queue.page, user.queue.start
        user.answer()
        assert user.queue.between(start, start + PAGE) == page
    assert user.queue.rows.tolist() != first.tolist()
    assert sorted(user.queue.rows) == sorted(first)
    assert user.doublet[shown].sum() >= 9
    assert np.count_nonzero(user.labels.codes != NONE) == 15
    assert user.labels.origin(shown[3]).how == "key, likeliest first"
    assert is_biased(user.events, "doublet")
    for event in shown[:5:-1]:
        user.do(user.labelling.undo)
        assert user.state.event == event
    assert user.queue.between(0, 14) == shown

    page = user.queue.page
    user.events.added.put({"ml_score_new": np.zeros(COUNT)})
    user.do(user.state.features_changed.emit)
    assert user.queue.page == page


def test_keys_work_while_the_model_is_stuck(user, monkeypatch):
    step, go = Search.step, threading.Event()
    monkeypatch.setattr(Search, "step", lambda *given: go.wait(60) and step(*given))

    def label_three():
        for _ in range(3):
            while user.workspace.pictures.view is None:
                user.step()
            user.labelling.label(NO)

    user.assist.set_order(LIKELIEST)
    label_three()
    event = user.state.event
    user.do(go.set)
    assert (user.assist.order, user.state.event) == (LIKELIEST, event)
    go.clear()
    label_three()
    event, page = user.state.event, user.queue.page
    user.do(go.set)
    assert (user.state.event, user.queue.page) == (event, page)
    assert np.count_nonzero(user.labels.codes == NO) == 6


def test_the_grid_a_gate_and_reopening(user, path):
    user.do(user.labelling.set_grid, True)
    user.do(user.assist.set_order, LIKELIEST)
    page = user.queue.page
    assert user.doublet[page].all()
    user.labelling.mark(page[0])
    user.do(user.labelling.confirm_page)
    assert user.labels.origin(page[0]).how == "grid, likeliest first"
    user.do(user.labelling.undo)
    assert (user.queue.page, user.labelling.marks) == (page, {page[0]: YES})

    gate = user.events.gates.put(Gate.above("area_um", 60))
    user.do(user.state.select_gate, gate.id)
    wanted = (user.events["area_um"] > 60) & (user.labels.codes == NONE)
    assert sorted(user.queue.rows) == np.flatnonzero(wanted).tolist()
    user.do(user.queue.turn, 1)
    event = user.state.event
    user.state.flush()
    again = User(path)
    assert (again.assist.order, again.state.event) == (LIKELIEST, event)
    again.do(again.labelling.add_task, "other")
    assert again.assist.order is None
    again.workspace.close()


def test_an_order_that_cannot_be_had_leaves_a_queue(user):
    user.do(user.assist.set_order, DISPUTED)
    assert "needs 5 yes and 5 no" in user.assist.problem
    assert (user.assist.order, len(user.queue.rows)) == (None, COUNT)

    slip = int(np.flatnonzero(user.doublet)[3])
    user.labels.set(np.arange(COUNT), user.doublet & (np.arange(COUNT) != slip))
    user.do(user.assist.set_order, DISPUTED)
    assert (user.state.event, user.assist.problem) == (slip, "")
    user.answer()
    assert user.labels.origin(slip).how == "key, disputed"


def test_labels_in_the_order_of_a_score_are_known_as_such(user):
    user.do(user.queue.set_sort, "deform")
    user.answer()
    assert not is_biased(user.events, "doublet")
    user.do(user.queue.set_sort, "ml_score_sim")
    user.answer()
    assert is_biased(user.events, "doublet")


@pytest.mark.parametrize("grid", [False, True])
def test_an_event_without_an_image_does_not_end_the_audit(tmp_path, grid):
    images = np.random.default_rng(0).integers(1, 255, (5, 16, 16), np.uint8)
    images[2] = 0
    user = User(write_pictures(tmp_path / "gap.rtdc", images))
    user.do(user.labelling.set_grid, grid)
    user.do(user.assist.set_order, AUDIT)
    if grid:
        user.do(user.labelling.confirm_page)
    for event in [] if grid else user.queue.page:
        user.do(user.labelling.label, NO)
        if event == 2:
            user.do(user.labelling.label, UNSURE)
    assert audited(user.events, "doublet").tolist() == [True, True, False, True, True]
    user.workspace.close()


def test_in_the_window(window, path):
    window.open(path)
    window.tab("Label")
    dock, state, queue = window.dock("Label"), window.workspace.events, window.workspace.queue
    QTest.keyClicks(dock.task_name, "doublet\r")
    doublet = state.current["userdef2"] > 0
    state.go_to(example := int(np.argmax(doublet)))
    window.settle()
    window.press(Key.Key_M)
    assert (state.event, dock.assist.order.currentText()) == (example, "More like this one")
    assert doublet[queue.between(0, 5)].all()
    window.press(Key.Key_T)
    assert state.labels.origin(example).how == f"key, {SIMILAR}"

    order = start_audit(state.current, "doublet", seed=0)
    state.labels.set(order[1], False)
    window.choose(dock.assist.order, AUDIT)
    for key in (Key.Key_T, Key.Key_F, Key.Key_Right, Key.Key_F):
        window.press(key)
    assert dock.assist.note.said.startswith("You skipped 1")
    assert "3 audited" in dock.assist.figures.said
    assert "Share of yes: 33.3% (6.1 to 79.2)" in dock.assist.figures.said
    window.choose(window.dock("Gallery").sort, None)
    assert (dock.assist.order.currentText(), len(queue.rows)) == ("As in the gallery", COUNT)


def test_keys_within_a_gate_on_a_score_are_no_fair_sample(user):
    user.events.added.put({"ml_score_new": user.doublet})
    user.do(user.state.select_gate, user.events.gates.put(Gate.above("ml_score_new", 0.5)).id)
    user.answer()
    assert is_biased(user.events, "doublet")


def test_the_threshold_and_the_gallery_follow_a_new_model(user):
    def scored(name, task):
        user.events.added.put({name: user.doublet}, about={"task": task}, trained=user.doublet)
        user.do(user.state.features_changed.emit)
        return user.workspace.threshold.question.score

    scored("ml_score_one", "doublet")
    user.workspace.threshold.judge("ml_score_one")
    assert scored("ml_score_oth", "other") == "ml_score_one"
    assert scored("ml_score_two", "doublet") == "ml_score_two"
    user.do(user.queue.set_sort, "ml_score_two")
    assert list(map(user.queue.was_trained_on, range(COUNT))) == user.doublet.tolist()


def test_a_second_opinion_is_still_blind_after_reopening(user, path):
    user.labels.set(np.arange(40), user.doublet[:40])
    assert user.assist.start_opinion("B", 10) == ""
    user.wait()
    first, *rest = user.queue.rows.tolist()
    user.answer()
    user.state.flush()
    again = User(path)
    assert (again.labelling.opinion.by, again.queue.rows.tolist()) == ("B", rest)
    assert np.flatnonzero(again.labelling.indices != NONE).tolist() == [first]
    again.workspace.close()
