import csv

import numpy as np
import pytest
import tifffile
from qtpy.QtCore import QPoint, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QInputDialog

from napari_holotomo.gui.shell.napari_window import PLUGIN
from napari_holotomo.io.microscopes import saved_microscopes
from napari_holotomo.io.recordings.frames import Frames
from napari_holotomo.io.recordings.recording import open_recording
from napari_holotomo.simulate.samples import crowded_field
from napari_holotomo.workflows.phase import PhaseSource

PHASE = "Phase (rad)"


def test_a_series_shows_its_phase_and_can_be_scrolled_tuned_and_saved(
    window, series, sample, tmp_path, monkeypatch
):
    window.open(series)
    dock, layers = window.holograms, window.layers
    assert window.visible == {PHASE, "Cells", "Cell numbers"}
    assert float(dock.cells.table.rows[0][-1]) == pytest.approx(sample.truth.dry_mass_pg, rel=0.03)
    assert {str(layer.units[-1]) for layer in layers} == {"micrometer"}
    field_um = sample.holograms.shape[-1] * sample.optics.pixel_size_um
    for name in ("Recording", PHASE, "Cells"):
        assert layers[name].data.shape[-1] * layers[name].scale[-1] == pytest.approx(field_um)

    for frame in range(1, 31):
        window.viewer.dims.set_point(0, frame)
    window.wait()
    with open_recording(series) as recording:
        expected = PhaseSource(recording).reconstruct([30]).phase[0]
    np.testing.assert_allclose(layers[PHASE].data, expected, atol=1e-4)
    assert dock.cells.heading.said == "1 cell in frame 30"

    window.click(dock.tuning.toggleButton())
    window.settle()
    focus, found = dock.focus, dock.focus.number.value
    middle = focus.slider.rect().center()
    window.drag(focus.slider, middle, middle + QPoint(30, 0))
    assert not focus.automatic.value
    assert found + 0.2 < focus.number.value < found + 10
    focus.number.value = 8
    assert dock.cells.table.rows == []
    window.wait()
    assert np.abs(layers[PHASE].data - expected).max() > 0.3

    sideband = window.workspace.holograms.source.reconstructor.sideband
    window.drag_in_plot(dock.spectrum, (sideband.fx, sideband.fy), (-sideband.fx, -sideband.fy))
    assert layers[PHASE].data.min() < -3
    window.click(dock.automatic_button)
    np.testing.assert_allclose(layers[PHASE].data, expected, atol=1e-4)

    dock.picture.value = "Amplitude"
    assert window.visible == {"Amplitude"}
    assert np.median(layers["Amplitude"].data) == pytest.approx(1, abs=0.05)

    window.answer(tmp_path / "cells.csv")
    window.click(dock.cells.save_cells_button)
    with (tmp_path / "cells.csv").open(encoding="utf-8-sig") as stream:
        saved = {row["frame"]: float(row["dry_mass_pg"]) for row in csv.DictReader(stream)}
    assert len(saved) == len(sample.holograms)
    assert f"{saved['30']:.1f}" == dock.cells.table.rows[0][-1]

    read, original = set(), Frames.__getitem__
    monkeypatch.setattr(Frames, "__getitem__", lambda f, key: read.add(key) or original(f, key))
    dock.picture.value = "Recording"
    window.viewer.dims.ndisplay = 3
    assert read == {30}


def test_optics_are_never_guessed_nor_carried_to_the_next_file(
    window, sample, tmp_path, monkeypatch
):
    first, second = tmp_path / "first µ.tif", tmp_path / "second.TIF"
    for path, frame in ((first, 0), (second, 9)):
        tifffile.imwrite(path, sample.holograms[frame])
    window.open(first)
    dock = window.holograms
    fields, table = dock.optics.fields, dock.cells.table
    assert dock.name.said == first.name
    assert "mass" not in "".join(table.header)
    assert {str(layer.units[-1]) for layer in window.layers} == {"pixel"}

    window.type(fields["pixel_size"], "85 nm")
    window.type(fields["wavelength"], "0,532 um")
    assert float(table.rows[0][-1]) == pytest.approx(sample.truth.dry_mass_pg, rel=0.03)
    window.click(dock.cells.copy_button)
    assert QApplication.clipboard().text().splitlines()[1].split("\t") == table.rows[0]
    monkeypatch.setattr(QInputDialog, "getText", lambda *_: ("Bench", True))
    window.click(dock.optics.save_button)
    assert saved_microscopes()["Bench"].pixel_size_um == 0.085

    fields["medium_index"].native.setFocus()
    QTest.keyClicks(fields["medium_index"].native, "1.4")
    window.drop(second)
    assert table.rows == []
    assert window.visible == set()
    window.wait()
    assert dock.name.said == "second.TIF"
    assert {field.value for field in fields.values()} == {""}
    assert "mass" not in "".join(table.header)
    dock.optics.microscope.native.textActivated.emit("Bench")
    window.wait()
    assert "mass" in table.header[-1]


def test_bad_input_gets_one_message_and_no_numbers(window, series, sample, tmp_path):
    def refused(words):
        assert words in dock.status.message.said
        assert dock.status.message.isVisible()
        assert dock.cells.table.rows == []
        assert window.visible <= {"Recording"}

    window.open(series)
    dock = window.holograms
    window.type(dock.optics.fields["wavelength"], "532 m")
    refused("532 m")
    window.type(dock.optics.fields["wavelength"], "<b>green</b>")
    refused("<b>green</b>")
    assert dock.status.message.textFormat() == Qt.TextFormat.PlainText
    window.type(dock.optics.fields["wavelength"], "532 nm")
    assert not dock.status.message.isVisible()

    tifffile.imwrite(tmp_path / "small.tif", sample.reference[:100])
    window.answer(tmp_path / "small.tif")
    window.click(dock.reference.choose_button)
    refused("small.tif")
    window.click(dock.reference.clear_button)
    assert len(dock.cells.table.rows) == 1

    np.save(tmp_path / "noise.npy", np.random.default_rng(0).poisson(90, (128, 128)))
    window.open(tmp_path / "noise.npy")
    window.choose(dock.kind, "off-axis")
    refused("fringes")

    (tmp_path / "cut.npz").write_bytes(series.read_bytes()[:5000])
    window.open(tmp_path / "cut.npz")
    refused("cut.npz")
    assert len(window.layers) == 0


def test_the_samples_open_and_the_dock_follows_the_theme(window):
    for name in ("rolling_cell", "cell_field"):
        window.viewer.open_sample(PLUGIN, name)
        window.wait()
    dock = window.holograms
    masses = sorted(truth.dry_mass_pg for truth in crowded_field().truths)
    shown = sorted(float(row[-1]) for row in dock.cells.table.rows)
    np.testing.assert_allclose(shown, masses, rtol=0.05)
    assert not window.workspace.browse_obstacle()
    assert [layer.name for layer in window.layers] == ["Recording", PHASE, "Cells", "Cell numbers"]
    dark = dock.spectrum.backgroundBrush().color().lightness()
    window.viewer.theme = "light"
    QApplication.processEvents()
    assert dark < 100 < dock.spectrum.backgroundBrush().color().lightness()
    assert dock.scroll_area.widget().width() <= dock.scroll_area.viewport().width()
