"""Time to the first page of a folder of pictures: `python -m tests.benchmarks.picture_folder`."""

import io
import os
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import napari_holotomo as ht
from tests.benchmarks.speed_table import fastest_s, report

PAGE = 60


def write_pictures(folder, count):
    rng, files = np.random.default_rng(0), []
    for _ in range(50):
        shape = rng.integers(24, 40, 2)
        Image.fromarray(rng.integers(255, size=shape, dtype=np.uint8)).save(
            file := io.BytesIO(), "png"
        )
        files.append(file.getvalue())
    folder.mkdir()
    for number in range(count):  # the bytes after a picture's end make each file different
        (folder / f"cell_{number}.png").write_bytes(files[number % 50] + b"%d" % number)


def first_page(folder):
    with ht.open_events(folder) as events:
        for task in events.tasks:
            assert len(events.labels(task).indices) == len(events)
        for event in range(PAGE):
            events.crop(event)


def list_folder(folder):
    """With each file's size and time, which tell whether it has changed."""
    with os.scandir(folder) as entries:
        return [entry.stat() for entry in entries]


def measure(folder, count):
    write_pictures(folder, count)
    floor = "listing the folder", fastest_s(lambda: list_folder(folder))
    size = f"{count:,} pictures"
    report("Open a folder of pictures", size, fastest_s(lambda: first_page(folder), 2), floor=floor)
    with ht.open_events(folder) as events:
        events.labels("type", ["a", "b", "c"]).set(np.arange(count), np.arange(count) % 3)
    seconds = fastest_s(lambda: first_page(folder), 2)
    report("Open a folder of pictures", f"{size}, all labelled", seconds, floor=floor)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["HOLOTOMO_DATA_DIR"] = scratch
        for count in (10_000, 100_000):
            measure(Path(scratch, str(count)), count)
