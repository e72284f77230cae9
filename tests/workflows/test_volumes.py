"""Other instruments' tomograms, against balls of known volume and mass."""

import csv

import h5py
import mrcfile
import numpy as np
import pytest
import tifffile
from scipy.io import savemat
from scipy.special import erfc

import napari_holotomo as ht
from napari_holotomo.cli.main import run
from napari_holotomo.workflows.kinds.files import FileKind, file_kind

MEDIUM, CONTRAST, SIDES_UM = 1.337, 0.03, (0.3, 0.15, 0.15)
WATER = ht.Optics(medium_index=MEDIUM)


def balls(shape, *places_and_radii_um):
    grid = np.meshgrid(*map(lambda n, um: np.arange(n) * um, shape, SIDES_UM), indexing="ij")
    inside = np.zeros(shape)
    for *centre, radius in places_and_radii_um:
        distance = np.sqrt(sum((axis - c) ** 2 for axis, c in zip(grid, centre, strict=True)))
        inside = np.maximum(inside, erfc((distance - radius) / 0.15) / 2)
    noise = np.random.default_rng(0).normal(0, 3e-4, shape)
    return (MEDIUM + CONTRAST * inside + noise).astype(np.float32)


RI = balls((24, 50, 60), (3.5, 3.5, 5, 2.4))
COUNTS = np.rint(RI * 10_000).astype(np.uint16)


def imagej(path):
    metadata = {"axes": "ZYX", "unit": "um", "spacing": 0.3}
    tifffile.imwrite(path, COUNTS, imagej=True, resolution=(1 / 0.15,) * 2, metadata=metadata)


def ome(path):
    metadata = {"axes": "CZYX", "PhysicalSizeZ": 300, "PhysicalSizeZUnit": "nm"}
    metadata |= {"PhysicalSizeX": 0.15, "PhysicalSizeY": 0.15}
    tifffile.imwrite(path, np.stack([RI, RI * 0 + 7]), ome=True, metadata=metadata)


def hdf5(path):
    with h5py.File(path, "w") as file:
        file["scan/n"] = RI.T
        file["scan/n"].attrs.update(axes="xyz", element_size_um=SIDES_UM[::-1])


def mrc(path):
    with mrcfile.new(path, RI.transpose(1, 2, 0).copy()) as file:
        file.header.maps, file.header.mapr, file.header.mapc = 2, 1, 3
        file.header.mz, file.header.my, file.header.mx = RI.shape
        file.voxel_size = (1500, 1500, 3000)


def matlab_5(path):
    savemat(path, {"s": {"tomo": RI.transpose(1, 2, 0), "dx": 0.15, "dy": 0.15, "dz": 0.3}})


