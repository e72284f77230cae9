"""Comparisons and the report of an experiment, on simulated files."""

import base64
import html
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import napari_holotomo as ht
from napari_holotomo.cli.main import run
from napari_holotomo.events.experiment.summary import save_gate_table
from napari_holotomo.figures.report.methods import gate_text
from tests.events.files import write_rtdc

ODD = ("=1+1 <b>a</b>", "$x^2$ a/b\\c", "<i>d</i> & {{ 7*7 }}")


@pytest.fixture
def study(tmp_path):
    with ht.open_experiment(tmp_path / "study.holotomo") as study:
        for number in range(6):
            add(study, number, ("control", "drug")[number % 2], f"donor {number // 2}")
        study.gates.put(ht.Gate.range("area_um", 30, 90, "cells"))
        yield study


def add(study, seed, condition, replicate, region="channel"):
    deform = np.random.default_rng(seed + 99).normal(0.05 + 0.02 * (seed % 2), 0.01, 50)
    path = write_rtdc(study.path.with_name(f"{seed}.rtdc"), seed=seed, deform=deform)
    with h5py.File(path, "a") as file:
        file.attrs["setup:chip region"] = region
    return study.add(path, condition, replicate)[0]


def paired_test(values):
    return stats.ttest_rel(values[1::2], values[::2])


def svg_text(svg):
    return " ".join("".join(ElementTree.fromstring(svg).itertext()).split())


def test_features_and_shares_are_tested_on_the_replicates(study):
    [gate] = study.gates
    table = study.table(["deform"], gate.id)
    result = study.compare("deform", reference="control", gate=gate.id)
    assert result.p_value == pytest.approx(paired_test(table.deform_mean.to_numpy()).pvalue)
    cells = study.event_table(["deform"], gate.id)
    same = ht.compare_conditions(cells.deform, cells.condition, cells.replicate, "control")
    assert result.p_value_lmm == pytest.approx(same.p_value_lmm, rel=1e-4)
    share = study.compare(None, reference="control", gate=gate.id)
    expected = paired_test(table.percent.to_numpy()).confidence_interval()
    assert share.interval == pytest.approx(tuple(expected))


def test_repeated_measurements_are_no_replicates(study):
    add(study, 6, "control", "donor 0")
    add(study, 8, "control", "")
    result = study.compare("deform", "control")
    assert result.replicates == (3, 3)
    assert "Pooled as one replicate" in result.note and "It has no replicate" in result.note
    study.edit({sample: {"replicate": ""} for sample in study.samples})
    assert "No test is possible" in study.compare("deform", "control").note


def test_the_reservoir_is_left_out_or_subtracted(study):
    before, channels = study.compare("deform", "control"), study.samples
    resting = [
        add(study, 10 + 2 * n, s.condition, s.replicate, "reservoir")
        for n, s in enumerate(channels)
    ]
    assert study.compare("deform", "control").p_value == before.p_value
    medians = [[np.median(s.values("deform")) for s in each] for each in (channels, resting)]
    gaps = np.subtract(*medians)
    result = study.compare("deform", "control", reservoir=True)
    assert result.effect == pytest.approx(gaps[1::2].mean() - gaps[::2].mean(), abs=5e-4)


def test_the_command_corrects_for_all_its_rows(study, tmp_path):
    common = ["compare", str(study.path), "--reference", "control", "--gate", "cells"]
    features = ["--feature", "deform", "--feature", "area_um", "--share"]
    assert run([*common, *features, "-o", str(tmp_path / "out.csv")]) == 0
    table = pd.read_csv(tmp_path / "out.csv")
    assert ",".join(table) == "feature,condition,reference,effect,low,high,p_value,p_value_lmm"
    assert table.feature.tolist() == ["deform", "area_um", "percent"]
    alone = study.compare("deform", "control", gate="cells")
    assert table.p_value[0] == pytest.approx(3 * alone.p_value)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--feature nope --reference control", "no feature"),
        ("--feature deform --reference nope", '"control", "drug"'),
        ("--feature deform --reference control --gate nope", '"cells"'),
        ("--share --reference control", "needs a gate"),
    ],
)
def test_mistakes_are_named(study, tmp_path, capsys, arguments, cause):
    assert run(["compare", str(study.path), *arguments.split(), "-o", str(tmp_path / "o")]) == 2
    assert cause in capsys.readouterr().err and not (tmp_path / "o").exists()


def test_names_stay_text(study, tmp_path):
    for sample in study.samples:
        sample.condition = ODD[sample.condition == "control"]
    study.samples[0].name = study.samples[0].replicate = study.samples[1].replicate = ODD[2]
    study.gates.put(ht.Gate.above("deform", 0.01, ODD[0], parent=next(iter(study.gates)).id))
    out, figure, report = (tmp_path / name for name in ("out.csv", "figure.svg", "report.html"))
    asked = [str(study.path), "--feature", "deform", "--reference", ODD[1]]
    assert run(["compare", *asked, "-o", str(out), "--figure", str(figure)]) == 0
    assert run(["report", str(study.path), "-o", str(report)]) == 0
    save_gate_table(tmp_path / "gates.csv", study, ["deform"])

    for name in ("out.csv", "figure.csv", "figure-cells.csv", "gates.csv"):
        assert set(pd.read_csv(tmp_path / name).condition) - {ODD[1]} == {f"'{ODD[0]}"}
    assert len(pd.read_csv(tmp_path / "gates.csv")) == 18
    page, tags, parser = report.read_text("utf-8"), set(), HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.add(tag)
    parser.feed(page)
    assert not tags & {"b", "i", "script", "link"}
    assert all(name in html.unescape(page) for name in (*ODD, "paired t-test"))
    assert str(tmp_path) not in page
    images = [source.partition("base64,")[2] for source in re.findall(r'src="(.*?)"', page)]
    for svg in (figure.read_bytes(), base64.b64decode(images[0])):
        assert all(name in svg_text(svg) for name in ODD)
    assert ODD[2] in svg_text(base64.b64decode(images[-1]))


def test_one_sample_has_a_report(tmp_path):
    with ht.open_experiment(tmp_path / "one.holotomo") as study:
        study.add(write_rtdc(tmp_path / "blood.rtdc", images=False))
    assert run(["report", str(study.path), "-o", str(tmp_path / "report.html")]) == 0
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "One sample with 50 events" in page and "two conditions" in page


def test_the_report_states_the_scales_that_a_polygon_was_drawn_on():
    corners = [(-5, 1), (90, 1), (90, 50)]
    gate = ht.Gate.polygon("fl1", "fl2", corners, log=(False, True), linear_widths=(12, 0))
    assert "fl1 (biexponential, with a linear width of 12) and fl2 (log)" in gate_text(gate, {})
