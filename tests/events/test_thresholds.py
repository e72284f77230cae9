import json
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.image import imread

import napari_holotomo as ht
from napari_holotomo.cytometry.gates import Gate
from napari_holotomo.events.thresholds import Question, assess
from napari_holotomo.figures.threshold_plot import percent_text, save_threshold_figure
from tests.events.files import write_rtdc

ROW = np.arange(200)


@pytest.fixture
def events(tmp_path):
    score = np.random.default_rng(0).integers(1, 30, 200).astype(np.float32) / 10
    score[:4] = np.nan, np.inf, -np.inf, np.nan
    with np.errstate(invalid="ignore"):  # dclab stores the mean
        path = write_rtdc(
            tmp_path / "a.rtdc", 200, images=False, userdef1=score, userdef2=ROW * 1.0
        )
    with ht.open_events(path) as events:
        yield events


@pytest.mark.parametrize("score", ["userdef1", "deform"])
@pytest.mark.parametrize("low", [False, True])
def test_the_gate_selects_what_was_counted(events, score, low):
    events.labels("t").set(ROW, ROW % 3 == 0)
    parent = events.gates.put(Gate.range("userdef2", 0, 149))
    answer = assess(events, Question(score, "t", within=parent.id, low=low))
    exact = [-np.inf, np.inf, *answer.curve.threshold[::9].tolist()]
    for threshold in [0.7, 0.1, *exact[2:], *map(answer.rounded, exact)]:
        inside = events.gates.select([parent, answer.gate(threshold)])
        sort = answer.curve.at(threshold)
        assert inside[::3].sum() == sort.true_positives
        assert inside.sum() == sort.true_positives + sort.false_positives
    everything = answer.curve.at(answer.rounded(np.inf if low else -np.inf))
    assert everything.false_negatives == everything.true_negatives == 0


def test_what_is_left_out_is_counted(events):
    labels = events.labels("t")
    labels.set(ROW[:100], ROW[:100] < 30)
    labels.set([100, 101], ht.Label.UNSURE)
    assert assess(events, Question("userdef1", "t")).summary == (
        "Counted: 26 targets, 70 others. Left out: 98 unlabelled, 2 unsure, 4 without a score "
        "(NaN). The yield omits targets without a score (4)."
    )
    assert assess(events, Question("userdef2", "t", count_all=True)).curve.low


def test_gates_as_truth(events):
    first, second = Gate.range("userdef2", 0, 49), Gate.range("userdef2", 40, 119)
    child = Gate.range("userdef2", 100, 300, parent=second.id)
    events.gates.put(first, second, child)

    def counts(gate, against=None):
        answer = assess(events, Question("deform", gate=gate.id, against=against and against.id))
        return answer.curve.targets, answer.curve.others, answer.left_out

    assert counts(first) == (50, 150, {})
    assert counts(first, second) == (40, 70, {"in both gates": 10, "in neither gate": 80})
    assert counts(child, second) == (20, 60, {"in neither gate": 120})
    assert "flatters" in assess(events, Question("userdef2", gate=first.id)).summary
    with pytest.raises(ht.HolotomoError, match=r"a\.rtdc: There is only one class"):
        counts(events.gates.put(Gate.range("userdef2", -2, -1)))


def test_saved_plots_hold_their_numbers_and_keep_names_as_text(events, tmp_path):
    name = r"=$\x$<b>&"
    events.labels(name).set(ROW, ROW % 3 == 0)
    answer = assess(events, Question("userdef1", name, low=False, share=0.1, log=True))
    png, svg, curve, bins, chosen, record = save_threshold_figure(tmp_path / "p.1", answer, 1.25)
    assert png.name == "p.1.png" and imread(png).shape[1] > 2000
    assert name in "".join(ElementTree.parse(svg).getroot().itertext())
    curve, bins, chosen = (
        np.genfromtxt(p, delimiter=",", names=True) for p in (curve, bins, chosen)
    )
    np.testing.assert_equal(curve["concentration"], answer.curve.concentration)
    assert bins["targets"].sum() == answer.curve.targets
    assert chosen["true_positives"] == (events["userdef1"][6::3] > 1.25).sum()
    assert json.loads(record.read_text(encoding="utf-8"))["starting_share"] == 0.1
    with pytest.raises(ht.HolotomoError, match="exists"):
        save_threshold_figure(png, answer, 1.0)


def test_nearly_all_never_reads_as_all():
    assert percent_text(0.99996, (0.9, 1)) == "99.996% (90.0–100.0)"
