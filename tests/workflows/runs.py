"""A short flow video's cells, and ways to run the command on it."""

import csv
import time

from napari_holotomo.cli.main import run
from tests.flow.video import Cell

OPTICS = ["--wavelength", "532nm", "--pixel-size", "0.16um", "--medium-index", "1.335"]
CELLS = [
    Cell(90, -40, 14, depth=10),
    Cell(210, -220, 14, px_a_turn=4000),  # barely rolls
    Cell(325, -400, 14, contrast=0.03),
]


def arguments(*given):
    return ["tomogram", *map(str, given), *OPTICS]


def holotomo(*given):
    return run(arguments(*given))


def rows(folder):
    return list(csv.DictReader((folder / "cells.csv").read_text(encoding="utf-8").splitlines()))


def names(folder):
    paths = [path for path in folder.rglob("*") if path.suffix != ".lock"]
    return sorted(path.relative_to(folder).as_posix() for path in paths)


def stamp(path):
    return path.stat().st_ino, path.stat().st_mtime_ns


def wait_for(condition):
    deadline = time.monotonic() + 200
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
