"""The tests of Moon and Javidi (2006), on random pixels of an organism and of a reference."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_holotomo.core.sampling import spread
from napari_holotomo.inline.recognition.specimen import IN_FOCUS, VARIABLES, Specimen
from napari_holotomo.inline.recognition.statistics import (
    LEVEL,
    Moments,
    intercorrelation,
    two_sample_tests,
)

TRIALS = 100
SAMPLE_SIZE = 100
SAMPLE_SIZES = (10, 20, 30, 40, 50, 75, 100, 125, 150, 175, 200)
_MAX_SPECIMENS = 32  # of a long video, evenly spread


@dataclass(frozen=True)
class Trials:
    """The shares of the trials that pass Box's M, and then Hotelling's T² too.

    The statistics and their p-values are medians over all trials.
    """

    sample_size: int
    variables: int
    box_m_share: float
    match_share: float
    box_m: float
    box_m_p: float
    hotelling_t2: float
    hotelling_t2_p: float


@dataclass(frozen=True)
class Curves:
    """Trials against the sample size. The volume has none for 16 pixels or fewer.

    `r` and `reference_r` are the mean intercorrelation of the 16 variables, at each of `sizes`.
    """

    sizes: tuple[int, ...]
    volume: tuple[Trials, ...]
    section: tuple[Trials, ...]
    r: tuple[float, ...]
    reference_r: tuple[float, ...]


def draw_samples(specimens: Sequence[Specimen], size: int, seed: int) -> Moments:
    """`TRIALS` samples of `size` pixels. Each pixel comes from any of the specimens alike."""
    pixels = [specimens[number].pixels for number in spread(len(specimens), _MAX_SPECIMENS)]
    counts = np.array([len(each) for each in pixels])
    rng = np.random.default_rng([seed, size])
    owners = rng.integers(len(pixels), size=(TRIALS, size))
    rows = (np.cumsum(counts) - counts)[owners] + rng.integers(counts[owners])
    return Moments.of(np.concatenate(pixels)[rows])


def trials(unknown: Moments, known: Moments) -> Trials:
    """Test each pair of samples, and summarise the results."""
    tests = two_sample_tests(unknown, known)
    passed = tests.box_p >= LEVEL
    # Duplicate pixels can make a small sample singular, and its M infinite.
    values = (tests.box_m, tests.box_p, tests.hotelling_t2, tests.hotelling_p)
    return Trials(
        unknown.count,
        unknown.mean.shape[-1],
        float(passed.mean()),
        float((passed & (tests.hotelling_p >= LEVEL)).mean()),
        *(float(np.quantile(np.minimum(each, 1e300), 0.5, method="lower")) for each in values),
    )


def curves(
    unknown: Sequence[Specimen], known: Sequence[Specimen], sizes: Sequence[int] = SAMPLE_SIZES
) -> Curves:
    pairs = [(draw_samples(unknown, size, 0), draw_samples(known, size, 1)) for size in sizes]
    return Curves(
        tuple(sizes),
        tuple(trials(a, b) for a, b in pairs if a.count > VARIABLES),
        tuple(trials(a.part(IN_FOCUS), b.part(IN_FOCUS)) for a, b in pairs),
        tuple(float(intercorrelation(a.covariance).mean()) for a, _ in pairs),
        tuple(float(intercorrelation(b.covariance).mean()) for _, b in pairs),
    )
