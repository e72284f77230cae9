"""Write simulated recordings with their label stores: `make_labels.py labels/version_N.zip`.

A released version's archive is never made again. version_1.zip was written by commit 872ccd4, in
which `Corrections` took the recording's fingerprint.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

import napari_holotomo as ht
from napari_holotomo.events.audit import start_audit
from napari_holotomo.io.store.masks import Corrections
from napari_holotomo.io.user import save_user_name

# Version 1 put the first two in another order than today's, and read only a part of the third.
RECORDINGS = ("angles", "ome", "part/b.ome.tif", "white.tif", "plain")
ANGLES = ("-20", "-2.5", "-1", "0.25", "0.5", "3")


def picture(cell):
    pixels = np.random.default_rng(cell).integers(0, 256, (16, 16), dtype=np.uint8)
    pixels[0, 0] = cell
    return pixels


def cells_of(images):
    """The number that each picture shows, also if black and white are swapped."""
    return np.array([min(image[0, 0], 255 - image[0, 0]) for image in images], int)


def write_ome(folder, first_cell):
    """Two files that take turns."""
    folder.mkdir()
    parts = "".join(
        f'<TiffData FirstT="{time}" IFD="{time // 2}" PlaneCount="1">'
        f'<UUID FileName="{name}.ome.tif">urn:uuid:{name}</UUID></TiffData>'
        for time, name in enumerate("ababab")
    )
    for turn, name in enumerate("ab"):
        text = (
            '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" '
            f'UUID="urn:uuid:{name}"><Image><Pixels DimensionOrder="XYCZT" Type="uint8" SizeX="16" '
            f'SizeY="16" SizeC="1" SizeZ="1" SizeT="6">{parts}</Pixels></Image></OME>'
        )
        pages = np.array([picture(first_cell + time) for time in range(turn, 6, 2)])
        options = {"description": text, "metadata": None, "photometric": "minisblack"}
        tifffile.imwrite(folder / f"{name}.ome.tif", pages, **options)


def write_recordings():
    for name in ("angles", "plain"):
        Path(name).mkdir()
    for cell, angle in enumerate(ANGLES):
        Image.fromarray(picture(cell)).save(f"angles/view_{angle}.png")
        Image.fromarray(picture(40 + cell)).save(f"plain/{cell}.png")
    write_ome(Path("ome"), 10)
    write_ome(Path("part"), 20)
    pages = np.array([picture(cell) for cell in range(30, 36)])
    tifffile.imwrite("white.tif", pages, photometric="miniswhite")


def label_classes(events):
    """Every kind of step that version 2 added."""
    kinds = events.labels("type", ["red", "white", "dirt", "dust", "other"])
    kinds.set(np.arange(5), ["red", "white", "dust", "other", ht.Label.UNSURE])
    events.labels("type", by="B").set([0, 1], ["white", "red"])
    kinds.set(1, "white")
    kinds.set(5, "red", filled=True)
    kinds.merge_classes("dust", "dirt")
    kinds.delete_class("other")
    kinds.edit_class("dirt", name="debris", colour="#123456", key="D")
    kinds.rename("kind")
    events.labels("gone").set(0, True)
    events.labels("gone").delete()


def label(path):
    """Returns the cells in the audit's order."""
    with ht.open_events(path, kind="pictures") as events:
        cells = cells_of(events.images)
        labels = events.labels("alive")
        labels.set(np.arange(len(cells)), cells % 3 == 0)
        labels.set(cells == cells.max(), ht.Label.UNSURE)
        events.added.put({"score": cells / 64}, trained=cells % 3 == 0)
        audit = cells[start_audit(events, "alive", 0)]
        ht.export_labels(events, "alive", f"{path}.csv")
        if path == "plain":
            label_classes(events)
    with ht.open_recording(path) as recording:
        masks = Corrections(Path(path), recording)
        for frame, cell in enumerate(cells):
            masks.put(frame, np.array([[0, cell]]))
        masks.close()
    return audit.tolist()


if __name__ == "__main__":
    archive = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as data:
        os.chdir(folder)
        os.environ |= {"HOLOTOMO_CONFIG_DIR": data, "HOLOTOMO_DATA_DIR": data}
        save_user_name("Zoë")
        write_recordings()
        Path("audits.json").write_text(json.dumps({path: label(path) for path in RECORDINGS}))
        shutil.make_archive(str(archive.with_suffix("")), "zip")
