"""Recognition of simulated species, real cells and real plankton.

python -m tests.benchmarks.recognition [species] [cells] [plankton]
"""

import sys
import tempfile
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np

from napari_holotomo.core.optics import Optics
from napari_holotomo.inline.recognition.calibration import Reference
from napari_holotomo.inline.recognition.matching import rank
from napari_holotomo.simulate.species import OPTICS, SPECIES, species_hologram
from napari_holotomo.workflows.inline.recognition import recognize
from tests.conftest import REAL_DATA
from tests.inline.copies import CELLS, copies, main_specimen, read_cell

PLANKTON = Optics(633, 3.6, 1.33)


@cache
def simulated(name, specimen, shot=0):
    return main_specimen(species_hologram(name, specimen, shot), OPTICS)


def species():
    """The unknown specimens are numbered from 100, and were not used to set the method."""
    for count in (1, 5):
        known = [Reference(n, tuple(simulated(n, k) for k in range(count))) for n in SPECIES]
        for title, shots in (
            ("the same specimen, posed anew", [(0, shot) for shot in range(100, 104)]),
            ("other specimens", [(specimen, 0) for specimen in range(100, 110)]),
        ):
            tally = Counter()
            for name in SPECIES:
                for shot in shots:
                    matches = rank([simulated(name, *shot)], known).matches
                    first = matches[0].reference.name == name
                    tally["ranked first"] += first
                    tally["recognised"] += first and matches[0].matches
                    others = [m.matches for m in matches if m.reference.name != name]
                    tally["none of these without its reference"] += not any(others)
            print(f"{count} a reference; {title}, of {len(shots) * len(SPECIES)}: {dict(tally)}")


def cells():
    for title, one in (("own optics", None), ("one set of optics", CELLS["M_protocystis"])):
        holograms = {name: read_cell(REAL_DATA, name) for name in CELLS}
        known = [Reference(n, (main_specimen(holograms[n], one or CELLS[n]),)) for n in CELLS]
        for name, hologram in holograms.items():
            for copy, frame in ({"the file": hologram} | copies(hologram, seed=1)).items():
                ranking = rank([main_specimen(frame, one or CELLS[name])], known)
                own = ranking.match(name)
                other = min(m.distance / m.reference.limit for m in ranking.matches if m is not own)
                print(
                    f"{title}: {name:14} {copy:12} -> {ranking.answer:14} "
                    f"{own.distance / own.reference.limit:.2f} of its limit, and {other:.2f} of "
                    f"the others'; plain tests pass {own.volume.match_share:.0%}"
                )


def plankton():
    with tempfile.TemporaryDirectory() as folder:
        early, late = [], []
        for name in ("predator", "prey"):
            frames = np.load(REAL_DATA / "inline" / f"plankton_{name}.npy")
            early.append(Path(folder, f"{name}.npy"))
            late.append(Path(folder, f"later {name}.npy"))
            for path, half in zip((early[-1], late[-1]), np.array_split(frames, 2), strict=True):
                np.save(path, half)
        known = early
        for own, path in zip(early, late, strict=True):
            result = recognize(path, known, PLANKTON)
            known = [match.reference for match in result.overall.matches]
            missed = [
                109 + s.frame
                for s in result.sightings
                if s.ranking is None or s.ranking.matches[0].reference.name != own.stem
            ]
            count = len(result.sightings)
            print(f"{own.stem}: {count - len(missed)} of {count} rank it first; not {missed}")
            print(f"    answers {result.counts}; overall {result.answer}; {result.settings}")


if __name__ == "__main__":
    for part in (species, cells, plankton):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
