"""Corrected outlines and other programs' masks, in tables, commands and events."""

import json
import os
import subprocess
import sys
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image

import napari_holotomo as ht
from napari_holotomo.cli.main import run
from napari_holotomo.core.units import parse_focus_um
from napari_holotomo.events.sources import crops
from napari_holotomo.holography.outline_edits import delete, fill, merge, split
from napari_holotomo.io.tables.writer import table_outputs
from napari_holotomo.workflows.outlines import CorrectedOutlines, GivenOutlines, on_grid
from tests.holography.recorder import OPTICS, record, sphere_phase

SHAPE = (240, 320)
CENTRES = [(70, 80), (160, 230)]
TYPED = ["--wavelength", "647nm", "--pixel-size", "0.139um", "--medium-index", "1.335"]
PHASES = [
    sphere_phase(SHAPE, centre, 30, peak) for centre, peak in zip(CENTRES, (2, 3), strict=True)
]
MASSES_PG = [phase.sum() * 0.139**2 * 0.647 / (2 * np.pi * 0.2) for phase in PHASES]


def discs(numbers=(7, 300), centres=CENTRES, radius=30):
    y, x = np.indices(SHAPE)
    inside = [np.hypot(y - cy, x - cx) < radius for cy, cx in centres]
    return np.select(inside, numbers).astype(np.uint16)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "frames").mkdir()
    for seed, name in enumerate("ab"):
        hologram = record(np.exp(1j * sum(PHASES)), seed=seed)
        tifffile.imwrite(tmp_path / "frames" / f"{name}.tif", hologram)
    return tmp_path / "frames"


@pytest.fixture
def source(folder):
    with ht.open_recording(folder) as recording:
        yield ht.PhaseSource(recording, OPTICS)


def correct(path, by_frame):
    with ht.open_recording(path) as recording, closing(CorrectedOutlines(recording)) as outlines:
        outlines.put(by_frame)


def phase_command(path, *options):
    out, cells = path.parent / "out.ome.tif", path.parent / "cells.csv"
    arguments = ["phase", path, "-o", out, "--cells", cells, "--overwrite", *TYPED, *options]
    assert run(list(map(str, arguments))) == 0
    return pd.read_csv(cells), json.loads(table_outputs(cells)[1].read_text())


def test_masks_as_other_programs_save_them(source, tmp_path):
    mask, on_map = discs(), on_grid(discs(), source.map_shape)
    tifffile.imwrite(tmp_path / "camera.TIF", mask)
    tifffile.imwrite(tmp_path / "fiji.tif", np.stack([on_map, on_map]).astype("f4"), imagej=True)
    Image.fromarray(mask).save(tmp_path / "a_cp_masks.png")
    np.save(tmp_path / "napari.npy", np.stack([mask, mask])[:, None].astype(np.int64))
    np.save(tmp_path / "a_seg.npy", {"masks": mask, "diameter": np.float32(3), "file": tmp_path})
    for name in ("camera.TIF", "fiji.tif", "a_cp_masks.png", "napari.npy", "a_seg.npy"):
        given = GivenOutlines(tmp_path / name, source)
        np.testing.assert_array_equal(given.get(1, source.map_shape), on_map, name)
    Image.fromarray(mask > 0).convert("RGB").save(tmp_path / "binary.png")
    numbered = GivenOutlines(tmp_path / "binary.png", source).get(0, SHAPE)
    np.testing.assert_array_equal(numbered, discs((1, 2)))


def test_a_folder_s_masks_go_by_the_frames_names(source, tmp_path):
    (masks := tmp_path / "masks").mkdir()
    for name, numbers in (("0", (9, 8)), ("a", (3, 4)), ("b", (5, 6))):
        Image.fromarray(discs(numbers)).save(masks / f"{name}_cp_masks.png")
    assert [GivenOutlines(masks, source).get(n, SHAPE).max() for n in (0, 1)] == [4, 6]
    (masks / "b_cp_masks.png").unlink()
    with pytest.raises(ht.HolotomoError, match="no mask for b"):
        GivenOutlines(masks, source)


