"""The accuracy of phase maps on real data: `python -m tests.benchmarks.phase_accuracy`."""

from tests.conftest import REAL_DATA
from tests.holography.real_cases import hl60_scores, red_cell_scores


def main():
    ratio, correlation = red_cell_scores(REAL_DATA, as_series=True).T
    print(
        f"red cells: summed phase {ratio.min() - 1:+.1%} to {ratio.max() - 1:+.1%} of the "
        f"instrument's, correlation at least {correlation.min():.3f}"
    )
    for name, settings in {
        "noise 3": {},
        "noise 8": {"noise": 8},
        "frames of 141 to 161 px": {"sizes": (141, 161)},
        "7 to 10 px a fringe": {"carriers": (0.1, 0.14)},
    }.items():
        ssim, mass = hl60_scores(REAL_DATA, cases=50, **settings).T
        print(
            f"HL60, {name}: SSIM mean {ssim.mean():.3f}, worst {ssim.min():.3f}; "
            f"dry mass within {abs(mass - 1).max():.1%}"
        )


if __name__ == "__main__":
    main()
