"""The accuracy of a CAN: `python -m tests.benchmarks.can_accuracy [MODEL]`."""

import sys

from tests.conftest import REAL_DATA
from tests.holography import can_cases

KINDS = ("off-centre", "neighbour")
NOISES = {
    "clean": {},
    "camera noise of 15 counts": {"noise": 15},
    "camera noise of 35 counts": {"noise": 35},
    "15% fine speckle": {"speckle": 0.15},
    "40% fine speckle": {"speckle": 0.4},
    "15% coarse speckle": {"speckle": 0.15, "grain_px": 3},
    "40% coarse speckle": {"speckle": 0.4, "grain_px": 3},
}


def report(name, rows):
    ssim, mass, agrees, classical = rows.T
    print(
        f"{name}: SSIM mean {ssim.mean():.3f}, worst {ssim.min():.3f} (classical "
        f"{classical.mean():.3f}); dry mass within {abs(mass - 1).max():.1%}; "
        f"{(agrees == 0).sum()} of {len(rows)} fall back",
        flush=True,
    )


def main(model=None):
    for name, (kept, cells) in can_cases.real_cells(REAL_DATA, model).items():
        print(f"{name}: the CAN keeps {kept} of {cells} cells")
    for name, noise in NOISES.items():
        in_cell, whole = can_cases.error_ratios(**noise, model=model)
        print(f"{name}: {in_cell:.2f} of the classical error at the cell, {whole:.2f} in the frame")
    report("real HL60 fields", can_cases.hl60(REAL_DATA, 10, model))
    ratio, agrees = can_cases.red_cells(REAL_DATA, model)
    print(f"red cells: {ratio.min() - 1:+.1%} to {ratio.max() - 1:+.1%}; {sum(~agrees)} fall back")
    errors, agrees = can_cases.hl60_tomogram_errors(REAL_DATA, model)
    listed = ", ".join(f"{name} {error:+.3%}" for name, error in errors.items())
    print(f"HL60 tomogram: {listed}; {sum(~agrees)} of 140 fall back")
    for kind in KINDS:
        report(f"simulated, {kind}", can_cases.simulated(kind, 8, model))


if __name__ == "__main__":
    main(*sys.argv[1:])
