import csv
import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

import napari_holotomo as ht
from napari_holotomo.cli.main import run
from napari_holotomo.simulate.samples import flow_video
from napari_holotomo.workflows.simulated_rtdc import write_simulated_rtdc

ROOT = Path(__file__).parents[2]
TRUTH = json.loads((ROOT / "sample_data/truth.json").read_text())
CELL = "sample_data/rolling_cell.tif"
ANGLES = "--angles sample_data/rolling_cell_angles.csv"
OPTICS = "--wavelength 532nm --pixel-size 0.1um --medium-index 1.335"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "sample_data", tmp_path / "sample_data")
    monkeypatch.chdir(tmp_path)


def holotomo(line):
    assert run(shlex.split(line)) == 0


def column(path, name):
    return [float(row[name]) for row in csv.DictReader(Path(path).read_text().splitlines())]


def test_the_samples_commands_give_their_truth():
    readme = Path("sample_data/README.md").read_text(encoding="utf-8").replace("\\\n", "")
    for line in re.findall(r"^holotomo (.*)", readme, re.MULTILINE):
        holotomo(line)
    masses = sorted(cell["dry_mass_pg"] for cell in TRUTH["five_cells.png"]["cells"])
    assert sorted(column("cells.csv", "dry_mass_pg")) == pytest.approx(masses, rel=0.05)
    truth = TRUTH["rolling_cell.tif"]["cells"][0]
    for name, tolerance in [("dry_mass_pg", 0.02), ("volume_fl", 0.05), ("sphericity", 0.01)]:
        assert column("results/cells.csv", name) == pytest.approx([truth[name]], rel=tolerance)
    assert (
        Path("results/cells.csv")
        .read_text()
        .startswith(
            "cell,first_frame,last_frame,status,dry_mass_pg,sphericity,volume_fl,surface_um2,"
            "equivalent_radius_um,mean_ri,ri_sd,inclusion_count,inclusion_volume_fl,"
        )
    )
    assert "\n0,0,44,ok," in Path("results/cells.csv").read_text()
    again = ht.measure(ht.read_tomogram("results/cell_0000.ome.tif"))
    assert column("results/cells.csv", "volume_fl") == [again.volume_fl]


def test_phase_feeds_tomogram_and_a_microscope_gives_the_optics():
    holotomo("microscope save mine --wavelength 0,532µm --camera-pixel 4um --magnification 40x")
    holotomo(f"phase {CELL} -o maps.ome.tif --microscope mine --medium-index 1.335")
    holotomo(f"tomogram maps.ome.tif -o stepwise {ANGLES}")
    holotomo(f"tomogram {CELL} -o direct {ANGLES} {OPTICS} --alpha 0,1")
    stepwise, direct = (
        column(f"{name}/cells.csv", "dry_mass_pg") for name in ("stepwise", "direct")
    )
    assert direct[0] == pytest.approx(2 * stepwise[0], rel=1e-4)


def test_without_optics_cells_are_in_pixels(capsys):
    holotomo("phase sample_data/five_cells.png -o maps.tif --cells cells.csv")
    assert "5 cells; dry mass needs the wavelength" in capsys.readouterr().out
    assert len(column("cells.csv", "area_px")) == 5
    assert "dry_mass" not in Path("cells.csv").read_text()
    holotomo("info maps.tif --json")
    found = json.loads(capsys.readouterr().out)
    assert (found["kind"], found["frames"], found["pixel_size_um"]) == ("phase", 1, None)


def test_real_hl60_cell(real_data):
    series, angles = (
        str(real_data / f"rotating/hl60_{name}") for name in ("series.h5", "angles.txt")
    )
    assert run(["tomogram", series, "--angles", angles, "-o", "out"]) == 0
    assert 1.351 <= column("out/cells.csv", "mean_ri")[0] <= 1.360
    assert 155 <= column("out/cells.csv", "dry_mass_pg")[0] <= 178


