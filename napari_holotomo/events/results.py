"""The cells of a results folder, each with its tomogram."""

import csv
from functools import lru_cache
from pathlib import Path

import numpy as np

from napari_holotomo.errors import HolotomoError
from napari_holotomo.events.base import Channel, Events, cut
from napari_holotomo.events.identities import Places
from napari_holotomo.io.fingerprint import files_fingerprint
from napari_holotomo.io.frames import Frames, Source, reading
from napari_holotomo.io.provenance import parse_provenance
from napari_holotomo.io.tables import sidecar
from napari_holotomo.io.tomograms import read_tomogram
from napari_holotomo.tomography.readouts import READOUT_LABELS

TABLE = "cells.csv"


class ResultEvents(Events):
    """Images are the tomograms' middle slices. Labels are tied to the recording, not the run."""

    kind = "tomograms"

    def __init__(self, source: Source, read_only: bool = False) -> None:
        table = source.path / TABLE
        with reading(table):
            record = parse_provenance(sidecar(table).read_text(encoding="utf-8"))
            with table.open(encoding="utf-8", newline="") as stream:
                rows = list(csv.DictReader(stream))
            if record is None or not rows:
                raise HolotomoError("It lists no cells. Run the analysis again.")
            self.status = [row.pop("status") for row in rows]
            self._table = {
                name: np.array([float(row[name] or "nan") for row in rows]) for name in rows[0]
            }
            recording = record["settings"].get("recording") or files_fingerprint([table])
        super().__init__(source, len(rows), f"tomograms-{recording}", read_only=read_only)
        self.files = sorted(source.path.iterdir())
        self.features = list(self._table)
        self.metadata = {name: record[name] for name in ("optics", "settings", "analysis")}
        # A recording of one cell has no position to tell: the cell is the same wherever it lies.
        nowhere = np.zeros(len(self))
        self._identities = Places(self._table["first_frame"], nowhere, nowhere, nowhere)
        first = read_tomogram(self.tomogram_path(0))
        frames = Frames(source, lru_cache(256)(self._slice), len(self), first.ri.shape[1:], "f4")
        self.channels["refractive index"] = Channel(frames, first.voxel_size_um)

    def title_of(self, feature: str) -> str:
        words, unit = READOUT_LABELS.get(feature, (feature, ""))
        return f"{words} [{unit}]" if unit else words

    def tomogram_path(self, event: int) -> Path:
        return self.path / f"cell_{int(self._table['cell'][event]):04d}.ome.tif"

    def _slice(self, event: int) -> np.ndarray:
        ri = read_tomogram(self.tomogram_path(event)).ri
        return cut(ri[len(ri) // 2], tuple((np.array(ri.shape[1:]) - 1) / 2), self.images.shape[1:])

    def _read_feature(self, feature: str) -> np.ndarray:
        return self._table[feature]
