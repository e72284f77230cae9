"""Untidy folders, unfinished recordings and colour cameras give the clean file's result."""

import csv
import shutil
from pathlib import Path
from xml.etree import ElementTree

import h5py
import numpy as np
import pytest
import tifffile
from PIL import Image

import napari_holotomo as ht
from napari_holotomo.cli.main import run
from napari_holotomo.figures import drawing
from napari_holotomo.io.tables.writer import csv_rows
from napari_holotomo.workflows.tomogram import angles_for
from tests.events.files import write_rtdc


def frames_of(path):
    with ht.open_recording(path) as recording:
        return recording.frames[:], recording.notes


@pytest.mark.parametrize("suffix", [".PNG", ".tif", ".bmp"])
@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_folder_whose_last_image_is_half_written(stack, tmp_path, suffix, kept):
    for index, frame in enumerate(stack[:5]):
        Image.fromarray(frame).save(last := tmp_path / f"Zelle ä {index}{suffix}")
    last.write_bytes(last.read_bytes()[: int(kept * last.stat().st_size)])
    for stray in ("Thumbs.db", ".DS_Store", f"._{last.name}", "notes.txt"):
        (tmp_path / stray).write_bytes(b"stray")
    for given in (tmp_path, sorted(tmp_path.iterdir())):
        frames, (note,) = frames_of(given)
        np.testing.assert_array_equal(frames, stack[:4])
        assert "first 4 frames" in note


def test_only_the_last_of_several_stacks_may_stop_early(stack, tmp_path):
    for number, part in enumerate(np.split(stack, 2)):
        tifffile.imwrite(tmp_path / f"{number}.tif", part, imagej=True)
    cut = (tmp_path / "1.tif").read_bytes()[:-3000]
    (tmp_path / "1.tif").write_bytes(cut)
    frames, notes = frames_of(tmp_path)
    assert notes and np.array_equal(frames, stack[:11])
    (tmp_path / "0.tif").write_bytes(cut)
    with pytest.raises(ht.HolotomoError, match=r"0\.tif: The file is cut off"):
        frames_of(tmp_path)


def save_hdf5(path, stack):
    with h5py.File(path, "w") as file:
        file["frames"] = stack


@pytest.mark.parametrize(
    ("name", "save"), [("a.npy", np.save), ("a.tif", tifffile.imwrite), ("a.h5", save_hdf5)]
)
def test_space_that_was_reserved_and_not_filled(stack, tmp_path, name, save):
    reserved = np.concatenate([stack, np.zeros((30, 45, 62), np.uint8)])
    reserved[11, 20:] = 0
    save(tmp_path / name, reserved)
    with ht.open_recording(tmp_path / name) as recording:
        np.testing.assert_array_equal(recording.frames, stack[:11])
        np.testing.assert_array_equal(angles_for(recording, np.arange(42)), np.arange(11))
    reserved[:, -1] = 0  # a black border
    save(tmp_path / name, reserved[:12])
    assert frames_of(tmp_path / name)[1] == []


