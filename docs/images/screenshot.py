"""Make the README's picture from the simulated sample.

xvfb-run -a -s "-screen 0 1366x768x24" python docs/images/screenshot.py
"""

import os
from pathlib import Path

os.environ["NAPARI_CONFIG"] = ""  # napari's defaults, and the user's settings left alone

from PIL import Image
from qtpy.QtTest import QTest

from napari_holotomo.gui.launch import open_viewer
from napari_holotomo.gui.session import session_of
from napari_holotomo.gui.state.samples import ROLLING_CELL

viewer = open_viewer()
viewer.window.resize(1366, 768)
workspace = session_of(viewer).workspace
for step in (lambda: workspace.open_sample(ROLLING_CELL), workspace.tomogram.reconstruct):
    step()
    while workspace.jobs.busy:
        QTest.qWait(50)
QTest.qWait(500)
picture = Image.fromarray(viewer.screenshot(canvas_only=False, flash=False)).convert("RGB")
picture.save(Path(__file__).with_name("screenshot.png"), optimize=True)
viewer.close()
