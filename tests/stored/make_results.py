"""Write simulated tables, figures and other small files: `make_results.py results/NEW.zip`.

An archive is never made again. When the version of one of these formats rises, add another.
"""

import os
import shutil
import sys
import tempfile
from contextlib import closing, redirect_stdout
from pathlib import Path

import numpy as np
from PIL import Image

import napari_holotomo as ht
from napari_holotomo.cli.main import run
from napari_holotomo.events.audit import note_ordering
from napari_holotomo.events.experiment import recent
from napari_holotomo.events.experiment.summary import save_gate_table
from napari_holotomo.io.user import save_user_name
from napari_holotomo.tomography.tomogram import Tomogram
from napari_holotomo.workflows.outlines import CorrectedOutlines
from napari_holotomo.workflows.simulated_rtdc import write_simulated_experiment
from tests.flow.video import OPTICS, Cell, Video
from tests.stored.make import SAMPLES

OUTLINES = np.array([[0, 3, 3], [-2, 0, 3]])  # cell 2 was confirmed as a single cell
BENCH, POND = "--microscope bench", "--microscope pond"
CELLS = "work/donor1_control.rtdc"


def holotomo(line):
    assert run(line.split()) == 0, line


def of_holograms():
    ht.save_microscope("bench", OPTICS)
    Image.fromarray(Video([Cell(80, 70)], 1, (144, 144))[0]).save("hologram.png")
    holotomo(f"phase hologram.png -o work/phase.ome.tif --cells phase-cells.csv {BENCH}")
    with ht.open_recording("hologram.png") as image, closing(CorrectedOutlines(image)) as outlines:
        outlines.put({0: OUTLINES})

    ball = np.linalg.norm(np.indices((24, 24, 24)) - 11.5, axis=0) < 8
    ht.save_tomogram("work/ball", Tomogram(1.335 + 0.03 * ball, 0.5, np.arange(6.0), OPTICS))
    holotomo("measure work/ball/cell_0000.ome.tif -o volume-cells.csv")

    ht.save_microscope("pond", ht.Optics(532, 0.4, 1.333))
    for name in ("alga.png", "unknown.png"):
        shutil.copy(SAMPLES / name, "work")
    with Path("recognition.json").open("w") as stream, redirect_stdout(stream):
        holotomo(f"recognize work/unknown.png --reference work/alga.png --json {POND}")
    with Image.open("work/alga.png") as whole:
        middle = whole.width // 2
        whole.crop((middle - 48, middle - 48, middle + 48, middle + 48)).save("work/small.png")
    holotomo(f"sections work/small.png -o sections.ome.tif --count 2 --kind in-line {POND}")


def of_an_experiment():
    classes = write_simulated_experiment("work", count=40)
    for path, names in classes.items():
        with ht.open_events(path) as events:
            events.labels("red").set(np.arange(len(names)), names == "red cell")
    model = "work/red.safetensors"
    ht.train_classifier(list(classes)[1:], "red", model, architecture="mlp-4", steps=200)
    ht.export_onnx(model, "red.onnx")
    holotomo(f"predict {CELLS} --model {model} -o scores.csv")
    holotomo(f"robustness {CELLS} --model {model} -o robustness.csv")
    with ht.open_experiment("work/study.holotomo") as study:
        study.add(classes)
        gate = study.gates.put(ht.Gate.range("area_um", 100, 200, "large"))
        study.export_table("experiment-events.csv", ["area_um"], gate.id)
        save_gate_table("gate-statistics.csv", study, ["deform"])
        ht.differential_count(study, model).save("differential.csv")
    holotomo("compare work/study.holotomo --feature deform --reference control -o comparison.csv")


def of_a_table():
    Path("cells.csv").write_text("score,truth\n0.1,0\n0.4,1\n0.6,0\n0.9,1\n")
    holotomo("threshold cells.csv --score score --truth truth -o curve.csv")
    with ht.open_events("cells.csv") as events:
        ht.export_events(events, events["score"] > 0.5, "events.csv")
        note_ordering(events, "rare")
        events.labels("rare").set([3], True)
    with ht.open_experiment("work/table.holotomo") as study:
        study.add("cells.csv")
        ht.save_plots("work/plot.png", study, [ht.Plot("histogram", "score")])
    for path in Path("work").glob("plot.*"):
        if path.suffix in (".csv", ".json"):
            shutil.copy(path, ".")


def recent_work():
    os.environ["HOLOTOMO_DATA_DIR"] = "data"
    recent.remember(Path("study.holotomo"), "Zoë's study", [Path("a.rtdc"), Path("b.rtdc")])


if __name__ == "__main__":
    archive = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("work").mkdir()  # for what is not kept
        os.environ |= dict.fromkeys(["HOLOTOMO_CONFIG_DIR", "HOLOTOMO_DATA_DIR"], f"{folder}/work")
        save_user_name("Zoë")
        for make in (of_a_table, of_holograms, of_an_experiment, recent_work):
            make()
        shutil.rmtree("work")
        shutil.make_archive(str(archive.with_suffix("")), "zip")
