import threading
import weakref

import pytest

from napari_holotomo.core.progress import no_progress
from napari_holotomo.flow.tracks import Track
from napari_holotomo.workflows.tracking import follow_cells


class ManyCells:
    frames = range(200)

    def __init__(self):
        self.alive = weakref.WeakSet()

    def cells(self, progress):
        for number in self.frames:
            progress(number, len(self.frames))
            self.alive.add(track := Track(number))
            yield track


def test_few_cells_are_held_however_slow_their_analysis():
    video, delivered, held = ManyCells(), [], []

    def analyse(track, progress):
        threading.Event().wait(0.002)
        held.append(len(video.alive))
        return track.number

    follow_cells(video, analyse, delivered.append, skip={7}, threads=2, progress=no_progress)
    assert delivered == [number for number in range(200) if number != 7]
    assert max(held) <= 6


def test_cancelling_stops_the_cells_under_way():
    started = threading.Event()

    def endless(track, progress):
        started.set()
        while not threading.Event().wait(0.001):
            progress(0, 1)

    def cancel(done, total):
        if started.is_set():
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        follow_cells(ManyCells(), endless, pytest.fail, skip=(), threads=2, progress=cancel)
