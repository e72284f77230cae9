"""How large an MLP this computer can run in the time that a sorter allows for one event."""

import itertools
import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.core.units import parse_duration_s
from napari_holotomo.learning.classifier.files import Classifier, Preprocessing
from napari_holotomo.learning.classifier.mlp import Mlp

BUDGET_US = 175.0  # what Herbig et al. allowed
PAPERS = ((24, 16, 24), (240,), (96, 80), (24, 88, 144))
_SIDE_PX = 18
_WIDTHS = (8, 16, 24, 32, 48, 64, 96, 128, 176, 240)
_ROUNDS, _EVENTS = 10, 50


@dataclass(frozen=True)
class Timing:
    """For one event at a time. 99% of events take less than `slow_us`."""

    widths: tuple[int, ...]
    parameters: int
    median_us: float
    slow_us: float

    @property
    def layers(self) -> str:
        return "-".join(map(str, self.widths))

    @property
    def architecture(self) -> str:
        return f"mlp-{self.layers}"

    def fits(self, budget_us: float) -> bool:
        """Whether 99% of events are scored in time. A late answer loses the cell."""
        return self.slow_us <= budget_us


def screen_mlps(progress: Progress = no_progress) -> list[Timing]:
    """Time the four MLPs of `DESIGNS`, and those of one to four equal layers, on one thread."""
    from threadpoolctl import threadpool_limits

    rng = np.random.default_rng(0)
    sizes = dict.fromkeys([*PAPERS, *((w,) * depth for depth in (1, 2, 3, 4) for w in _WIDTHS)])
    networks = {widths: _random_mlp(widths, rng) for widths in sizes}
    patches = rng.normal(0, 0.2, (_EVENTS, _SIDE_PX, _SIDE_PX)).astype(np.float32)
    spent_ns: dict[tuple[int, ...], list[int]] = {widths: [] for widths in sizes}
    with threadpool_limits(1):
        for number in range(_ROUNDS):  # in turns, so that a busy moment hits all alike
            progress(number, _ROUNDS)
            for widths, score in networks.items():
                for patch in patches[:3]:  # a sorter has only one model in its cache
                    score(patch)
                for patch in patches:
                    start = time.perf_counter_ns()
                    score(patch)
                    spent_ns[widths].append(time.perf_counter_ns() - start)
    return [
        Timing(widths, _parameters(widths), *(np.percentile(spent, [50, 99]) / 1000).tolist())
        for widths, spent in spent_ns.items()
    ]


def shortlist(timings: Sequence[Timing], budget_us: float) -> list[Timing]:
    """The four MLPs of `DESIGNS`, and the largest of each depth that fits; the largest first."""
    by_size = sorted(timings, key=lambda timing: timing.parameters)
    largest = {len(timing.widths): timing for timing in by_size if timing.fits(budget_us)}
    return [t for t in reversed(by_size) if t.widths in PAPERS or t in largest.values()]


def latency_verdict(timings: Sequence[Timing], budget_us: float) -> str:
    fitting = [timing for timing in timings if timing.fits(budget_us)]
    if not fitting:
        fastest = min(timing.slow_us for timing in timings)
        return f"No MLP answers within {budget_us:g} µs here. The fastest needs {fastest:.1f} µs."
    largest = max(fitting, key=lambda timing: timing.parameters)
    return (
        f"{len(fitting)} of {len(timings)} sizes answer 99% of events within {budget_us:g} µs. "
        f"The largest is {largest.architecture}."
    )


def parse_budget_us(text: str) -> float:
    budget_us = 1e6 * parse_duration_s(text, "latency budget", "175 µs", "us")
    if not 1 <= budget_us <= 1e7:
        raise HolotomoError(f'A latency budget of "{text}" is not plausible. Type it as 175 µs.')
    return float(f"{budget_us:.12g}")


def _shapes(widths: tuple[int, ...]) -> list[tuple[int, int]]:
    return list(itertools.pairwise((_SIDE_PX**2, *widths, 2)))


def _parameters(widths: tuple[int, ...]) -> int:
    return sum((inputs + 1) * outputs for inputs, outputs in _shapes(widths))


def _random_mlp(widths: tuple[int, ...], rng: np.random.Generator) -> Mlp:
    """An MLP with random weights, which is as fast as a trained one."""
    weights: dict[str, np.ndarray] = {}
    for i, (inputs, outputs) in enumerate(_shapes(widths)):
        weight = rng.standard_normal((outputs, inputs), np.float32) / inputs**0.5
        weights |= {f"{2 * i + 1}.weight": weight, f"{2 * i + 1}.bias": weight[:, 0].copy()}
    name = "-".join(map(str, ("mlp", *widths)))
    return Mlp(Classifier(weights, name, Preprocessing("brightfield", _SIDE_PX, None)))
