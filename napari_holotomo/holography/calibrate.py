"""What a few frames tell about a whole recording: its wavefront, its sign and its focus."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from napari_holotomo.core.arrays import Array, like, namespace, phasor, to_numpy
from napari_holotomo.core.sampling import spread
from napari_holotomo.holography.background import BackgroundFitter
from napari_holotomo.holography.focus import Focus, FocusSearch, contrast, scan
from napari_holotomo.holography.reference import divide
from napari_holotomo.holography.steps import Steps

_KEY_FRAMES = 5
_MOST_TRIED = 45
_WANDER = 0.005  # a cell's depth of focus grows with the square of its size


@dataclass(frozen=True)
class Calibration:
    """The focus of the key frames, and whether the frames between them follow it."""

    frames: np.ndarray
    defocus: np.ndarray
    steady: bool  # the focus lies on one straight line through the recording
    blur_limit: float  # a frame with more amplitude contrast than this is out of focus
    upright: bool  # cells have positive phase

    def twin(self) -> "Calibration":
        """The calibration for the opposite sideband."""
        return replace(self, defocus=-self.defocus, upright=not self.upright)

    def expected(self, indices: list[int]) -> np.ndarray:
        """The defocus that these frames are likely to have."""
        return np.interp(indices, self.frames, self.defocus)


def calibrate(steps: Steps, tick: Callable[[], None]) -> Calibration:
    """Study the key frames. This also sets the wavefront and the fitter of `steps`.

    `tick` is called between the stages, and may raise to cancel.
    """

    def has_object(index: int) -> bool:
        tick()
        return steps.flatten(steps.fields([index])).background.has_object[0]

    tick()
    count = len(steps.holograms)
    if steps.reference is None:
        _fit_wavefront(steps, steps.holograms.whole_near(count // 2))
        tick()
    indices = sorted(set(map(steps.holograms.whole_near, spread(count, _KEY_FRAMES))))
    fields = steps.fields(indices)
    rough = steps.flatten(fields).background
    steps.fitter = BackgroundFitter(steps.fitter.shape, int(rough.degree.max()), steps.fitter.lit)
    keys = [index for index, seen in zip(indices, rough.has_object, strict=True) if seen]
    if not keys:  # cells may pass only now and then
        others = (i for i in spread(count, _MOST_TRIED) if i not in indices)
        keys = [i for i in others if has_object(i)]
        keys = [keys[i] for i in spread(len(keys), _KEY_FRAMES)]
    if not keys:
        blur = contrast(namespace(fields).abs(fields)).max()
        return Calibration(np.zeros(1), np.zeros(1), False, _limit(blur), upright=True)

    tick()
    if keys != indices:
        fields = steps.fields(keys)
    first = find_focus(steps, fields[:1, ...], np.zeros(1), -1.0)[0]
    blur = _blur(steps, fields[:1, ...], np.array([first.defocus]))[0]
    found = [first]
    if len(keys) > 1:
        tick()
        starts = np.full(len(keys) - 1, first.defocus)
        found += find_focus(steps, fields[1:, ...], starts, _limit(blur))
    defocus = np.array([focus.defocus for focus in found])
    steady = False
    if count > _KEY_FRAMES and len(keys) >= 4:
        # A rolling cell's inside pulls the minimum to and fro, but its centre stays in one plane.
        tolerance = np.median([max(f.tolerance, _WANDER * f.radius_px**2) for f in found])
        for degree in (0, 1):
            line = np.polyval(np.polyfit(keys, defocus, degree), keys)
            if np.abs(line - defocus).max() <= tolerance:
                defocus, steady = line, True
                break

    tick()
    focused = steps.propagate(fields, defocus)
    blur = contrast(namespace(focused).abs(focused)).max()
    skew = (steps.flatten(focused).background.residual.astype(float) ** 3).sum()
    return Calibration(np.array(keys), defocus, steady, _limit(blur), upright=bool(skew >= 0))


def find_focus(steps: Steps, fields: Array, starts: np.ndarray, blur_limit: float) -> list[Focus]:
    """The focus of each field's main cell: near its start, unless it is still blurred there."""
    starts = starts.copy()
    for i in np.flatnonzero(_blur(steps, fields, starts) > blur_limit):
        starts[i] = scan(fields[int(i), ...], steps.propagate)
    background = steps.flatten(steps.propagate(fields, starts)).background
    labels, counts = background.neighbourhoods()
    return [
        FocusSearch(
            fields[i, ...], steps.propagate, steps.fitter.enlarge(background.cells(i, labels)[0])
        ).refine(starts[i])
        if counts[i]
        else Focus(starts[i], np.inf)
        for i in range(len(starts))
    ]


def _blur(steps: Steps, fields: Array, defocus: np.ndarray) -> np.ndarray:
    return contrast(namespace(fields).abs(steps.propagate(fields, defocus)))


def _limit(blur: float) -> float:
    return float(1.5 * blur + 1e-4)


def _fit_wavefront(steps: Steps, index: int) -> None:
    """Without a reference, draw one: the fringes of one frame's smooth background alone.

    Demodulated like any frame, it has the same errors at the frame's edges, so they divide out.
    """
    shape, sideband = steps.holograms.shape, steps.sideband
    field = steps.read(steps.holograms, [index])
    carrier = phasor(2 * np.pi * sideband.fy * np.arange(shape[0]))[:, None]
    carrier = carrier * phasor(2 * np.pi * sideband.fx * np.arange(shape[1]))
    phase = shading = np.zeros(())
    lit = steps.keep_to_light(to_numpy(field)[0])
    drawn = like(lit[None], field)
    for _ in range(2):
        rest, slopes = divide(field, drawn)
        flat = steps.flatten(rest)
        amplitude = np.log(np.maximum(to_numpy(flat.amplitude), 0.05))
        phase = phase + flat.background.coefficients + steps.fitter.plane(to_numpy(slopes))
        shading = shading + steps.fitter.fit_where(amplitude, flat.background.clear)
        gain = np.exp(np.clip(steps.fitter.surface(shading, carrier, shape), -1.5, 1.5))
        smooth = phasor(steps.fitter.surface(phase, carrier))
        edges = (to_numpy(field) * smooth.conj())[0, [0, -1]]
        phase[0, 0, 0] += np.angle(edges.sum())
        fringes = 2 * gain * (carrier * phasor(steps.fitter.surface(phase, carrier, shape))).real
        drawn = steps.demodulate(like(fringes, field)) * like(lit, field)
    steps.wavefront = to_numpy(drawn)[0]