def test_what_is_no_mask_is_refused(source, folder):
    for masks, cause in (
        (discs()[:200], "must be 320 × 240"),
        (discs().T, "must be 320 × 240"),
        (np.stack([discs()] * 3), "number of masks"),
        (discs() / 7, "whole numbers"),
        (folder / "a.tif", "a picture"),
        (folder / "missing.png", "no such file"),
    ):
        with pytest.raises(ht.HolotomoError, match=cause):
            GivenOutlines(masks, source)


def test_a_pickle_in_a_mask_file_is_not_run(source, tmp_path):
    class Call:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    np.save(tmp_path / "a_seg.npy", {"masks": discs(), "other": Call()})
    assert GivenOutlines(tmp_path / "a_seg.npy", source).get(0, SHAPE).max() == 300
    assert not (tmp_path / "ran").exists()


def test_the_command_takes_outlines_the_other_sideband_and_a_focus(folder, tmp_path, capsys):
    tifffile.imwrite(mask := tmp_path / "mask.tif", discs())
    table, first = phase_command(folder, "--outlines", mask, "--focus", "0")
    assert table["cell"].tolist() == [7, 300] * 2
    assert table["dry_mass_pg"].tolist() == pytest.approx(MASSES_PG * 2, rel=0.03)
    assert first["inputs"]["outlines"]["path"] == str(mask)

    options = "--outlines", mask, "--sideband", "other", "--focus", "-0,002 mm"
    table, second = phase_command(folder, *options)
    one, other = (each["settings"]["sideband_cycles_per_px"] for each in (first, second))
    assert (other["fy"], other["fx"]) == pytest.approx((-one["fy"], -one["fx"]), abs=0.002)
    assert second["settings"]["focus"] == "-2 µm"
    with ht.open_recording(tmp_path / "out.ome.tif") as saved:
        assert saved.provenance["focus_um"] == pytest.approx([-2, -2])
        assert saved.phase_maps().phase.min() < -2.5

    assert run(["phase", str(folder), "-o", str(tmp_path / "x.tif"), "--focus", "1mm"]) != 0
    assert "--focus needs the wavelength" in capsys.readouterr().err
    assert parse_focus_um("1.6mm") == 1600
    with pytest.raises(ht.HolotomoError, match="unit"):
        parse_focus_um("1.6")


def test_corrections_survive_a_kill_and_follow_their_frame(folder, tmp_path):
    np.save(tmp_path / "mask.npy", discs((1, 0)).astype(np.int32) * 446_400)
    code = (
        "import os, sys, numpy as np, napari_holotomo as ht\n"
        "from napari_holotomo.workflows.outlines import CorrectedOutlines\n"
        "outlines = CorrectedOutlines(ht.open_recording(sys.argv[1]))\n"
        "outlines.put({0: np.load(sys.argv[2])})\n"
        "os._exit(9)"
    )
    assert subprocess.call([sys.executable, "-c", code, folder, tmp_path / "mask.npy"]) == 9
    (folder / "a.tif").rename(folder / "c.tif")
    table, made = phase_command(folder, "--focus", "0.5um")
    assert table[["frame", "cell"]].values.tolist() == [[0, 1], [0, 2], [1, 446_400]]
    assert table["dry_mass_pg"][2] == pytest.approx(MASSES_PG[0], rel=0.03)
    assert made["outlines"]["corrected_frames"] == [1]


def test_a_label_stays_on_its_cell_when_outlines_are_corrected(folder):
    with ht.open_events(folder, OPTICS) as events:
        events.labels("alive").set([0, 1, 2, 3], [1, 0, 1, 0])
    # The first cell grows far to one side, and comes last. A new cell takes the first row.
    grown = discs((9, 2, 9, 1), [*CENTRES, (70, 135), (190, 60)])
    correct(folder, {0: grown, 1: discs((0, 5))})
    with ht.open_events(folder) as events:
        np.testing.assert_array_equal(events.labels("alive").values, [np.nan, 0, 1, 0])
        assert events["frame"].tolist() == [0, 0, 0, 1]
        assert events["area_um2"][2] > 1.9 * events["area_um2"][1]
        assert np.ptp(events.outline(2), axis=0)[1] > 1.7 * np.ptp(events.outline(2), axis=0)[0]
        assert "not in frames now" in events.notes[-1]  # the deleted cell's


