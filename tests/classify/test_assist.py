"""The quick model's orders, on events with known truth."""

import shutil

import dclab
import numpy as np
import pytest
from scipy.special import expit

import napari_holotomo as ht
from napari_holotomo.classify.assist import assistant as assist
from napari_holotomo.classify.assist import model
from napari_holotomo.classify.assist import table as assist_table
from napari_holotomo.classify.assist.assistant import Assistant, Search
from napari_holotomo.classify.assist.descriptors import COUNT, describe
from napari_holotomo.core.progress import no_progress
from napari_holotomo.events.audit import LIKELIEST, is_biased, start_audit
from napari_holotomo.workflows.simulated_rtdc import write_simulated_rtdc
from tests.classify.red_cells import load, write_pictures


def cells(lobed, seed=0, side=32):
    """Discs of any size and turn, at 1 on a background of 0. Some have five lobes."""
    rng = np.random.default_rng(seed)
    radius, turn = rng.uniform([[0.22], [0]], [[0.3], [7]], (2, len(lobed)))[..., None, None]
    y, x = np.mgrid[:side, :side] / side - 0.48
    outline = radius * (1 + 0.2 * lobed[:, None, None] * np.cos(5 * np.arctan2(y, x) + turn))
    return expit((outline - np.hypot(y, x)) * 60) + rng.normal(0, 0.03, (len(lobed), side, side))


LOBED = np.arange(200) % 10 == 3


@pytest.fixture
def shapes(tmp_path):
    """Under lamps of any brightness."""
    lamps = np.random.default_rng(1).uniform(80, 220, (len(LOBED), 1, 1))
    images = (lamps * (1 - 0.4 * cells(LOBED))).astype(np.uint8)
    images[7] = 0
    with ht.open_events(write_pictures(tmp_path / "shapes.rtdc", images)) as events:
        yield events


@pytest.fixture
def scalars(tmp_path):
    with ht.open_events(write_simulated_rtdc(tmp_path / "plain.rtdc", 3000, False)) as events:
        yield events


def test_descriptors_hardly_change_as_a_cell_turns_or_is_mirrored():
    pictures = cells(LOBED[:60])
    plain = describe(pictures)
    assert plain.shape == (60, COUNT)
    for changed in (np.rot90(pictures, axes=(1, 2)), pictures[:, ::-1]):
        assert np.median(np.abs(describe(changed) - plain) / plain.std(0)) < 0.05
    assert np.isfinite(describe(np.array([np.zeros((8, 8)), np.full((8, 8), np.nan)]))).all()


def test_one_yes_finds_the_others_and_no_label_is_made(shapes):
    assistant, labels = Assistant(shapes), shapes.labels("lobed")
    assert assistant.likeliest("lobed").tolist() == list(range(200))
    assert LOBED[assistant.similar("lobed", 13)[:19]].all()
    labels.set([3], True)
    order = assistant.likeliest("lobed")
    assert LOBED[order[:19]].all()
    assert sorted(order) == [event for event in range(200) if event != 3]
    assert order[-1] == 7  # it has no image
    assert set(assistant.likeliest("lobed", within=np.arange(200) < 50)) == set(range(50)) - {3}
    assert np.count_nonzero(labels.codes != ht.Label.NONE) == 1
    with pytest.raises(ht.HolotomoError, match="Event 7 has no image"):
        assistant.similar("lobed", 7)


def test_without_a_yes_odd_cells_come_first(shapes):
    shapes.labels("lobed").set(np.flatnonzero(~LOBED)[:40], False)
    assert LOBED[Assistant(shapes).likeliest("lobed")[:20]].mean() > 0.8


def test_raw_holograms_with_fringes_anywhere(tmp_path):
    y, x = np.mgrid[:64, :64]
    offsets = np.random.default_rng(2).uniform(0, 7, (60, 1, 1))
    fringes = np.cos(1.7 * x + 1.5 * y + offsets + 3 * cells(LOBED[:60], side=64))
    path = write_pictures(tmp_path / "raw.rtdc", (100 + 70 * fringes).astype(np.uint8))
    with ht.open_events(path) as events:
        assert LOBED[Assistant(events).similar("lobed", 3)[:5]].all()


def test_uncertain_cells_lie_at_the_boundary(scalars):
    area = np.log(scalars["area_um"])
    scalars.labels("large").set(np.arange(300), area[:300] > 4)
    first = Assistant(scalars).uncertain("large")[:100]
    assert np.median(np.abs(area[first] - 4)) < 0.3 * np.median(np.abs(area - 4))


def test_columns_that_may_hold_labels_are_not_learnt_from(tmp_path):
    path = write_pictures(tmp_path / "same.rtdc", np.zeros((20, 8, 8), np.uint8))
    with dclab.RTDCWriter(path) as writer:
        for name in ("userdef1", "ml_score_abc", "time"):
            writer.store_feature(name, np.linspace(0, 1, 20))
    with ht.open_events(path) as events, pytest.raises(ht.HolotomoError, match="nothing for a"):
        Assistant(events).likeliest("any")


