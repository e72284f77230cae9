"""The settings of the selected plot: its kind, axes, samples and colour."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from qtpy.QtWidgets import QComboBox, QLabel, QLineEdit

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.cytometry.axes import SCALES, Axis
from napari_holotomo.events.plotting.spec import FEATURE, KINDS, LABEL
from napari_holotomo.gui.gates.panels import Panel, menu
from napari_holotomo.gui.gates.plot_state import THIS_SAMPLE
from napari_holotomo.gui.gates.state import GatesState

_BY = (("Colour by sample", "sample"), ("Colour by condition", "condition"), ("One colour", ""))
_DENSITY = "density"
_SCALE_TIP = "A biexponential scale is logarithmic, but also shows zero and negative values"


class PlotForm(Panel):
    def __init__(self, state: GatesState) -> None:
        super().__init__(state)
        self.kind, self.samples, self.colour = menu(12), menu(12), menu()
        self.menus, self.scales = (menu(), menu()), (menu(10), menu(10))
        self.limits = [(QLineEdit(), QLineEdit()) for _ in "xy"]
        self.kind.setToolTip("The kind of plot")
        self.samples.setToolTip("Plot the current sample alone, or all ticked samples together")
        self.colour.setToolTip("What the colours of the selected plot show")
        self.kind.activated.connect(lambda: state.set_kind(self.kind.currentData()))
        self.samples.activated.connect(self._samples_chosen)
        self.colour.activated.connect(self._colour_chosen)
        for side, first in enumerate((self.kind, self.samples)):
            self.menus[side].setToolTip(f"The feature on the {'xy'[side]} axis")
            self.scales[side].setToolTip(_SCALE_TIP)
            self.menus[side].activated.connect(self._axes_chosen)
            self.scales[side].activated.connect(self._axes_chosen)
            for end, field in enumerate(self.limits[side]):
                field.setFixedWidth(78)
                field.setToolTip(f"The {('lowest', 'highest')[end]} value on this axis")
                field.editingFinished.connect(partial(self._limit_typed, side, end))
            axis = QLabel("xy"[side]), self.menus[side], self.scales[side], *self.limits[side]
            for column, widget in enumerate((first, *axis)):
                self.grid.addWidget(widget, side, column)
        self.grid.setColumnStretch(2, 1)

    def refresh(self) -> None:
        if (events := self.state.events.current) is None or self.state.active is None:
            return
        plot, axes = self.state.active.plot, self.state.axes
        titles = {feature: feature for feature in plot.features}  # which this sample may lack
        titles |= {feature: events.title_of(feature) for feature in events.features}
        titles |= events.label_features.class_titles
        features = sorted(((t, f) for f, t in titles.items()), key=lambda pair: pair[0].lower())
        _offer(self.kind, [(title, kind) for kind, title in KINDS.items()], plot.kind)
        whose = "this" if plot.samples == THIS_SAMPLE else "all"
        _offer(self.samples, [("This sample", "this"), ("Ticked samples", "all")], whose)
        colours = [*_BY, *((f"Colour by label: {task}", LABEL + task) for task in events.tasks)]
        if plot.y:
            colours.insert(0, ("Colour by density", _DENSITY))
            colours += [(f"Colour by {title}", FEATURE + name) for title, name in features]
        shown = _DENSITY if plot.kind == "density" else plot.colour
        _offer(self.colour, colours, shown)
        for side, nothing in enumerate(([], [("None", "")])):
            axis = axes[side] if side < len(axes) else Axis("")
            _offer(self.menus[side], [*nothing, *features], axis.feature)
            _offer(self.scales[side], [(scale.title(), scale) for scale in SCALES], axis.scale)
            self.scales[side].setEnabled(bool(axis.feature))
            for end, field in enumerate(self.limits[side]):
                field.setEnabled(axis.limits is not None)
                if not field.isModified():  # keep what is being typed
                    field.setText(_short(axis.limits, end) if axis.limits else "")
                    field.setCursorPosition(0)

    def _samples_chosen(self) -> None:
        self.state.set_samples(THIS_SAMPLE if self.samples.currentData() == "this" else None)

    def _colour_chosen(self) -> None:
        if (colour := self.colour.currentData()) == _DENSITY:
            self.state.set_kind(_DENSITY)
        else:
            self.state.set_colour(colour)

    def _axes_chosen(self) -> None:
        before = {(axis.feature, axis.scale): axis for axis in self.state.axes}  # with their zoom
        wanted = zip(self.menus, self.scales, strict=True)
        pairs = [(feature.currentData(), scale.currentData()) for feature, scale in wanted]
        self.state.set_axes([before.get(pair, Axis(*pair)) for pair in pairs if pair[0]])

    def _limit_typed(self, side: int, end: int) -> None:
        field, axes = self.limits[side][end], list(self.state.axes)
        if not field.isModified():
            return
        field.setModified(False)
        limits = axes[side].limits if side < len(axes) else None
        if limits and (number := self.number_in(field)) is not None:
            low, high = (limits[0], number) if end else (number, limits[1])
            if low >= high:  # the other limit is typed next, and makes way until then
                gap = abs(number) / 2 or limits[1] - limits[0]
                low, high = (number - gap, number) if end else (number, number + gap)
            try:
                axes[side] = replace(axes[side], limits=(low, high))
                self.state.editing.cancel()
                self.state.set_axes(axes)
            except HolotomoError as error:
                self.state.editing.fail(str(error))
        self.refresh()


def _short(limits: tuple[float, float], end: int) -> str:
    """Four digits, or as many as tell the two limits apart."""
    digits = next((n for n in range(4, 17) if len({f"{v:.{n}g}" for v in limits}) == 2), 17)
    return f"{float(f'{limits[end]:.{digits}g}'):.15g}"


def _offer(box: QComboBox, options: Sequence[tuple[str, str]], chosen: str) -> None:
    """A menu is refilled only if it differs, as it may be open."""
    if list(options) != [(box.itemText(n), box.itemData(n)) for n in range(box.count())]:
        box.clear()
        for title, value in options:
            box.addItem(title, value)
    box.setCurrentIndex(box.findData(chosen))
