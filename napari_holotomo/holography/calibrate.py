"""Estimate a recording's wavefront, sign and focus from a few key frames."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from napari_holotomo.core.arrays import Array, like, namespace, phasor, to_numpy
from napari_holotomo.core.sampling import spread
from napari_holotomo.holography.background import BackgroundFitter
from napari_holotomo.holography.focus import Focus, FocusSearch, contrast, scan
from napari_holotomo.holography.reference import divide
from napari_holotomo.holography.steps import Flattened, Steps
from napari_holotomo.holography.turns import restore_turns
from napari_holotomo.holography.walls import wall_field

_KEY_FRAMES = 5
_MAX_FRAMES_SEARCHED = 45
_STIFF_DEGREE = 4
_HARD_TO_UNWRAP_RAD = 0.15  # less noise than this does not disturb a smooth fit
_FOCUS_DEPTH_PER_RADIUS_SQUARED = 0.005  # a cell's depth of focus grows with the square of its size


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


def calibrate(steps: Steps, check_cancelled: Callable[[], None]) -> Calibration:
    """Calibrate on the key frames. This also sets the wavefront and the fitter of `steps`.

    `check_cancelled` is called between the stages, and may raise to cancel.
    """

    def has_object(index: int) -> bool:
        check_cancelled()
        return steps.flatten(steps.fields([index])).background.has_object[0]

    check_cancelled()
    count = len(steps.holograms)
    if steps.reference is None:
        _fit_wavefront(steps, steps.holograms.whole_near(count // 2))
        check_cancelled()
    indices = sorted(set(map(steps.holograms.whole_near, spread(count, _KEY_FRAMES))))
    steps.keep(indices)
    fields = steps.fields(indices)
    if steps.reference is not None:
        steps.suit_fitter(fields)
    rough, fitter = steps.flatten(fields).background, steps.fitter
    if not fitter.crowded:  # out of focus, a crowd hides its floor and the degree that this needs
        steps.fitter = BackgroundFitter(fitter.shape, int(rough.degree.max()), fitter.lit)
    elif not rough.has_object.any():  # and its fringes look like ripples of the background
        plane = np.full(len(indices), scan(fields[0, ...], steps.propagate))
        rough = steps.flatten(steps.propagate(fields, plane)).background
    key_frames = [index for index, seen in zip(indices, rough.has_object, strict=True) if seen]
    if not key_frames:  # cells may pass only now and then
        others = (i for i in spread(count, _MAX_FRAMES_SEARCHED) if i not in indices)
        key_frames = [i for i in others if has_object(i)]
        key_frames = [key_frames[i] for i in spread(len(key_frames), _KEY_FRAMES)]
    if not key_frames:
        blur = _blur(fields).max()
        return Calibration(np.zeros(1), np.zeros(1), False, _blur_limit(blur), upright=True)

    check_cancelled()
    if key_frames != indices:
        fields = steps.fields(key_frames)
    first = find_focus(steps, fields[:1, ...], np.zeros(1), -1.0)[0]
    blur = _blur(steps.propagate(fields[:1, ...], np.array([first.defocus])))[0]
    found = [first]
    if len(key_frames) > 1:
        check_cancelled()
        starts = np.full(len(key_frames) - 1, first.defocus)
        found += find_focus(steps, fields[1:, ...], starts, _blur_limit(blur))
    defocus = np.array([focus.defocus for focus in found])
    steady = False
    if count > _KEY_FRAMES and len(key_frames) >= 4:
        # A rolling cell's inside shifts the sharpest plane, but its centre stays at one depth.
        tolerance = np.median(
            [max(f.tolerance, _FOCUS_DEPTH_PER_RADIUS_SQUARED * f.radius_px**2) for f in found]
        )
        for degree in (0, 1):
            line = np.polyval(np.polyfit(key_frames, defocus, degree), key_frames)
            if np.abs(line - defocus).max() <= tolerance:
                defocus, steady = line, True
                break

    check_cancelled()
    focused = steps.propagate(fields, defocus)
    blur = _blur(focused).max()
    upright = _is_upright(steps, steps.flatten(focused))
    return Calibration(np.array(key_frames), defocus, steady, _blur_limit(blur), upright)


def _is_upright(steps: Steps, flat: Flattened) -> bool:
    """Whether the cells stand above the floor, which the fitter finds even in a crowd.

    Cells that have lost a turn look like pits, so each sign is judged with its turns restored.
    """
    skew = 0.0
    for phase, amplitude in zip(to_numpy(flat.phase), to_numpy(flat.amplitude), strict=True):
        for sign in (1, -1):
            mended = sign * phase
            restore_turns(mended, amplitude, steps.band)
            skew += sign * float(np.sum(mended * mended * mended, dtype=float))
    return skew >= 0


def find_focus(steps: Steps, fields: Array, starts: np.ndarray, blur_limit: float) -> list[Focus]:
    """Find the focus of each field's main cell.

    The search stays near its start, unless the field is still blurred there.
    """
    starts, focused = starts.copy(), steps.propagate(fields, starts)
    if blurred := np.flatnonzero(_blur(focused) > blur_limit).tolist():
        starts[blurred] = [scan(fields[i, ...], steps.propagate) for i in blurred]
        focused = steps.propagate(fields, starts)
    background = steps.flatten(focused).background
    labels, counts = background.neighbourhoods()
    found = [Focus(start, np.inf) for start in starts]
    for i in np.flatnonzero(counts).tolist():
        main_cell = steps.fitter.enlarge(labels[i] == background.cells(i, labels)[0])
        found[i] = FocusSearch(fields[i, ...], steps.propagate, main_cell).refine(starts[i])
    return found


def _blur(fields: Array) -> np.ndarray:
    return contrast(namespace(fields).abs(fields))


def _blur_limit(blur: float) -> float:
    return float(1.5 * blur + 1e-4)


def _fit_wavefront(steps: Steps, index: int) -> None:
    """Make a synthetic reference from the smooth background of one frame.

    It is demodulated like a real frame. So it has the same errors at the frame's edges, and the
    division removes them.
    """
    shape, sideband = steps.holograms.shape, steps.sideband
    field = steps.raw_fields([index])
    down, across = (
        (2 * np.pi * (f * np.arange(size) % 1)).astype(np.float32)
        for f, size in zip((sideband.fy, sideband.fx), shape, strict=True)
    )
    carrier = down[:, None] + across
    phase = shading = np.zeros(())
    lit = steps.keep_to_light(to_numpy(field)[0])
    if (walls := wall_field(to_numpy(field)[0])) is not None:
        lit = lit * walls
    synthetic = like(lit[None], field)
    steps.suit_fitter(divide(field, synthetic)[0])
    fitter = steps.fitter
    if fitter.crowded:  # it may be out of focus, and a supple polynomial would follow the cells
        steps.fitter = BackgroundFitter(fitter.shape, _STIFF_DEGREE, fitter.lit, crowded=True)
    for _ in range(2):
        rest, slopes = divide(field, synthetic)
        flat = steps.flatten(rest, _HARD_TO_UNWRAP_RAD)
        amplitude = np.log(np.maximum(to_numpy(flat.amplitude), 0.05))
        phase = phase + flat.background.coefficients + steps.fitter.plane(to_numpy(slopes))
        shading = shading + steps.fitter.fit_where(amplitude, flat.background.clear)
        smooth = phasor(steps.fitter.surface(phase, carrier))
        edges = (to_numpy(field) * smooth.conj())[0, [0, -1]]
        phase[0, 0, 0] += np.angle(edges.sum())
        # These have the camera's size, so each is changed in place.
        gain, fringes = (steps.fitter.surface(each, carrier, shape) for each in (shading, phase))
        np.exp(np.clip(gain, -1.5, 1.5, out=gain), out=gain)
        fringes += carrier
        np.cos(fringes, out=fringes)
        fringes *= gain
        synthetic = steps.demodulate(like(fringes, field)) * like(2 * lit, field)
    steps.wavefront, steps.fitter = to_numpy(synthetic)[0], fitter
