"""The description of a plot, which an experiment stores and a figure is made from."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.cytometry.axes import Axis
from napari_holotomo.cytometry.contours import SHARES

FORMAT_VERSION = 1
KINDS = {
    "density": "Density",
    "scatter": "Scatter",
    "contour": "Contour",
    "histogram": "Histogram",
    "violin": "Violin",
    "box": "Box plot",
}
TWO_AXES = ("density", "scatter", "contour")
LABEL, FEATURE = "label:", "feature:"


@dataclass(frozen=True, init=False)
class Plot:
    """What a plot shows. Give it to `save_plots`.

    Parameters
    ----------
    kind : str
        Of two features: "density", "scatter" or "contour". Of one: "histogram", "violin" or
        "box".
    x, y : str or Axis
        The features. An `Axis` also gives the scale and the limits.
    colour : str
        What tells events apart: "sample", "condition", "label:TASK" or, in a scatter plot,
        "feature:NAME". With "", all events are one group. A density plot pools its samples.
    gate : str, optional
        The id of a gate. The default is all events.
    samples : sequence of str, optional
        The names or ids of samples. The default is all that are ticked.
    shares : sequence of float
        The shares of the events that contours enclose.

    Raises
    ------
    HolotomoError
        If these do not fit together.

    Examples
    --------
    >>> plot = ht.Plot("contour", "area_um", ht.Axis("deform", "log"), colour="condition")
    >>> ht.Plot.from_json(plot.to_json()) == plot
    True
    """

    kind: str
    x: Axis
    y: Axis | None
    colour: str
    gate: str | None
    samples: tuple[str, ...] | None
    shares: tuple[float, ...]

    def __init__(
        self,
        kind: str,
        x: str | Axis,
        y: str | Axis | None = None,
        *,
        colour: str = "sample",
        gate: str | None = None,
        samples: Any = None,
        shares: Any = SHARES,
    ) -> None:
        if kind not in KINDS:
            raise HolotomoError(f"There is no plot {kind!r}. Use one of {', '.join(KINDS)}.")
        if (y is not None) != (kind in TWO_AXES):
            needed = "two features" if kind in TWO_AXES else "one feature"
            raise HolotomoError(f"A plot of the kind {kind!r} needs {needed}.")
        if colour not in ("", "sample", "condition") and not colour.startswith((LABEL, FEATURE)):
            raise HolotomoError('Colour by "sample", "condition", "label:TASK" or "feature:NAME".')
        if colour.startswith(FEATURE) and kind != "scatter":
            raise HolotomoError("Only a scatter plot can be coloured by a feature.")
        if not len(shares) or not all(0 < share < 1 for share in shares):
            raise HolotomoError("A contour's share lies between 0 and 1, such as 0.9.")
        samples = [samples] if isinstance(samples, str) else samples
        vars(self).update(  # the class is frozen
            kind=kind,
            x=Axis(x) if isinstance(x, str) else x,
            y=Axis(y) if isinstance(y, str) else y,
            colour=colour,
            gate=gate,
            samples=None if samples is None else tuple(samples),
            shares=tuple(sorted(map(float, shares))),
        )

    @property
    def axes(self) -> tuple[Axis, ...]:
        return (self.x,) if self.y is None else (self.x, self.y)

    @property
    def colour_feature(self) -> str:
        """The feature that colours the dots, or ""."""
        return self.colour.removeprefix(FEATURE) if self.colour.startswith(FEATURE) else ""

    @property
    def features(self) -> list[str]:
        """All that it reads, apart from its gate's."""
        return list(filter(None, [*(axis.feature for axis in self.axes), self.colour_feature]))

    def to_json(self) -> dict[str, Any]:
        """Return a versioned record, which can be saved as JSON."""
        return asdict(self) | {"version": FORMAT_VERSION}

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> Self:
        """Read a record of `to_json`. One from a newer release raises `HolotomoError`."""
        if record["version"] > FORMAT_VERSION:
            raise HolotomoError("A plot is from a newer napari-holotomo. Update the plugin.")
        fields = {key: value for key, value in record.items() if key != "version"}
        fields.update({key: fields[key] and Axis(**fields[key]) for key in "xy"})
        return cls(**fields)
