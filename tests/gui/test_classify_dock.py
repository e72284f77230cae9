from functools import partial

import numpy as np
import pytest
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest

import napari_holotomo as ht
from napari_holotomo.classify import feature_map, training
from napari_holotomo.learning import run
from napari_holotomo.workflows.simulated_rtdc import write_simulated_rtdc


@pytest.fixture
def dock(window, tmp_path, monkeypatch):
    """On a simulated measurement. Training is short, and stays in this process."""
    window.open(write_simulated_rtdc(tmp_path / "cells.rtdc", 120))
    monkeypatch.setattr(run, "apart", False)
    for module, name in ((training, "train_classifier"), (feature_map, "add_map")):
        monkeypatch.setattr(module, name, partial(getattr(module, name), steps=60))
    window.settle()
    window.tab("Classify")
    return window.dock("Classify")


def test_from_labels_to_a_checked_model(window, dock, tmp_path):
    state, page, events = window.workspace.events, dock.classifier, window.workspace.events.current
    assert not page.train_button.isEnabled() and "Label some cells" in page.counts.said
    events.labels("<b>big/small").set(
        range(100), events["area_um"][:100] > np.median(events["area_um"])
    )
    state.set_task("<b>big/small")
    dock.state.set_training_options(architecture="mlp-24-16-24")
    window.click(page.train_button)
    assert dock.state.model_path == tmp_path / "_b_big_small_classifier.safetensors"
    counted = sum(int(count) for row in page.confusion.rows for count in row[1:])
    assert f"on {counted} held-out cells" in page.verdict.said and page.plot.isVisible()

    window.click(page.score_button)
    window.click(page.sort_button)
    assert window.workspace.queue.rows[0] == np.argmax(events[dock.state.score])
    assert np.isnan(state.labels.values[100:]).all()  # a score is never a label

    window.click(page.advanced.toggleButton())
    window.settle()
    window.answer(tmp_path / "for the sorter")
    window.click(page.expert.onnx_button)
    assert not dock.status.message.said
    assert (tmp_path / "for the sorter.onnx").stat().st_size > 10_000

    dock.tabs.setCurrentIndex(2)
    window.click(dock.checks.check_button)
    assert dock.checks.table.rows[0][0] == "As recorded" and len(dock.checks.table.rows) == 10

    (tmp_path / "other.safetensors").write_bytes(b"not a model")
    dock.tabs.setCurrentIndex(0)
    window.drop(tmp_path / "other.safetensors", on=dock)
    window.wait()
    assert "damaged" in dock.status.message.said and dock.state.score is not None


def test_doublets_and_the_map_need_no_labels(window, dock):
    workspace, events = window.workspace, window.workspace.events.current
    dock.tabs.setCurrentIndex(1)
    window.click(dock.doublets.find_button)
    window.settle()
    score = workspace.queue.sort
    assert len(workspace.queue.rows) == 120 and workspace.queue.rows[0] == np.argmax(events[score])

    dock.tabs.setCurrentIndex(2)
    window.click(dock.checks.map_button)
    window.settle()
    axes = [axis.feature for axis in workspace.gates.picture.axes]
    assert workspace.front == "Gates" and events.added.names == [score, *axes]
    with ht.open_events(events.path) as again:
        assert np.array_equal(again[axes[0]], events[axes[0]])


def test_several_classes(window, dock, tmp_path):
    state, page, events = window.workspace.events, dock.classifier, window.workspace.events.current
    thirds = np.argsort(np.argsort(events["area_um"])) // 40
    events.labels("size", classes=["small", "medium", "large"]).set(range(120), thirds)
    state.set_task("size")
    dock.state.set_training_options(architecture="mlp-24-16-24")
    window.click(page.train_button)
    assert "Accuracy" in page.verdict.said and "more “small”" in page.verdict.said

    box = page.confusion.item(2, 3)
    at = page.confusion.visualItemRect(box).center()
    QTest.mouseClick(page.confusion.viewport(), Qt.MouseButton.LeftButton, pos=at)
    window.settle()
    rows, scores = window.workspace.queue.rows, ht.predict(events, dock.state.model)
    assert len(rows) == int(box.text()) > 0
    assert set(thirds[rows]) == set(scores[rows].argmax(1)) == {2}

    window.click(page.score_button)
    dock.state.set_confidence(0.8)
    window.settle()
    called = events[dock.state.score.replace("score", "class")]
    assert np.array_equal(called, np.where(scores.max(1) < 0.8, -1, scores.argmax(1)))

    dock.tabs.setCurrentIndex(3)
    window.click(dock.counts.count_button)
    assert [row[1] for row in dock.counts.table.rows] == ["small", "medium", "large"]
    window.answer(tmp_path / "counts")
    window.click(dock.counts.save_button)
    assert (tmp_path / "counts.csv").read_text().startswith("sample,condition,replicate,class,")

    dock.tabs.setCurrentIndex(0)
    state.set_task("never trained")
    window.settle()
    assert page.verdict.said == "The model below is for another task, “size”."
    assert not page.confusion.isVisible() and not page.plot.isVisible()
