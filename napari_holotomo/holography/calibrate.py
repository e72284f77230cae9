"""What a few frames tell about a whole recording: its wavefront, its sign and its focus."""

from dataclasses import dataclass, replace

import numpy as np

from napari_holotomo.holography.arrays import Array, namespace, phasor, to_numpy
from napari_holotomo.holography.background import BackgroundFitter
from napari_holotomo.holography.focus import Focus, FocusSearch, contrast
from napari_holotomo.holography.steps import Steps, spread

_KEY_FRAMES = 5
_MOST_TRIED = 45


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


def calibrate(steps: Steps) -> Calibration:
    """Study the key frames. This also sets the wavefront and the fitter of `steps`."""
    count = len(steps.holograms)
    if steps.reference is None:
        _fit_wavefront(steps, count // 2)
    indices = spread(count, _KEY_FRAMES)
    fields = steps.fields(indices)
    rough = steps.flatten(fields).background
    steps.fitter = BackgroundFitter(steps.fitter.shape, int(rough.degree.max()))
    keys = [index for index, seen in zip(indices, rough.has_object, strict=True) if seen]
    if not keys:  # cells may pass only now and then
        others = (i for i in spread(count, _MOST_TRIED) if i not in indices)
        keys = [i for i in others if steps.flatten(steps.fields([i])).background.has_object[0]]
        keys = [keys[i] for i in spread(len(keys), _KEY_FRAMES)]
    if not keys:
        blur = contrast(namespace(fields).abs(fields)).max()
        return Calibration(np.zeros(1), np.zeros(1), False, _limit(blur), upright=True)

    if keys != indices:
        fields = steps.fields(keys)
    first = find_focus(steps, fields[:1, ...], np.zeros(1), -1.0)[0]
    blur = _blur(steps, fields[:1, ...], np.array([first.defocus]))[0]
    found = [first]
    if len(keys) > 1:
        starts = np.full(len(keys) - 1, first.defocus)
        found += find_focus(steps, fields[1:, ...], starts, _limit(blur))
    defocus = np.array([focus.defocus for focus in found])
    steady = False
    if count > _KEY_FRAMES and len(keys) >= 4:
        # A rolling cell's inside pulls the minimum to and fro, but its centre stays in one plane.
        tolerance = np.median([focus.tolerance for focus in found])
        for degree in (0, 1):
            line = np.polyval(np.polyfit(keys, defocus, degree), keys)
            if np.abs(line - defocus).max() <= tolerance:
                defocus, steady = line, True
                break

    focused = steps.propagate(fields, defocus)
    blur = contrast(namespace(focused).abs(focused)).max()
    skew = (steps.flatten(focused).background.residual.astype(float) ** 3).sum()
    return Calibration(np.array(keys), defocus, steady, _limit(blur), upright=bool(skew >= 0))


def find_focus(steps: Steps, fields: Array, starts: np.ndarray, blur_limit: float) -> list[Focus]:
    """Each field's own focus: near its start, unless it is still blurred there."""
    searches = [FocusSearch(fields[i, ...], steps.propagate) for i in range(fields.shape[0])]
    starts = starts.copy()
    for i in np.flatnonzero(_blur(steps, fields, starts) > blur_limit):
        starts[i] = searches[i].scan()
    background = steps.flatten(steps.propagate(fields, starts)).background
    return [
        search.refine(start, steps.fitter.enlarge(~clear)) if seen else Focus(start, np.inf)
        for search, start, clear, seen in zip(
            searches, starts, background.clear, background.has_object, strict=True
        )
    ]


def _blur(steps: Steps, fields: Array, defocus: np.ndarray) -> np.ndarray:
    return contrast(namespace(fields).abs(steps.propagate(fields, defocus)))


def _limit(blur: float) -> float:
    return float(1.5 * blur + 1e-4)


def _fit_wavefront(steps: Steps, index: int) -> None:
    """Without a reference, the smooth part of one frame's field stands in for it."""
    field = steps.fields([index])
    flat = steps.flatten(field)
    amplitude = to_numpy(flat.amplitude)
    shading = steps.fitter.fit_where(np.log(np.maximum(amplitude, 0.05)), flat.background.clear)
    gain = np.exp(np.clip(steps.fitter.surface(shading, amplitude), -1.5, 1.5))
    steps.wavefront = (
        gain * phasor(steps.fitter.surface(flat.background.coefficients, amplitude))
    )[0]
