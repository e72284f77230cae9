"""The real single cells, and copies of them as another recording might give them."""

import io

import numpy as np
import tifffile
from PIL import Image
from scipy import ndimage

from napari_holotomo.core.optics import Optics
from napari_holotomo.inline.recognition.specimen import specimen_of
from napari_holotomo.inline.sections import InlineVolume

CELLS = {
    "E_coli": Optics(532, 0.25, 1.333),
    "M_protocystis": Optics(532, 0.5, 1.333),
    "Isotonic_RBC": Optics(532, 0.5, 1.344),
}


def read_cell(folder, name):
    return tifffile.imread(folder / "inline" / f"{name}.tif")


def main_specimen(hologram, optics):
    volume = InlineVolume(hologram, optics)
    assert volume.focus_um > 0
    return specimen_of(volume, volume.objects[0])


def copies(hologram, seed=0):
    noise = np.random.default_rng(seed).normal(size=hologram.shape)
    turned = ndimage.rotate(hologram.astype(float), 37, reshape=False, mode="reflect")
    return {
        "noisy": _grey(hologram + 8 * noise),
        "shifted": hologram[17:, :-11],
        "JPEG": _jpeg(hologram, 60),
        "dimmer": _grey(0.4 * hologram),
        "turned": _grey(turned),
        "all at once": _jpeg(_grey(0.6 * hologram + 4 * noise).T[:-9, 14:], 70),
    }


def _grey(values):
    return np.clip(np.round(values), 0, 255).astype(np.uint8)


def _jpeg(hologram, quality):
    stream = io.BytesIO()
    Image.fromarray(hologram).save(stream, "JPEG", quality=quality)
    return np.array(Image.open(stream))
