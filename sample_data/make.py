"""Write the simulated files of this folder again: python sample_data/make.py"""

import json
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

from napari_holotomo.core.optics import Optics
from napari_holotomo.cytometry.gates import Gate
from napari_holotomo.io.rtdc.poly import write_poly
from napari_holotomo.simulate import phantoms, species
from napari_holotomo.simulate.fields import diffracted_fields
from napari_holotomo.simulate.recorder import Recorder
from napari_holotomo.simulate.samples import cell_field
from napari_holotomo.workflows.simulated_rtdc import write_simulated_rtdc

FOLDER = Path(__file__).parent
ORGANISMS = [
    ("alga.png", "alga", 0, 200.0),
    ("diatom.png", "diatom", 1, 180.0),
    ("unknown.png", "alga", 2, 240.0),
]


def rolling_cell() -> dict:
    """A smaller cell than the built-in sample's, on fewer pixels, to keep the file small."""
    size, grid, views = 160, 64, 45
    optics = Optics(wavelength_nm=532, pixel_size_um=0.1, medium_index=1.335)
    phantom = phantoms.cell(seed=0, radius_um=5.0, droplets=3)
    degrees = np.linspace(0, 360, views, endpoint=False)
    coarse = replace(optics, pixel_size_um=0.1 * size / grid)
    fields = diffracted_fields(phantom, coarse, (grid, grid), np.radians(degrees))
    holograms, reference = Recorder(defocus_um=3.0).record(fields, optics, (size, size))
    tifffile.imwrite(FOLDER / "rolling_cell.tif", holograms)
    tifffile.imwrite(FOLDER / "rolling_cell_reference.tif", reference)
    np.savetxt(FOLDER / "rolling_cell_angles.csv", degrees, "%g", header="angle (deg)", comments="")
    return {"optics": asdict(optics), "cells": [asdict(phantom.truth(1.335))]}


def five_cells() -> dict:
    sample = cell_field()
    Image.fromarray(sample.holograms[0]).save(FOLDER / "five_cells.png")
    return {"optics": asdict(sample.optics), "cells": [asdict(truth) for truth in sample.truths]}


def organism(name: str, kind: str, specimen: int, distance_um: float) -> dict:
    hologram = species.species_hologram(kind, specimen, distance_um=distance_um)
    Image.fromarray(hologram).save(FOLDER / name)
    return {"optics": asdict(species.OPTICS), "species": kind, "z_um": distance_um}


if __name__ == "__main__":
    write_simulated_rtdc(FOLDER / "simulated_cells.rtdc", 120, overwrite=True)
    corners = [(15, 0), (160, 0), (160, 0.15), (15, 0.08)]
    gate = Gate.polygon("area_um", "deform", corners, "round cells")
    write_poly(FOLDER / "round_cells.poly", [gate], overwrite=True)
    truth = {"rolling_cell.tif": rolling_cell(), "five_cells.png": five_cells()}
    truth |= {row[0]: organism(*row) for row in ORGANISMS}
    rounded = json.loads(json.dumps(truth), parse_float=lambda text: round(float(text), 4))
    (FOLDER / "truth.json").write_text(json.dumps(rounded, indent=2) + "\n")
