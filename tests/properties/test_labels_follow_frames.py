"""Whatever happens to a recording's frames, each label is on the cell that it was given to."""

import shutil
from dataclasses import dataclass

import numpy as np
import pytest
import tifffile
from PIL import Image

import napari_holotomo as ht
from napari_holotomo.io.recordings import frame_list


@dataclass(eq=False)
class Picture:
    """`cell` says which cell it shows. An edit changes only the `version`."""

    cell: int
    name: str
    version: int = 0
    label: float = np.nan
    score: float = np.nan

    @property
    def pixels(self):
        pixels = np.random.default_rng(self.cell).integers(0, 256, (16, 16), dtype=np.uint8)
        pixels[0, :2] = self.cell, self.version
        return pixels


class Folder:
    changes = ("rename", "swap", "renumber", "add", "remove", "edit", "copy")

    def __init__(self, place, rng, suffix):
        self.path, self.rng, self.suffix = place / "cells", rng, suffix
        self.path.mkdir()
        self.pictures, self.cells, self.names = [], iter(range(256)), iter(rng.permutation(999))
        for _ in range(14):
            self.add()

    def new_name(self):
        return f"cell_{next(self.names)}{self.suffix}"

    def any(self):
        return self.pictures[self.rng.integers(len(self.pictures))]

    def write(self, picture):
        Image.fromarray(picture.pixels).save(self.path / picture.name)

    def move(self, pictures, names):
        for picture in pictures:
            (self.path / picture.name).rename(self.path / f"{picture.name}.moving")
        for picture, name in zip(pictures, names, strict=True):
            (self.path / f"{picture.name}.moving").rename(self.path / name)
            picture.name = name

    def add(self):
        self.pictures.append(Picture(next(self.cells), self.new_name()))
        self.write(self.pictures[-1])

    def remove(self):
        self.pictures.remove(picture := self.any())
        (self.path / picture.name).unlink()

    def rename(self):
        self.move([self.any()], [self.new_name()])

    def swap(self):
        two = [self.pictures[n] for n in self.rng.choice(len(self.pictures), 2, replace=False)]
        self.move(two, [two[1].name, two[0].name])

    def renumber(self):
        self.move(self.pictures, self.rng.permutation([each.name for each in self.pictures]))

    def edit(self):
        picture = self.any()
        picture.version += 1
        self.write(picture)

    def copy(self):
        """To another drive and back, which gives every file another time and inode."""
        self.path.rename(away := self.path.with_name("away"))
        shutil.copytree(away, self.path, copy_function=shutil.copyfile)
        shutil.rmtree(away)

    def change(self):
        """An edited picture keeps its label only under its name, so edits come on their own."""
        chosen = self.rng.choice(self.changes, self.rng.integers(1, 4)).tolist()
        for name in ["edit"] * chosen.count("edit") or chosen:
            getattr(self, name)()


class Stack(Folder):
    changes = ("add", "remove", "renumber", "swap")

    def __init__(self, place, rng, suffix):
        self.path, self.rng, self.cells = place / f"cells{suffix}", rng, iter(range(14, 256))
        self.pictures = [Picture(cell, "") for cell in range(14)]
        self.save()

    def save(self):
        write = np.save if self.path.suffix == ".npy" else tifffile.imwrite
        write(self.path, np.array([picture.pixels for picture in self.pictures]))

    def add(self):
        self.pictures.insert(self.rng.integers(len(self.pictures)), Picture(next(self.cells), ""))

    def remove(self):
        self.pictures.remove(self.any())

    def renumber(self):
        self.rng.shuffle(self.pictures)

    def swap(self):
        self.pictures[0], self.pictures[-1] = self.pictures[-1], self.pictures[0]

    def change(self):
        super().change()
        self.save()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize(
    ("kind", "suffix"), [(Folder, ".png"), (Folder, ".tif"), (Stack, ".tif"), (Stack, ".npy")]
)
def test_no_label_moves_and_none_is_hidden(tmp_path, monkeypatch, kind, suffix, is_large, seed):
    if is_large:  # so that only the labelled frames and a few others are hashed
        monkeypatch.setattr(frame_list, "_QUICK_FRAMES", 0)
        monkeypatch.setattr("napari_holotomo.io.store.recording_search._SAMPLE", 5)
    rng = np.random.default_rng(seed)
    recording = kind(tmp_path, rng, suffix)
    for visit in range(8):
        with ht.open_events(recording.path, kind="pictures") as events:
            by_cell = {picture.cell: picture for picture in recording.pictures}
            shown = [by_cell[image[0, 0]] for image in events.images]
            labels = events.labels("alive")
            np.testing.assert_array_equal(labels.values, [each.label for each in shown])
            if "score" in events:
                np.testing.assert_array_equal(events["score"], [each.score for each in shown])
            for row in rng.choice(len(shown), 2):
                shown[row].label = int(rng.integers(2))
                labels.set([row], shown[row].label)
            if visit == 5:
                for row, picture in enumerate(shown):
                    picture.score = row
                events.added.put({"score": np.arange(len(shown))})
        recording.change()
