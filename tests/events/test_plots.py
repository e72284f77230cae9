"""Plots of an experiment, and their figures."""

import json
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import napari_holotomo as ht
from napari_holotomo.figures.plots import pictures_of, plots_svg
from napari_holotomo.workflows.simulated_rtdc import write_simulated_rtdc
from tests.cytometry.test_contours import inside

ODD = "=<b>a/b</b> $x^$"


@pytest.fixture
def study(tmp_path):
    with ht.open_experiment(tmp_path / "study.holotomo") as study:
        for seed in range(4):
            path = write_simulated_rtdc(tmp_path / f"{seed}.rtdc", 1500, images=False, seed=seed)
            study.add(path, condition=("control", ODD)[seed % 2], replicate=seed // 2)
        yield study


def test_contours_are_of_the_gate_and_not_of_its_parent_or_the_view(study):
    gate = study.gates.put(ht.Gate.range("area_um", 40, 70))
    zoomed = ht.Axis("area_um", limits=(50, 60))
    plot = ht.Plot("contour", zoomed, ht.Axis("deform", "log"), colour="condition", gate=gate.id)
    (picture,) = pictures_of(study, plot)
    for series in picture.series:
        own = [sample for sample in study.samples if sample.condition == series.name]
        x, y = (np.concatenate([s.values(f, gate.id) for s in own]) for f in plot.features)
        assert series.count == len(x)
        shares = [inside(c.lines, np.c_[x, np.log10(y)]).mean() for c in series.contours]
        assert shares == pytest.approx([0.5, 0.9], abs=0.02)
    fitted = pictures_of(study, ht.Plot("density", "area_um", "deform", gate=gate.id))[0].plot
    assert fitted.x.limits == pytest.approx((38.5, 71.5))
    assert ht.Plot.from_json(json.loads(json.dumps(fitted.to_json()))) == fitted


def test_a_figure_of_every_kind_holds_its_data_and_keeps_names_as_text(study, tmp_path):
    gate = study.gates.put(ht.Gate.rectangle("area_um", "deform", (30, 80), (0, 0.08), ODD))
    first, nudged = study.samples[0], study.samples[3]
    first.name = ODD
    nudged.nudge(replace(gate, points=((40, 0), (80, 0.08))))
    first.events.labels("doublet").set(np.arange(50), ht.Label.YES)
    both, deform = ("area_um", "deform"), ht.Axis("deform", "biexponential")
    plots = [
        ht.Plot("box", "deform", colour="condition"),
        ht.Plot("box", deform),
        ht.Plot("density", *both, samples=[ODD]),
        ht.Plot("contour", *both, colour="condition"),
        ht.Plot("scatter", *both, colour="label:doublet"),
        ht.Plot("scatter", *both, colour="feature:size_x"),
        ht.Plot("histogram", ht.Axis("area_um", "log"), colour="condition"),
        ht.Plot("violin", "deform", colour="condition"),
    ]
    paths = ht.save_plots(tmp_path / "f.pdf", study, [replace(p, gate=gate.id) for p in plots])
    assert paths[2].read_bytes().startswith(b"%PDF") and all(path.exists() for path in paths)
    text = " ".join(ElementTree.parse(paths[1]).getroot().itertext())
    assert f"{ODD}: {ODD}" in text and "nudged" in text
    assert not pd.read_csv(tmp_path / "f-A.csv").group[1].startswith("=")
    labelled = pd.read_csv(tmp_path / "f-E.csv").query("label == 'yes'")
    assert list(labelled.event) == list(range(50))
    counts = [sample.count(gate.id) for sample in study.samples]
    assert list(pd.read_csv(tmp_path / "f-B.csv")["count"]) == counts
    assert (
        list(pd.read_csv(tmp_path / "f-D.csv").groupby("sample", sort=False).size())[-1]
        == counts[3]
    )


def test_a_sample_that_lacks_a_feature_is_named(study):
    first = study.samples[0]
    first.events.added.put({"score": np.linspace(-1, 1, 1500)})
    svg = plots_svg(study, ht.Plot("histogram", "score"))
    assert svg.startswith("<svg") and "Left out" in svg
    with pytest.raises(ht.HolotomoError, match="no feature"):
        plots_svg(study, ht.Plot("histogram", "nothing"))


@pytest.mark.parametrize("kind", ["density", "scatter", "contour", "histogram", "violin", "box"])
def test_an_empty_gate_still_gets_a_plot(study, kind):
    gate = study.gates.put(ht.Gate.range("size_x", -2, -1))
    y = "deform" if kind in ("density", "scatter", "contour") else None
    assert "0 events" in plots_svg(study, ht.Plot(kind, "area_um", y, gate=gate.id))
