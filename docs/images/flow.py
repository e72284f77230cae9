"""Make the picture of the Flow dock from the simulated sample.

xvfb-run -a -s "-screen 0 1366x768x24" python docs/images/flow.py
"""

import os
import tempfile
from pathlib import Path

scratch = tempfile.TemporaryDirectory()
os.environ.update(
    NAPARI_CONFIG="", HOLOTOMO_DATA_DIR=scratch.name, HOLOTOMO_CONFIG_DIR=scratch.name
)

from PIL import Image  # noqa: E402
from qtpy.QtTest import QTest  # noqa: E402

from napari_holotomo.gui.launch import open_viewer  # noqa: E402
from napari_holotomo.gui.session import session_of  # noqa: E402
from napari_holotomo.gui.state.samples import FLOW_VIDEO  # noqa: E402


def settle():
    while workspace.jobs.busy:
        QTest.qWait(50)
    QTest.qWait(500)


viewer = open_viewer()
viewer.window.resize(1366, 768)
workspace = session_of(viewer).workspace
workspace.open_sample(FLOW_VIDEO)
settle()
workspace.flow.analyse(tomograms=True)
settle()
viewer.dims.set_point(0, 52)
settle()
picture = Image.fromarray(viewer.screenshot(canvas_only=False, flash=False)).convert("RGB")
picture = picture.resize((911, 512), Image.Resampling.LANCZOS).quantize(
    128, Image.Quantize.FASTOCTREE
)
picture.save(Path(__file__).with_suffix(".png"), optimize=True)
viewer.close()