def test_a_tiff_that_is_cut_anywhere_among_its_directories(stack, tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", stack[:5], metadata=None)
    whole = path.read_bytes()
    for lost in range(1, 400, 3):
        path.write_bytes(whole[:-lost])
        np.testing.assert_array_equal(frames_of(path)[0], stack[:5])


def test_an_imagej_stack_over_4_gb(tmp_path):
    frame, count = (np.arange(2**20).reshape(1024, 1024) | 1).astype(">u2"), 2100
    note = f"ImageJ=1.54f\nimages={count}\nslices={count}\n"
    path = tmp_path / "big.TIF"
    tifffile.imwrite(path, frame, byteorder=">", description=note, metadata=None)
    if not hasattr(path.stat(), "st_blocks"):
        pytest.skip("the file would not be sparse")
    with path.open("r+b") as stream:
        stream.seek(path.stat().st_size + (count - 2) * frame.nbytes)
        stream.write(frame[::-1].tobytes())
    with ht.open_recording(path) as recording:
        assert (len(recording), recording.notes) == (count, [])
        np.testing.assert_array_equal(recording.frames[-1], frame[::-1])
    path.unlink()


def grey_levels(values):
    return np.clip(np.rint(values), 0, 255).astype(np.uint8)


def bayer(gains, exposure=1.0):
    def record(light):
        sites = np.tile(np.reshape(gains, (2, 2)), light.shape)[: len(light), : light.shape[1]]
        noise = np.random.default_rng(0).normal(5, 1, light.shape)
        return grey_levels(exposure * light * sites + noise)

    return record


def with_hot_pixels(light):
    frame = np.rint(4 * light).astype(np.uint16)
    frame.flat[np.random.default_rng(0).choice(frame.size, 12)] = 65535
    return frame


CAMERAS = {
    "hot pixels": (with_hot_pixels, 0.003),
    "12 bits, shifted up": (lambda light: np.rint(16 * light).astype(np.uint16) << 4, 0.003),
    "signed 16 bits": (lambda light: (250 * light - 2**15).astype(np.int16), 0.003),
    "saturated": (lambda light: grey_levels(1.4 * light), 0.01),
    "red laser": (lambda light: grey_levels(light[..., None] * [1, 0.12, 0.02]), 0.003),
    "red saturated": (lambda light: grey_levels(light[..., None] * [2.5, 0.5, 0.1]), 0.01),
    "Bayer, green laser": (bayer([0.08, 1, 1, 0.25]), 0.05),
    "Bayer, red laser": (bayer([1, 0.15, 0.15, 0.03]), 0.05),
    "Bayer, saturated": (bayer([0.15, 1, 1, 0.25], 1.5), 0.05),
}


def dry_mass_pg(path):
    with ht.open_recording(path) as recording:
        maps = ht.reconstruct_phase(recording.frames, ht.Optics(633, 0.107, 1.335))
    return ht.measure_cells(maps).table["dry_mass_pg"].max()


@pytest.mark.parametrize("name", ["hl60_with_background.npz", "sphere_series.h5"])
def test_other_cameras_give_the_same_dry_mass(real_data, tmp_path, name):
    light = frames_of(real_data / "off_axis" / name)[0][0].astype(float)
    light *= 250 / light.max()
    tifffile.imwrite(path := tmp_path / "細胞 1.TIF", grey_levels(light))
    clean = dry_mass_pg(path)
    for camera, (record, tolerance) in CAMERAS.items():
        tifffile.imwrite(path, record(light))
        assert dry_mass_pg(path) == pytest.approx(clean, rel=tolerance), camera


def test_a_command_tells_of_a_cut_and_writes_the_name_as_typed(real_data, tmp_path, capsys):
    hologram = np.load(real_data / "off_axis/hl60_with_background.npz")["data"]
    (folder := tmp_path / "Läufe 2").mkdir()
    with (path := folder / "細胞.NPY").open("wb") as stream:
        np.save(stream, [hologram] * 3)
        stream.truncate(stream.tell() - 100)
    assert run(["phase", str(path), "-o", str(folder / "Phase ä.OME.TIF")]) == 0
    printed = capsys.readouterr()
    assert "2 phase maps" in printed.out
    assert printed.err == "Note: 細胞.NPY is cut short: only its first 2 frames are complete.\n"
    assert len(frames_of(folder / "Phase ä.OME.TIF")[0]) == 2


def test_a_recording_that_is_overwritten_while_open(stack, tmp_path):
    np.save(path := tmp_path / "a.npy", stack)
    with ht.open_recording(path) as recording:
        with path.open("ab") as stream:
            stream.write(stack.tobytes())
        np.testing.assert_array_equal(recording.frames[3], stack[3])
        np.save(path, stack[::-1])
        with pytest.raises(ht.HolotomoError, match=r"a\.npy: The file has been overwritten"):
            recording.frames[3]


def test_a_measurement_that_is_overwritten_while_open(real_data, tmp_path):
    path = shutil.copyfile(real_data / "rtdc/blood_2021.rtdc", tmp_path / "Blut ä.RTDC")
    with ht.open_events(path) as events:
        image = events.images[3]
        with path.open("r+b") as stream, h5py.File(stream, "r+") as file:  # as DCTag does
            file["events/userdef1"] = np.ones(len(events))
        np.testing.assert_array_equal(events.images[3], image)
        shutil.copyfile(real_data / "rtdc/blood_dense.rtdc", path)
        for read in (lambda: events.images[5], lambda: events["bright_avg"]):
            with pytest.raises(ht.HolotomoError, match="overwritten"):
                read()


def test_gates_side_by_side_are_not_intersected(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_rtdc(Path("a.rtdc"))
    with ht.open_events("a.rtdc") as events:
        area = events["area_um"]
    low, middle, high = np.percentile(area, [20, 50, 80])
    cells = ht.Gate.range("area_um", low, high, "cells")
    small = ht.Gate.range("area_um", 0, middle, "small", parent=cells.id)
    ht.write_poly(
        "g.POLY", [cells, small, ht.Gate.above("area_um", middle, "big", parent=cells.id)]
    )
    command = ["gate", "a.rtdc", "--gate", "g.POLY", "-o", "out.CSV"]
    assert run(command) == run([*command, "--name", "round"]) == 2
    assert capsys.readouterr().err.count('"cells / small", "cells / big"') == 2
    assert run([*command, "--name", "big"]) == 0
    found = np.loadtxt("out.CSV", delimiter=",", skiprows=1, usecols=0)
    np.testing.assert_array_equal(found, np.flatnonzero((area > middle) & (area <= high)))


NAMES = ["=1+1", " @SUM(A1)", "a\r=1+1", "<b>a</b> & $x$", "</text><script>", "a\x01\udcff"]


def test_names_stay_text_in_csv_and_svg(tmp_path):
    with csv_rows(tmp_path / "a.csv", NAMES) as add:
        add(dict(zip(NAMES, NAMES, strict=True)))
    with (tmp_path / "a.csv").open(newline="", encoding="utf-8-sig") as stream:
        header, row = csv.reader(stream)
    assert header == row and row[:4] == ["'=1+1", "' @SUM(A1)", "a =1+1", NAMES[3]]
    panel = drawing.Panel([drawing.Marker(1, name) for name in NAMES], NAMES[4], NAMES[5])
    drawing.save_figure(tmp_path / "Plot.SVG", [panel], {"": {"name": NAMES}}, title=NAMES[3])
    assert "Plot.SVG" in [path.name for path in tmp_path.iterdir()]
    texts = [node.text for node in ElementTree.parse(tmp_path / "Plot.SVG").iterfind(".//{*}text")]
    assert {NAMES[0], NAMES[3], NAMES[4]} <= set(texts)