def matlab_73(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        file["data"] = RI.transpose(0, 2, 1)
        for name, value in {"resx": 0.15, "resy": 0.15, "resz": 0.3}.items():
            file[name] = [[value]]


def tomocube(path, tiled=False):
    with h5py.File(path, "w") as file:
        group = file.create_group("Data/3D")
        group.attrs.update({f"Resolution{a}": [um] for a, um in zip("ZYX", SIDES_UM, strict=True)})
        file.create_group("Info/Device").attrs["RI"] = [MEDIUM]
        if not tiled:
            group["000000"] = group["000001"] = COUNTS
            return
        node = group.create_group("000000")
        node.attrs.update(RIMin=[1.33], DataSizeZ=[24], DataSizeY=[50], DataSizeX=[60])
        steps = np.pad(np.rint((RI - 1.33) * 1000).astype(np.uint8), ((0, 0), (0, 0), (0, 4)))
        for number, (first, last) in enumerate([(0, 31), (32, 59)]):
            tile = node.create_dataset(f"TILE_{number}", data=steps[..., first : first + 32])
            tile.attrs["SamplingStep"] = [1]
            for axis, a, b in zip("ZYX", (0, 0, first), (23, 49, last), strict=True):
                tile.attrs[f"DataIndexOffsetPoint{axis}"] = [a]
                tile.attrs[f"DataIndexLastPoint{axis}"] = [b]


WRITERS = {"a.tif": imagej, "a.ome.tif": ome, "a.h5": hdf5, "a.mrc": mrc, "a.mat": matlab_5}
WRITERS |= {"b.mat": matlab_73, "a.TCF": tomocube, "b.TCF": lambda path: tomocube(path, True)}


def assert_ball(row, radius_um):
    volume_fl = 4 / 3 * np.pi * radius_um**3
    assert float(row["volume_fl"]) == pytest.approx(volume_fl, rel=0.03)
    assert float(row["dry_mass_pg"]) == pytest.approx(volume_fl * CONTRAST / 0.2, rel=0.02)
    assert float(row["sphericity"]) > 0.99


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_same_ball(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    assert file_kind(path) is FileKind.VOLUME
    tomogram = ht.open_tomogram(path, None if name.endswith("TCF") else WATER)
    assert tomogram.ri.shape == (48, 50, 60) and tomogram.voxel_size_um == 0.15
    assert_ball(vars(ht.measure(tomogram)), 2.4)


def test_each_cell_gets_a_row_and_a_reason(tmp_path):
    whole = [(4, 4, 4, 2.5), (4, 4, 9.2, 1.8)]
    others = [(4, 4, 17.5, 2), (4, 11, 5, 2), (4, 11, 8.7, 2)]
    tifffile.imwrite(path := tmp_path / "a.tif", balls((28, 100, 120), *whole, *others))
    command = ["measure", str(path), "-o", str(table := tmp_path / "cells.csv")]
    assert run(command) == 2
    optics = ["--pixel-size", "0.15", "--slice-spacing", "300nm", "--medium-index", "1.335"]
    assert run(command + optics) == 0
    rows = sorted(csv.DictReader(table.read_text().splitlines()), key=lambda r: float(r["x_um"]))
    touching, cut = "touches another cell", "cut by the edge of the frame"
    assert [row["status"] for row in rows] == ["ok", touching, touching, "ok", cut]
    assert_ball(rows[0], 2.5)
    assert_ball(rows[3], 1.8)
    assert not rows[1]["volume_fl"] and not rows[4]["dry_mass_pg"]


def test_nothing_is_guessed(tmp_path):
    imagej(path := tmp_path / "a.tif")
    with pytest.raises(ht.HolotomoError, match="not state the medium index"):
        ht.open_tomogram(path)
    with pytest.raises(ht.HolotomoError, match="Check the medium index"):
        ht.open_tomogram(path, ht.Optics(medium_index=1.4))
    with pytest.raises(ht.HolotomoError, match="finished tomogram"):
        ht.open_events(path)
    path.write_bytes(path.read_bytes()[:100_000])
    with pytest.raises(ht.HolotomoError, match="cut off"):
        ht.open_tomogram(path, WATER)


def test_a_camera_near_13370_counts_is_no_tomogram(tmp_path):
    frames = np.random.default_rng(0).poisson(13_370, (12, 64, 64)).astype(np.uint16)
    tifffile.imwrite(path := tmp_path / "a.tif", frames)
    assert file_kind(path) is FileKind.RECORDING


def test_a_phase_series_opens_from_matlab(tmp_path):
    phase = RI[6:18] - np.float32(MEDIUM)
    values = {"phase": phase.transpose(1, 2, 0), "lambda": 0.532, "n_m": 1.33, "dx": 0.1, "dy": 0.1}
    savemat(path := tmp_path / "a.mat", values | {"angles_deg": np.arange(12.0) * 30})
    with ht.open_recording(path) as recording:
        np.testing.assert_array_equal(recording.frames, phase)
        assert recording.optics == ht.Optics(532, 0.1, 1.33)
        assert recording.angles[6] == pytest.approx(np.pi)


@pytest.mark.parametrize("views", [48, 106])
def test_real_mrc_series_are_phase(real_data, views):
    path = real_data / f"tumbling/cell_{views}_views.mrcs"
    assert file_kind(path) is FileKind.RECORDING
    with ht.open_recording(path) as recording:
        assert recording.kind == "phase" and recording.optics == ht.Optics()
        np.testing.assert_array_equal(recording.phase_maps().phase, mrcfile.read(path))


def test_a_real_bacterium(real_data):
    (row,) = ht.measure_volumes([real_data / "volumes/e_coli.mat"])
    # Its own voxels above half of its contrast hold 3.7 fL, and 0.67 pg with four voxels of rim.
    assert row["volume_fl"] == pytest.approx(3.7, rel=0.12)
    assert row["dry_mass_pg"] == pytest.approx(0.67, rel=0.07)
    assert row["mean_ri"] == pytest.approx(1.372, abs=0.002)  # the median of its core
    assert row["volume_fl"] == ht.measure(ht.open_tomogram(row["file"])).volume_fl
    assert 0.65 < row["sphericity"] < 0.8


def test_a_pixel_size_counts_for_the_slices_only_if_the_cell_is_round(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", RI)  # its slices are two pixels apart
    optics = ht.Optics(pixel_size_um=0.15, medium_index=MEDIUM)
    with pytest.raises(ht.HolotomoError, match="Give the slice spacing"):
        ht.measure_volumes([path], optics=optics)
    tifffile.imwrite(path, RI[:, ::2, ::2])
    (row,) = ht.measure_volumes([path], optics=ht.Optics(pixel_size_um=0.3, medium_index=MEDIUM))
    assert row["dry_mass_pg"] == pytest.approx(4 / 3 * np.pi * 2.4**3 * CONTRAST / 0.2, rel=0.02)
