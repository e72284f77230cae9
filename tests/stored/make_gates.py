"""Write simulated pictures with gates: `python -m tests.stored.make_gates gates/version_N.zip`.

An archive is never made again. The gates of version 1 are in version_1.zip, from make.py.
"""

import os
import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

import napari_holotomo as ht

if __name__ == "__main__":
    archive = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as data:
        os.chdir(folder)
        os.environ |= {"HOLOTOMO_CONFIG_DIR": data, "HOLOTOMO_DATA_DIR": data}
        Path("cells").mkdir()
        for number in range(8):
            Image.fromarray(np.full((16, 16), 10 * (number + 1), np.uint8)).save(
                f"cells/{number}.png"
            )
        with ht.open_events("cells", kind="pictures") as events:
            late = events.gates.put(ht.Gate.range("frame", 2, np.inf, "late"))
            corners = [(0, 35), (6.5, 35), (6.5, 100), (0, 100)]
            bright = ht.Gate.polygon(
                "frame", "brightness", corners, "bright", log=(False, True), parent=late.id
            )
            events.gates.put(replace(bright, inverted=True))  # inverted after it was named
            events.gates.put(ht.Gate.above("brightness", 45, "brightness > 45", inverted=True))
            ht.write_poly("gates.poly", events.gates)
        shutil.make_archive(str(archive.with_suffix("")), "zip")
