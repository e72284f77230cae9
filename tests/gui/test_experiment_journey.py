from collections import Counter
from functools import partial

import numpy as np
import pandas as pd
import pytest
from qtpy.QtWidgets import QLabel
from scipy import stats
from sklearn.metrics import cohen_kappa_score

from napari_holotomo.classify import training
from napari_holotomo.learning import run
from tests.gui.experiment_journey import CLASSES, SLIPS, experiment, simulated_blood

EVENTS, LABELS = 60, 14  # in each sample


def test_three_donors_are_labelled_checked_moved_counted_and_reported(
    window, tmp_path, monkeypatch
):
    monkeypatch.setattr(training, "train_classifier", partial(training.train_classifier, steps=60))
    monkeypatch.setattr(run, "keep_apart", lambda _: None)  # a new process would load torch again
    folder, truths = simulated_blood(tmp_path, EVENTS)
    user, seen = window, {}

    def looks(step):
        if step == "labelled":
            seen["totals"] = user.dock("Label").totals.said
        if step == "second opinion":
            widgets = user.canvas.window().findChildren(QLabel)
            seen["blind"] = " ".join(each.text() for each in widgets if each.isVisible())
            assert not user.dock("Samples").table.isVisible()
        if step == "checked":
            assert user.dock("Samples").table.isVisible()
            seen["settle"] = user.dock("Label").people.settle_button.text()
        if step in ("trained", "moved"):
            workspace = user.workspace
            state = workspace.events
            labels = [each.labels("cell type").indices.tolist() for each in state.measurements]
            view = state.name, state.gate, workspace.front, workspace.queue.rows.tolist()
            seen[step] = labels, list(state.experiment.gates), workspace.classify.model.digest, view

    user.looks = looks
    folder = experiment(user, folder, truths, LABELS)
    assert len(user.clicks) == 31
    assert "donor" not in seen["blind"] and "Not labelled" not in seen["blind"]
    assert seen["moved"] == seen["trained"]

    study, dock = user.workspace.events.experiment, user.dock("Compare")
    (gate,) = study.gates
    first, second, shares = [], [], {}
    for sample in study.samples:
        truth, inside = truths[sample.name], gate.contains(sample.events)
        rows, labels = np.flatnonzero(inside)[:LABELS], sample.events.labels("cell type")
        assert np.flatnonzero(labels.indices >= 0).tolist() == rows.tolist()
        assert [CLASSES[index] for index in labels.indices[rows]] == truth[rows].tolist()
        first += labels.indices[rows].tolist()
        second += sample.events.labels("cell type", by="B").indices[rows].tolist()
        shares[sample.name] = {name: 100 * np.mean(truth[inside] == name) for name in CLASSES}
    total, slips, fewest = 6 * LABELS, sum(SLIPS.values()), min(Counter(first).values())
    assert seen["totals"].startswith(f"All samples: {total}.") and f"({fewest})" in seen["totals"]
    assert seen["settle"] == f"Settle the disagreements ({slips})"

    user.saves("Save table…", tmp_path / "table.csv")
    counts = pd.read_csv(tmp_path / "table-classes.csv").dropna()
    true = [
        shares[name][kind] for name, kind in zip(counts["sample"], counts["class"], strict=True)
    ]
    assert set(counts["class"]) >= set(CLASSES) - {"debris"}  # of which none may be held out
    assert ((counts.low <= true) & (counts.high >= true)).all()
    np.testing.assert_allclose(counts.percent, true, atol=4)  # two cells of a sample
    neutrophils = [each["neutrophil"] for each in shares.values()]
    expected = stats.ttest_rel(neutrophils[1::2], neutrophils[::2])
    (result,) = dock.state.answer.comparisons
    assert result.effect == pytest.approx(np.mean(expected.confidence_interval()), abs=2)
    assert result.p_value == pytest.approx(expected.pvalue, rel=0.5)

    report = (folder / "report.html").read_text("utf-8")
    assert all(cell in report for row in dock.samples.rows + dock.results.rows for cell in row)
    assert f"agree on {total - slips} of {total} cells" in report and "not settled" not in report
    assert report.count(", against control</h3>") == 2  # the deformation, and the neutrophils
    assert f"kappa was {cohen_kappa_score(first, second):.2f}" in report
