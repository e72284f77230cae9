"""The volume of the frame on screen, and the organism that the user has picked in it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from psygnal import Signal

from napari_holotomo.gui.holograms.state import HologramState
from napari_holotomo.gui.shell.jobs import Jobs
from napari_holotomo.inline.sections import NOTHING_FOUND, InlineVolume, Organism, Volume
from napari_holotomo.workflows.inline.sections import SectionSource, phase_volume
from napari_holotomo.workflows.inline.sections_saving import browsed_depths
from napari_holotomo.workflows.kinds.frames import IN_LINE

_USUAL = {"method": "angular", "suppress_twin": True, "background": "auto"}


def picture_of(volume: Volume, z_um: float, picture: str) -> np.ndarray:
    """An off-axis hologram's phase is unwrapped, as its maps are."""
    field = volume.field(z_um)
    if picture == "Amplitude":
        return np.abs(field)
    if isinstance(volume, InlineVolume):
        return np.angle(field)
    from skimage.restoration import unwrap_phase

    phase = unwrap_phase(np.angle(field), rng=0)
    turns = np.round(np.median([*phase[0], *phase[-1]]) / (2 * np.pi))
    return (phase - 2 * np.pi * turns).astype(np.float32)


@dataclass(frozen=True, eq=False)
class SectionStack:
    """A volume that is ready for the canvas. `clearest` is the picture that shows most of it."""

    volume: Volume
    z_um: np.ndarray
    limits: dict[str, tuple[float, float]]
    clearest: str

    @classmethod
    def of(cls, volume: Volume) -> "SectionStack":
        z_um, window = 0.0, (slice(None), slice(None))
        if volume.objects:  # a typical organism, as the strongest would leave the others faint
            typical = volume.objects[len(volume.objects) // 8 if len(volume.objects) > 24 else 0]
            reach = round(2 * typical.radius_um / volume.pixel_size_um) + 8
            top, left = (max(0, round(at) - reach) for at in (typical.y_px, typical.x_px))
            z_um = typical.z_um
            window = slice(top, top + 2 * reach), slice(left, left + 2 * reach)
        amplitude, phase = (picture_of(volume, z_um, p)[window] for p in ("Amplitude", "Phase"))
        dark, delay = max(float(1 - amplitude.min()), 0.02), max(float(np.abs(phase).max()), 0.05)
        limits = {
            "Amplitude": (1 - dark, 1 + 0.6 * dark),
            "Phase": (min(float(phase.min()), -0.2 * delay), max(float(phase.max()), 0.2 * delay)),
        }
        clear = ((phase * amplitude) ** 2).sum() > 4 * ((1 - amplitude) ** 2).sum()
        return cls(volume, browsed_depths(volume), limits, "Phase" if clear else "Amplitude")

    @property
    def step_um(self) -> float:
        return float(self.z_um[1] - self.z_um[0])

    def index_of(self, organism: Organism | None) -> int:
        return int(np.abs(self.z_um - (organism.z_um if organism else 0)).argmin())


class SectionsState:
    """`source` and `volume` are None until they are ready, and `selected` without an organism.

    `options` are `SectionSource`'s. An off-axis hologram's volume rests on the dock's own phase.
    """

    changed = Signal()
    picked = Signal()  # the user wants to see `selected`
    depth_changed = Signal()

    def __init__(self, jobs: Jobs, holograms: HologramState) -> None:
        self.preparing, self.searching, self.drawing = jobs.new(), jobs.new(), jobs.new()
        self.saving = jobs.new_save()
        self.options: dict[str, Any] = dict(_USUAL)
        self.source: SectionSource | None = None
        self.volume: Volume | None = None
        self.selected: Organism | None = None
        self.browsed: SectionStack | None = None
        self.browsing = False  # an off-axis hologram's sections
        self.depth_um = 0.0  # of the section on screen
        self._is_first = True
        self._holograms = holograms
        self._inputs: tuple[Any, ...] = ()
        self._frame: Any = None  # what `volume` is of, or will be
        holograms.closed.connect(self._forget_file)

    @property
    def is_wanted(self) -> bool:
        """Whether the canvas is for sections."""
        return self._holograms.kind == IN_LINE or self.browsing

    @property
    def changes(self) -> dict[str, Any]:
        """The options that the user has set."""
        return {name: value for name, value in self.options.items() if value != _USUAL[name]}

    def obstacle(self) -> str:
        """Why there is no organism to work on."""
        holograms = self._holograms
        if holograms.recording is None:
            return "Open a hologram first."
        if missing := holograms.optics.missing():
            return f"Give the {' and the '.join(missing)} in the Holograms dock."
        if self.volume is None:
            return "There are no sections yet."
        return "" if self.selected else NOTHING_FOUND

    def select(self, organism: Organism) -> None:
        self.selected = organism
        self.changed.emit()
        self.picked.emit()

    def set_browsing(self, browsing: bool) -> None:
        self.browsing = browsing
        self._take(self.volume)

    def set_depth(self, z_um: float) -> None:
        self.depth_um = z_um
        self.depth_changed.emit()

    def set_option(self, name: str, value: Any) -> None:
        self.options[name] = value
        self.follow_recording()

    def start_again(self) -> None:
        self._inputs = ()
        self.follow_recording()

    def _forget_file(self) -> None:
        self.options["background"], self.browsing, self._is_first = "auto", False, True

    def follow_recording(self) -> None:
        state = self._holograms
        given = (state.recording, state.optics, state.reference, state.kind, state.source)
        if (inputs := (*given, *self.options.values())) != self._inputs:
            self._inputs, self._frame = inputs, None
            self.source = self.saving.saved = None
            self.preparing.cancel()
            self.searching.cancel()
            self._take(None)
            self._prepare()
        self._follow_frame()

    def _prepare(self) -> None:
        state, options = self._holograms, dict(self.options)
        if state.recording is None or state.optics.missing():
            return
        inputs = state.recording, state.optics, state.reference, state.kind

        def done(source: SectionSource) -> None:
            self.source = source
            self._follow_frame()

        if state.kind == IN_LINE:
            self.preparing.start(
                "Finding the background", lambda _: SectionSource(*inputs, **options), done
            )
        elif state.source is not None:
            self.source = SectionSource(*inputs, phase=state.source, **options)

    def _follow_frame(self) -> None:
        state, source = self._holograms, self.source
        if source is None:
            return
        if source.phase is not None:
            if (cells := state.cells) is not self._frame:
                self._frame, phase = cells, state.phase
                if cells is None or phase is None:
                    self._take(None)
                else:
                    self._take(phase_volume(phase.maps, cells, source.method))
        elif (frame := state.frame) != self._frame:
            self._frame = frame
            self._take(None)
            self.searching.start(
                "Finding the organisms",
                lambda progress: source.volume(frame, progress),
                self._take,
            )

    def _take(self, volume: Volume | None) -> None:
        if volume is not self.volume:
            self.selected = volume.objects[0] if volume is not None and volume.objects else None
        self.volume, self.browsed = volume, None
        self.drawing.cancel()
        if volume is not None and self.is_wanted:
            self.drawing.start("Making the sections", lambda _: SectionStack.of(volume), self._draw)
        self.changed.emit()

    def _draw(self, browsed: SectionStack) -> None:
        self.browsed = browsed
        self.depth_um = float(browsed.z_um[browsed.index_of(self.selected)])
        first, self._is_first = self._is_first, False
        if first and self._holograms.kind == IN_LINE:
            self._holograms.set_picture(browsed.clearest)
        self.changed.emit()