def test_the_label_of_a_pair_goes_to_neither_of_its_cells(folder):
    pair = [(120, 130), (120, 188)]
    correct(folder, {0: discs((1, 1), pair), 1: discs((0, 0))})
    with ht.open_events(folder, OPTICS) as events:
        events.labels("doublet").set(0, True)
    correct(folder, {0: discs((1, 2), pair)})
    with ht.open_events(folder) as events:
        assert np.isnan(events.labels("doublet").values).tolist() == [True, True]
    correct(folder, {0: discs((4, 4), pair)})
    with ht.open_events(folder) as events:
        assert events.labels("doublet").values.tolist() == [1]


def test_clumps_can_be_labelled_but_have_no_readouts(folder, monkeypatch):
    def with_a_clump(*arguments, **options):
        cells = ht.measure_cells(*arguments, **options)
        cells.table["status"] = np.array(["clump", "ok"])
        return cells

    monkeypatch.setattr(crops, "measure_cells", with_a_clump)
    with ht.open_events(folder, OPTICS) as events:
        assert events.status == ["clump", "ok"] * 2
        assert events["clump"].tolist() == [1, 0] * 2
        assert np.isnan(events["area_um2"]).tolist() == [True, False] * 2
        assert np.nanmean(events["dry_mass_pg"]) == pytest.approx(MASSES_PG[1], rel=0.03)
        assert "clump: 2" in events.notes[-1]
        assert events.crop(0).max() > 1.5


def test_split_merge_fill_and_delete():
    labels = discs((1, 2))
    np.testing.assert_array_equal(fill(labels - discs((1, 0), radius=27), 1), labels)
    halves = split(labels, np.array([(-20, 85), (70.2, 85), (130, 85)]))
    np.testing.assert_array_equal(halves > 0, labels > 0)
    assert (halves[70, 60], halves[70, 100], halves[160, 230]) == (1, 3, 2)
    np.testing.assert_array_equal(split(labels, np.array([(0, 53), (130, 53)])), labels)
    np.testing.assert_array_equal(merge(halves, np.array([(70, 100), (70, 60)])), labels)
    np.testing.assert_array_equal(delete(labels, np.array([(70, 80)])), discs((0, 2)))


def test_events_have_the_chosen_method_and_alpha_and_no_mass_for_a_cut_cell(tmp_path, monkeypatch):
    def too_high(model, fields, device):  # stands in for the network
        phase = np.angle(fields)
        return 1.01 * (phase - np.median(phase, axis=(1, 2), keepdims=True))

    monkeypatch.setattr("napari_holotomo.learning.run.predict", too_high)
    phase = PHASES[0] + sphere_phase(SHAPE, (230, 230), 30, 2)
    np.save(path := tmp_path / "a.npy", [record(np.exp(1j * phase))] * 2)
    with ht.open_events(path, OPTICS) as events:
        assert events.status == ["ok", "cut off"] * 2
        classical = events["dry_mass_pg"]
    assert classical == pytest.approx([MASSES_PG[0], np.nan] * 2, rel=0.03, nan_ok=True)

    ht.open_events(path, choices={"can": True, "can_frames": [1], "alpha_ml_per_g": 0.18}).close()
    with ht.open_events(path) as events:  # the choices are remembered
        first, second = events["dry_mass_pg"][::2]
        assert events.metadata["phase"]["method"] == "can"
    with ht.open_recording(path) as recording:
        maps = ht.PhaseSource(recording, OPTICS, method="can").reconstruct([1])
    assert second == pytest.approx(ht.measure_cells(maps, 0, 0.18).table["dry_mass_pg"][0])
    assert first == pytest.approx(classical[0] * 0.2 / 0.18) and first != pytest.approx(second)
