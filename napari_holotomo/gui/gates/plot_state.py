"""One of the plots side by side, and how the plots are stored."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Progress
from napari_holotomo.cytometry.axes import Axis
from napari_holotomo.events.base import Events
from napari_holotomo.events.plotting.picture import Picture
from napari_holotomo.events.plotting.plotter import Plotter
from napari_holotomo.events.plotting.sources import Source
from napari_holotomo.events.plotting.spec import Plot
from napari_holotomo.gui.shell.jobs import Job

FORMAT_VERSION = 2  # of the stored view, which holds the plots
THIS_SAMPLE = ()  # as a plot's `samples`: whichever one the window shows
_MOST_OUTSIDE = 0.25  # of the events
_MOST_NEW_OUTSIDE = 0.02  # while a sample grows, as its first few cells set narrow limits
_USUAL_AXES = (("area_um", "deform"), ("dry_mass_pg", "sphericity"), ("area_um2", "dry_mass_pg"))
_COUNTERS = ("index", "cell", "frame", "first_frame", "last_frame")


class PlotState:
    """`picture` follows `plot` in the background. `problem` says why there is none.

    Each plot has its own job, so that a slow one does not hold up a drag on another. `automatic` is
    true until the user chooses limits. Such limits are fitted anew for a sample that they miss.
    """

    def __init__(self, job: Job, drawn: Callable[[], None]) -> None:
        self.drawing, self._drawn = job, drawn
        self.plot = Plot("histogram", "")
        self.automatic = True
        self.close()

    def close(self) -> None:
        """Also let go of what is kept for the next picture."""
        self._plotter = Plotter()
        self.clear()

    def clear(self) -> None:
        self.picture: Picture | None = None
        self.has_new_events = False
        self.problem = ""
        self._waiting: Callable[[], None] | None = None
        self.drawing.cancel()

    def draw(self, gate: str | None, sources: Sequence[Source], **options: Any) -> None:
        """A running drawing finishes first, or a drag would never show one."""
        if self.drawing.doing:
            self._waiting = lambda: self.draw(gate, sources, **options)
            return
        plot, plotter, self._waiting = self.plot, self._plotter, None
        may_refit = self.automatic and (self.picture is None or self.has_new_events)
        most_outside = _MOST_NEW_OUTSIDE if self.has_new_events else _MOST_OUTSIDE
        self.has_new_events = False

        def work(progress: Progress) -> tuple[Picture | None, str]:
            try:
                wanted = replace(plot, gate=gate)
                picture = plotter.draw(wanted, sources, progress=progress, **options)
                if may_refit and picture.cloud.outside > most_outside * picture.cloud.total:
                    x, y = replace(plot.x, limits=None), plot.y and replace(plot.y, limits=None)
                    wanted = replace(wanted, x=x, y=y)
                    picture = plotter.draw(wanted, sources, progress=progress, **options)
                return picture, ""
            except HolotomoError as error:
                return None, str(error)

        def done(result: tuple[Picture | None, str]) -> None:
            self.picture, self.problem = result
            if self.picture is not None and self.plot is plot:
                # Fitted limits stay, so that samples can be compared and nothing moves in a drag.
                self.plot = replace(self.picture.plot, gate=None)
            self._drawn()
            if self._waiting is not None:
                self._waiting()

        self.drawing.start("Drawing", work, done)


def usual_features(events: Events) -> Sequence[str]:
    """The features to plot at first."""
    others = sorted(events.features, key=lambda feature: feature in _COUNTERS)[:2]
    return next((pair for pair in _USUAL_AXES if all(f in events for f in pair)), others)


def plot_of(axes: Sequence[Axis]) -> Plot:
    """The plot to draw gates on."""
    return Plot("density" if len(axes) == 2 else "histogram", *axes, samples=THIS_SAMPLE)


def overlay_of(axes: Sequence[Axis], colour: str) -> Plot:
    """The plot to compare all ticked samples in."""
    return Plot("contour" if len(axes) == 2 else "histogram", *axes, colour=colour)


def read_view(view: Mapping[str, Any]) -> list[Plot]:
    """The stored plots. There are none if they are from a newer release."""
    with suppress(KeyError, TypeError, HolotomoError):
        if view["version"] == FORMAT_VERSION:
            return [Plot.from_json(record) for record in view["plots"]]
        if view["version"] == 1:  # one plot, with its limits as places
            axes = [(Axis(a["feature"], "log" if a["log"] else "linear"), a) for a in view["axes"]]
            return [plot_of([x.between(*a["limits"]) if a["limits"] else x for x, a in axes])]
    return []
