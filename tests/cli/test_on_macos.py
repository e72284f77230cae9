"""On macOS, torch can crash beside another library that brings its own OpenMP."""

import subprocess
import sys
from pathlib import Path

SAMPLE = Path(__file__).parents[2] / "sample_data" / "rolling_cell.tif"
AS_ON_MACOS = """
import sys, numpy, napari_holotomo.learning.worker
import napari_holotomo.learning.can.files, napari_holotomo.learning.classifier.mlp
import napari_holotomo.learning.detector.files, napari_holotomo.learning.detector.instances
real, sys.platform = sys.platform, "darwin"
from napari_holotomo.learning import run
sys.platform = real
from napari_holotomo.cli.main import main
assert main() == 0
loaded = "'torch' in __import__('sys').modules"
print(eval(loaded), run.worker.call(__import__("functools").partial(eval, loaded)))
"""


def last_line(code, *arguments):
    output = subprocess.check_output([sys.executable, "-c", code, *arguments], text=True)
    return output.splitlines()[-1]


def test_a_tomogram_with_the_can_keeps_torch_in_its_own_process(tmp_path):
    optics = ["--wavelength", "532nm", "--pixel-size", "0.1um", "--medium-index", "1.335"]
    command = ["tomogram", SAMPLE, "-o", tmp_path, "--method", "can", *optics]
    assert last_line(AS_ON_MACOS, *command) == "False True"
