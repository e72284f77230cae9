"""Draw the paper's curves for the simulated filament, against its own kind and a diatom.

python docs/images/recognition.py
"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from napari_holotomo.inline.recognition.specimen import specimen_of
from napari_holotomo.inline.recognition.trials import curves
from napari_holotomo.inline.sections import InlineVolume
from napari_holotomo.simulate.species import OPTICS, species_hologram


def specimen(name, number):
    volume = InlineVolume(species_hologram(name, number), OPTICS)
    return specimen_of(volume, volume.objects[0])


reference = specimen("filament", 0)
unknowns = {
    "the same specimen": ("#2bab6f", [reference]),
    "other filaments": ("#2fa4e7", [specimen("filament", n) for n in range(100, 110)]),
    "diatoms": ("#f28e2b", [specimen("diatom", n) for n in range(100, 110)]),
}
figure = Figure((9.6, 3.1), dpi=95, layout="constrained")
volume, section, r = figure.subplots(1, 3)
for name, (colour, specimens) in unknowns.items():
    drawn = [curves([each], [reference]) for each in specimens]
    for axes, part in ((volume, "volume"), (section, "section")):
        values = [
            [(t.sample_size, 100 * t.box_m_share, 100 * t.match_share) for t in getattr(each, part)]
            for each in drawn
        ]
        sizes, box, both = np.mean(values, axis=0).T
        axes.plot(sizes, box, "--", color=colour, lw=1)
        axes.plot(sizes, both, color=colour)
        print(name, part, "n", sizes, "Box's M", box.round(), "then T²", both.round())
    mean_r = np.mean([each.r for each in drawn], axis=0)
    r.plot(drawn[0].sizes, mean_r, color=colour, label=name)
    print(name, "r", mean_r[-1].round(2))
volume.axvspan(0, 50, color="#eeeeee", zorder=0)
volume.set(title="Volume, 16 variables", ylabel="Trials that match [%]", ylim=(-3, 103))
section.set(title="One section, 2 variables", ylim=(-3, 103))
r.set(title="Intercorrelation r", ylim=(0, 1))
r.plot([], [], "k--", lw=1, label="Box's M alone")
r.legend(frameon=False, loc="lower right")
for axes in (volume, section, r):
    axes.set(xlabel="Pixels in a sample", xlim=(0, 205))
    axes.spines[["top", "right"]].set_visible(False)
path = Path(__file__).with_suffix(".png")
figure.savefig(path)
Image.open(path).convert("RGB").quantize(64, Image.Quantize.FASTOCTREE).save(path, optimize=True)
