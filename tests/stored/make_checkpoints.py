"""Write an interrupted training of each kind: `python make_checkpoints.py FOLDER`.

The files in checkpoints/ were written by running this in the source tree of the first release,
whose modules it names. They stand for what users have stored, so they are never made again.
"""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np

import napari_holotomo as ht
from tests.learning.microscopes import SMALL


def main(folder):
    from napari_holotomo.learning.detector_files import Detector

    from napari_holotomo.workflows import detector_training, train_can

    def interrupt(epoch):
        if epoch["step"]:
            raise KeyboardInterrupt

    train_can.stamp_of = lambda files: "stamp"  # the real one holds the files' times
    options = {"architecture": "published", "width": 2, "size_px": 32}
    with tempfile.TemporaryDirectory() as data, suppress(KeyboardInterrupt):
        ht.train_can(SMALL.save(Path(data), 3, 4), folder / "can", on_epoch=interrupt, **options)

    # The weights are those of the stand-in network in tests/maskrcnn/test_resuming.py.
    weights = {"weight": np.ones(1, "f4"), "steps": np.full(1, 3, "f4")}
    record = {"training": {"started_from": "none", "steps": 3, "seconds": 1.0}, "notes": []}
    unfinished = Detector(weights, "small", 0.4, record)
    detector_training._keep(folder / "detector.checkpoint", "job", unfinished)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