def test_demo_without_a_screen(capsys, monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    holotomo("demo -o demo")
    assert "no screen" in capsys.readouterr().out
    with Image.open("demo/summary.png") as picture:
        assert np.asarray(picture).std() > 20
    assert Path("demo/cells.csv").read_text().count(",ok,") == 6
    masses = sorted(truth.dry_mass_pg for truth in flow_video().truths)
    assert sorted(column("demo/cells.csv", "dry_mass_pg")) == pytest.approx(masses, rel=0.03)
    assert "3 against 3" in Path("demo/experiment/report.html").read_text("utf-8")
    assert run(["demo", "-o", "demo"]) == 2
    holotomo("info demo/cell_0000.ome.tif")
    assert re.search("Holds +tomogram", capsys.readouterr().out)
    assert run(["view"]) == 2


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("phase absent.tif -o out", "absent.tif: There is no such file"),
        ("phase blank.tif -o out", "blank.tif: .*fringes"),
        ("phase nan.npy -o new/out", "nan.npy: .*NaN"),
        (f"phase {CELL} -o out --wavelength 532m", "rolling_cell.tif: .*532m.* not plausible"),
        (f"phase {CELL} -o out --reference sample_data/five_cells.png", "five_cells.png: .*768"),
        (f"phase {CELL} -o out --reference blank.tif", "blank.tif: The reference has no fringes"),
        (f"phase {CELL} -o out --method magic", "no method 'magic'"),
        (f"phase {CELL} -o out --microscope lost", 'no microscope called "lost"'),
        (f"phase {CELL} -o out --alpha 190", "not plausible"),
        (f"phase {CELL} -o blank.tif", "blank.tif: This file exists"),
        (f"phase {CELL} -o {CELL} --overwrite", "is an input"),
        (f"phase {CELL} -o out --cells sample_data", "is a folder"),
        (f"phase {CELL}", "Missing option"),
        (f"tomogram {CELL} -o out {ANGLES}", "--wavelength, --pixel-size, --medium-index"),
        (f"tomogram {CELL} -o out {OPTICS} --angles few.txt", "few.txt: There are 3 angles .* 45"),
        (f"tomogram empty.npy -o out {OPTICS} {ANGLES}", "empty.npy: .*[Nn]o cell"),
        (f"tomogram {CELL} -o blank.tif {OPTICS} {ANGLES}", "is a file, not a folder"),
        (f"tomogram {CELL} -o out --algorithm art", "'art' is not one of"),
        (f"tomogram {CELL} -o out {OPTICS} --device abacus", "no device 'abacus'"),
        (f"tomogram {CELL} -o out {OPTICS} {ANGLES} --input flow", "takes no angles"),
        ("view absent.tif", "absent.tif: There is no such file"),
        ("tomograph", "No such command"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(line, message, capsys):
    frames = tifffile.imread(CELL).astype(np.float32)
    frames[40, 5, 5] = np.nan
    np.save("nan.npy", frames)
    np.save("empty.npy", [tifffile.imread("sample_data/rolling_cell_reference.tif")] * 45)
    tifffile.imwrite("blank.tif", np.full((160, 160), 90, np.uint8))
    Path("few.txt").write_text("0\n1.5\n3\n")
    before = sorted(Path().rglob("*"))
    assert run(shlex.split(line)) == 2
    out, error = capsys.readouterr()
    assert not out and error.count("\n") == 1 and re.search(message, error)
    assert sorted(Path().rglob("*")) == before


def process(*arguments, before="pass"):
    code = f"{before}\nfrom napari_holotomo.cli.main import main\nraise SystemExit(main())"
    return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)


def test_the_process_ends_cleanly_after_writing_a_measurement():
    """HDF5 crashes at the exit if Python has not freed its objects by then."""
    write_simulated_rtdc("cells.rtdc", 200, distinct=5)
    gate = "sample_data/round_cells.poly"
    assert process("gate", "cells.rtdc", "--gate", gate, "-o", "round.rtdc").returncode == 0


def test_the_decoders_complaints_stay_off_stderr():
    Path("cut.tif").write_bytes(Path(CELL).read_bytes()[:20_000])
    result = process("info", "cut.tif")
    assert result.returncode == 2
    assert re.fullmatch("Error: cut.tif: The file is cut off.*\n", result.stderr)


@pytest.mark.skipif(sys.platform == "win32", reason="limits the file size with setrlimit")
def test_a_full_disk():
    limit = "import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (50_000, 50_000))"
    result = process("phase", CELL, "-o", "out/maps.tif", before=limit)
    assert result.returncode == 2 and not Path("out").exists()
    assert re.fullmatch("Error: out/maps.tif: This cannot be written.*\n", result.stderr)


def test_help_loads_no_numerics():
    report = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    result = process("--help", before=report)
    assert "tomogram" in result.stdout
    assert not {"numpy", "napari", "qtpy"} & set(result.stderr.split())
