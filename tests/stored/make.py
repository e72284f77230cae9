"""Write a simulated example of each format that the plugin reads back: `make.py NEW.zip`.

An archive stands for what users have stored, so it is never made again. When a format's version
rises, add another. In version_1.zip, `first_formats` was run by the earliest code that had them.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import napari_holotomo as ht
from napari_holotomo.io.user import save_user_name
from tests.events.files import write_rtdc
from tests.flow.video import OPTICS, Cell, Video

SAMPLES = Path(__file__).parents[2] / "sample_data"
RAMP = np.linspace(0, 1, 32 * 32, dtype=np.float32).reshape(1, 32, 32)


def first_formats():
    from napari_holotomo.learning import run
    from napari_holotomo.learning.can import training
    from napari_holotomo.tomography.tomogram import Tomogram

    save_user_name("Zoë")
    ht.save_microscope("Bench 2", OPTICS)

    with ht.open_events(write_rtdc(Path("blood.rtdc"), 8)) as events:
        labels = events.labels("doublet")
        labels.set([0, 1, 2, 3], [True, False, True, True], how="key")
        labels.set([3], None)
        labels.set([4], ht.Label.UNSURE)
        labels.set([5], True)
        labels.undo()
        events.add_task("empty")
        events.set_elasticity("0.49% MC-PBS", 23.0)
        cells = events.gates.put(ht.Gate.range("area_um", 22, 110, "cells"))
        corners = [(30, 0.01), (200, 0.01), (200, 0.3), (30, 0.3)]
        more = {"log": (True, False), "parent": cells.id}
        big = events.gates.put(ht.Gate.polygon("area_um", "deform", corners, "big", **more))
        events.gates.put(ht.Gate.above("deform", 0.1, "stiff", inverted=True))
        ht.write_poly("big.poly", events.gates.lineage(big.id))
        ht.export_labels(events, "doublet", "labels.csv")
        ht.export_labels(events, "doublet", "labels.rtdc")
        ht.export_events(events, events.gates.mask(big.id), "big.rtdc")

    Image.fromarray(Video([Cell(80, 70)], 1, (144, 144))[0]).save("hologram.png")
    with ht.open_events("hologram.png", OPTICS) as events:
        events.labels("alive").set([0], True)
    with ht.open_recording("hologram.png") as recording:
        ht.save_phase("phase.ome.tif", ht.PhaseSource(recording, OPTICS))

    ball = np.linalg.norm(np.indices((24, 24, 24)) - 11.5, axis=0) < 8
    volume = Tomogram(1.335 + 0.03 * ball, 0.5, np.arange(6.0), OPTICS)
    ht.save_tomogram("one cell", volume, settings={"level": 1.35})
    with ht.open_events("one cell") as events:
        events.labels("alive").set([0], False)

    np.save("flow.npy", np.asarray(Video([Cell(90, -40, 14), Cell(300, -220, 14)], 56)))
    ht.analyse_recordings(["flow.npy"], "runs", OPTICS, tomograms=False)
    Path("flow.npy").unlink()
    with ht.open_events("runs/flow") as events:
        events.labels("alive").set([0, 1], [False, True])
        ht.export_labels(events, "alive", "flow labels.csv")

    can = training.new_model(2, 32)
    Path("can.safetensors").write_bytes(can.to_bytes())
    np.save("can output.npy", run.predict(can, RAMP))


def later_formats():
    from napari_holotomo.events.audit import start_audit
    from napari_holotomo.learning import run
    from napari_holotomo.learning.classifier.files import Classifier, Preprocessing
    from napari_holotomo.learning.detector.files import Detector

    rng = np.random.default_rng(0)
    shapes = {"1.weight": (4, 18 * 18), "1.bias": (4,), "3.weight": (2, 4), "3.bias": (2,)}
    weights = {name: rng.normal(size=s).astype("f4") for name, s in shapes.items()}
    patch = Preprocessing("brightfield", 18, 0.68)
    model = Classifier(weights, "mlp-4", patch, {"task": "doublet"}, 0.1, 0.5, 0.2)
    Path("classifier.safetensors").write_bytes(model.to_bytes())
    np.save("classifier output.npy", run.score(model, RAMP[:, :18, :18]))
    detector = Detector({"stand-in": np.arange(3, dtype="f4")}, "small", 0.4)  # a real one has MBs
    Path("detector.safetensors").write_bytes(detector.to_bytes())

    with ht.open_events("blood.rtdc") as events:
        scores = {"ml_score_dbl": np.arange(8) / 8}
        events.added.put(scores, {"ml_score_dbl": "Doublet"}, {"model": "m"}, np.arange(8) < 2)
        Path("audit.json").write_text(json.dumps(start_audit(events, "doublet", 0).tolist()))

    optics = ht.Optics(532, 0.4, 1.333)
    ht.Library("references").add("Green alga", ht.read_specimens(SAMPLES / "alga.png", optics))


if __name__ == "__main__":
    archive = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as data:
        os.chdir(folder)
        os.environ |= {"HOLOTOMO_CONFIG_DIR": "settings", "HOLOTOMO_DATA_DIR": data}
        first_formats()
        later_formats()
        shutil.make_archive(str(archive.with_suffix("")), "zip")