def test_slips_are_disputed_even_if_a_cell_repeats_them(shapes, monkeypatch):
    assistant, labels = Assistant(shapes), shapes.labels("lobed")
    labels.set(np.arange(20), LOBED[:20])
    with pytest.raises(ht.HolotomoError, match="needs 5 yes and 5 no"):
        assistant.disputed("lobed")
    slips = [20, 53]
    labels.set(np.arange(200), LOBED ^ np.isin(np.arange(200), slips))
    assert sorted(assistant.disputed("lobed")) == slips

    frames = np.repeat(np.arange(200), 4)
    images = shapes.images[:][frames]
    with ht.open_events(write_pictures(shapes.path.with_name("video.rtdc"), images)) as video:
        monkeypatch.setattr(video, "cells", lambda: frames)
        video.labels("lobed").set(np.arange(800), labels.values[frames])
        assert sorted(frames[Assistant(video).disputed("lobed")]) == sorted(slips * 4)


def test_the_audit_does_not_flatter_a_model_that_has_learnt_its_labels(scalars):
    assistant, order = Assistant(scalars), start_audit(scalars, "coin", seed=0)[:400]
    assert assistant.report("coin").accuracy is None
    scalars.labels("coin").set(order, np.random.default_rng(0).random(400) < 0.5)
    low, high = assistant.report("coin").accuracy.interval
    assert low < 0.5 < high

    order, doublet = start_audit(scalars, "doublet", seed=1)[:400], scalars["userdef2"] > 0
    scalars.labels("doublet").set(order, doublet[order])
    report = assistant.report("doublet")
    assert report.yield_.total == report.share.count == doublet[order].sum()
    assert min(report.accuracy.value, report.concentration.value, report.yield_.value) > 0.9


def test_a_large_file_is_useful_after_one_step_and_ends_in_the_same_order(scalars, monkeypatch):
    doublet = scalars["userdef2"] > 0
    scalars.labels("doublet").set(np.arange(2900, 3000), doublet[2900:])
    whole = Assistant(scalars).likeliest("doublet")
    monkeypatch.setattr(assist_table, "_MOST_BYTES", 0)
    for name, value in (("_BEST", 50), ("_OTHERS", 300)):
        monkeypatch.setattr(assist, name, value)
    assistant = Assistant(scalars)
    table = assistant.table()
    assert table.known.all()  # its sample is kept, and in a large file that is next to nothing
    table.block, table.known[:], table.usable[:] = 64, False, False
    search = Search(assistant, "doublet", LIKELIEST)
    first = search.step()
    assert (search.settled, search.read, len(set(first))) == (False, 512, 2900)
    assert doublet[first[:10]].all()
    assert search.finish()[:100].tolist() == whole[:100].tolist()


def test_more_labels_than_the_model_takes_keep_their_balance(scalars, monkeypatch):
    table, rows = Assistant(scalars).table(), np.arange(3000)
    table.fill(rows, no_progress)
    monkeypatch.setattr(model, "_CENTRES", 50)
    monkeypatch.setattr(model, "_MOST_LABELS", 600)
    is_yes = np.random.default_rng(0).random(3000) < 0.2
    scores = model.QuickModel(table, rows, is_yes, no_progress).scores(rows, no_progress)
    assert scores[:, 1].mean() == pytest.approx(0.2, abs=0.03)


def test_real_burr_cells_are_found_from_one(real_data, tmp_path):
    data = load(real_data)
    images, burr = (
        data["image"][::10],
        data["label"][::10] == list(data["class_names"]).index("burr"),
    )
    with ht.open_events(write_pictures(tmp_path / "red.rtdc", images)) as events:
        assistant, labels = Assistant(events), events.labels("burr")
        labels.set([np.argmax(burr)], True)
        for _ in range(14):  # 15% of the cells
            page = assistant.likeliest("burr")[:20]
            labels.set(page, burr[page])
        assert np.nansum(labels.values) >= 0.9 * burr.sum()


@pytest.mark.parametrize(
    ("name", "channel"),
    [
        ("blood_dense", None),
        ("no_positions", None),
        ("scalars_only", None),
        ("red_cells_holograms", "phase"),
        ("red_cells_holograms", "hologram"),
    ],
)
def test_real_measurements_are_put_in_order(real_data, tmp_path, name, channel):
    with ht.open_events(shutil.copy(real_data / f"rtdc/{name}.rtdc", tmp_path)) as events:
        events.labels("a").set([0], True)
        order = Assistant(events, channel).likeliest("a").tolist()
        assert order != sorted(order) == list(range(1, len(events)))


def test_a_script_need_not_say_that_it_labels_in_the_models_order(shapes):
    labels = shapes.labels("lobed")
    labels.set([3], True)
    page = Assistant(shapes).likeliest("lobed")[:10]
    labels.set([0], False, how="key")
    assert not is_biased(shapes, "lobed")
    labels.set(page, LOBED[page])
    with ht.open_events(shapes.path) as again:
        assert is_biased(again, "lobed")
    labels.undo()
    assert not is_biased(shapes, "lobed")
