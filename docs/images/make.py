"""Make the manual's pictures of the window, from simulated data.

xvfb-run -a -s "-screen 0 1366x768x24" python docs/images/make.py [NAME...]
"""

import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from PIL import Image

HERE = Path(__file__).parent
# The picture: its journey, and the step that it shows.
STEPS = {
    "holograms": ("phase", "dry mass"),
    "flow": ("flow", "gated"),
    "gating": ("experiment", "gated"),
    "labelling": ("experiment", "labelled"),
    "compare": ("experiment", "labelled"),
    "classify": ("classify", "threshold"),
    "inline": ("inline", "recognised"),
}


class Taken(Exception):
    """The rest of the journey is not needed."""


def make(name, folder):
    from napari_holotomo.gui.shell.opening import open_sample
    from napari_holotomo.gui.shell.sample_names import ROLLING_CELL
    from napari_holotomo.io.user import save_user_name
    from tests.gui import journeys
    from tests.gui.experiment_journey import experiment, simulated_blood
    from tests.gui.journey_files import simulated_inputs
    from tests.gui.window import alone

    def looks(step):
        if step == wanted:
            raise Taken

    save_user_name("me")
    user = alone(journeys.User)
    user.viewer.window._qt_viewer.dockLayerControls.hide()  # as `holotomo view` does
    if name == "screenshot":
        open_sample(user.workspace, ROLLING_CELL)
        user.settle()
        user.turns_to("Tomogram")
        user.pushes("Reconstruct in 3D")
    else:
        (journey, wanted), user.looks = STEPS[name], looks
        with suppress(Taken):
            if journey == "experiment":
                experiment(user, *simulated_blood(folder, 300), 15)
            else:
                getattr(journeys, journey)(user, *simulated_inputs(journey, folder))
    if name == "compare":
        user.turns_to("Compare")
    user.viewer.status = user.viewer.help = ""
    user.settle()
    user.canvas.window().grab().save(str(folder / "whole.png"))
    user.close()
    with Image.open(folder / "whole.png") as whole:
        picture = whole.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=3)
    picture.save(HERE / f"{name}.png", optimize=True)


if __name__ == "__main__":
    sys.path.insert(0, str(HERE.parents[1]))
    for each in sys.argv[1:] or (*STEPS, "screenshot"):
        with tempfile.TemporaryDirectory() as scratch:
            places = ("HOLOTOMO_DATA_DIR", "HOLOTOMO_CONFIG_DIR")
            os.environ.update(dict.fromkeys(places, scratch), NAPARI_CONFIG="")
            make(each, Path(scratch))
