"""The dots, lines, bars and violins of a picture, as pyqtgraph items."""

import html
from functools import cache
from typing import Any

import numpy as np
import pyqtgraph as pg
from qtpy.QtCore import QRectF
from qtpy.QtGui import QColor

from napari_holotomo.cytometry.density import Cloud
from napari_holotomo.cytometry.gate_shapes import ends_of
from napari_holotomo.events.plotting.picture import GREY, Picture, Series
from napari_holotomo.events.plotting.spec import TWO_AXES
from napari_holotomo.gui.widgets.plots import BLUE

_BACKDROP = (135, 140, 148)
_SHADES = 24
_BRIGHTEST = 165  # of 255
_MOST_NAMES = 8


def items_of(picture: Picture, ink: QColor) -> list[Any]:
    if picture.plot.kind in TWO_AXES:
        return _two_features(picture)
    return _bars(picture) if picture.plot.kind == "histogram" else _rows(picture, ink)


def top_of(picture: Picture) -> float:
    """The height of a histogram's y axis."""
    return 1.08 * (max(np.max(np.asarray(each.backdrop_bars)) for each in picture.series) or 1)


def legend_of(picture: Picture) -> str:
    """The colours' names, as HTML. Violins and boxes are named in their rows."""
    start, end, entries = "", "", []
    if feature := picture.plot.colour_feature:
        start = f"{picture.source.title_of(feature)}:"
        values = np.linspace(*picture.colour_limits, 4)
        shades = _colours()[np.linspace(0, _SHADES - 1, 4).round().astype(int)].tolist()
        entries = [(QColor(*s).name(), f"{v:.3g}") for v, s in zip(values, shades, strict=True)]
    elif len(picture.series) > 1 and picture.plot.kind in (*TWO_AXES, "histogram"):
        entries = [(each.colour, each.name) for each in picture.series[:_MOST_NAMES]]
        if (more := len(picture.series) - _MOST_NAMES) > 0:
            end = f"and {more} more"
    names = (f'<font color="{colour}">●</font>&nbsp;{html.escape(n)}' for colour, n in entries)
    return " ".join([html.escape(start), *names, end]).strip()


@cache
def _colours() -> np.ndarray:
    """Turbo, with its yellows and greens darkened so that they show in the light theme too."""
    colours = pg.colormap.get("turbo").getLookupTable(0.1, 0.92, _SHADES).astype(float)
    brightness = colours @ (0.3, 0.59, 0.11)
    return (colours * np.minimum(1, _BRIGHTEST / brightness)[:, None]).astype(int)


@cache
def _brushes() -> np.ndarray:
    """One for each shade, and last a grey one for events without a value."""
    return np.array([pg.mkBrush(*colour) for colour in (*_colours(), _BACKDROP)])


def _translucent(colour: Any, alpha: int) -> QColor:
    colour = pg.mkColor(colour)
    colour.setAlpha(alpha)
    return colour


def _two_features(picture: Picture) -> list[Any]:
    items, kind = [], picture.plot.kind
    for _, line in picture.isoelastics:
        x, y = (axis.place(values) for axis, values in zip(picture.axes, line.T, strict=True))
        pen = pg.mkPen((*_BACKDROP, 130))
        items.append(pg.PlotCurveItem(x, y, pen=pen, connect="finite", antialias=True))
    shown = int(picture.backdrop.counts.sum())
    size = 7 if shown <= 60 else 5 if shown <= 600 else 3
    if kind == "contour":  # faint, and only there to draw gates on
        items.append(_cloud(picture, picture.backdrop, size, grey=True))
        items[-1].setOpacity(0.3)
    elif picture.backdrop is not picture.cloud:
        items.append(_cloud(picture, picture.backdrop, size, grey=True))
    if kind == "density":
        return [*items, _cloud(picture, picture.cloud, size, grey=False)]
    for series in picture.series:
        for number, contour in enumerate(series.contours):
            pen = pg.mkPen(series.colour, width=1 if number else 2)
            items += [pg.PlotCurveItem(*line.T, pen=pen, antialias=True) for line in contour.lines]
    dots, colours = picture.dots()
    if picture.plot.colour_feature:
        levels = np.interp(colours, picture.colour_limits, (0, _SHADES - 1)).round()
        brushes = _brushes()[np.nan_to_num(levels, nan=_SHADES).astype(int)]
    else:
        brushes = np.array([pg.mkBrush(each.colour) for each in picture.series])[colours]
    if len(dots):
        items.append(pg.ScatterPlotItem(pos=dots, size=size, pen=None, brush=list(brushes)))
    return items


def _cloud(picture: Picture, cloud: Cloud, size: int, grey: bool) -> Any:
    assert cloud.shades is not None
    levels = (np.nan_to_num(cloud.shades) * (_SHADES - 1)).astype(int)
    if cloud.dots is not None:
        order = np.argsort(levels)  # the crowded ones on top
        few = len(levels) <= 60  # too few to have a density
        brush = (*_BACKDROP, 150) if grey else BLUE if few else list(_brushes()[levels[order]])
        return pg.ScatterPlotItem(pos=cloud.dots[order], size=size, pen=None, brush=brush)
    pixels = np.empty((*levels.shape, 4), np.uint8)
    pixels[..., :3] = _BACKDROP if grey else _colours()[levels]
    pixels[..., 3] = (cloud.counts > 0) * (110 + levels * 6 if grey else 255)
    image = pg.ImageItem(pixels, axisOrder="row-major", levels=None, autoLevels=False)
    low, high = ends_of(picture.axes)
    image.setRect(QRectF(*low, *(high - low)))
    return image


def _bars(picture: Picture) -> list[Any]:
    items, top, alone = [], top_of(picture), len(picture.series) == 1
    for series in picture.series:
        layers = [(series.bars, series.colour, 130 if alone else 45)]
        if picture.backdrop is not picture.cloud:
            colour: Any = GREY if alone else _translucent(series.colour, 110)
            layers.insert(0, (series.backdrop_bars, colour, 90 if alone else 0))
        for heights, colour, alpha in layers:
            style = {"fillLevel": 0, "brush": _translucent(colour, alpha), "pen": pg.mkPen(colour)}
            steps = picture.edges[0], np.asarray(heights) / top
            items.append(pg.PlotCurveItem(*steps, stepMode="center", **style))
    return items


def _rows(picture: Picture, ink: QColor) -> list[Any]:
    """Violins and boxes lie on their side, so that long names fit and ranges can be drawn."""
    items, axis, height = [], picture.plot.x, 1 / len(picture.series)

    def middle(number: Any) -> Any:
        return 1 - (number + 0.58) * height

    for number, series in enumerate(picture.series):
        y = middle(number)
        if series.violin is not None:
            x, half = series.violin[:, 0], 0.38 * height * series.violin[:, 1]
            outline = np.r_[x, x[::-1]], np.r_[y + half, y - half[::-1]]
            style = {"pen": pg.mkPen(series.colour), "brush": _translucent(series.colour, 90)}
            items.append(pg.PlotCurveItem(*outline, fillLevel="enclosed", antialias=True, **style))
        items += _box(picture, series, y, height, ink)
        name = f"{series.name} (n = {series.count:,})".strip()
        items.append(label := pg.TextItem(name, series.colour, anchor=(1, 0)))
        label.setPos(axis.ends[1], 1 - number * height)
    return items


def _box(picture: Picture, series: Series, y: float, height: float, ink: QColor) -> list[Any]:
    if (box := series.box) is None or not box.count:
        return []
    axis, alone = picture.plot.x, picture.plot.kind == "box"
    first, low, median, high, last = box.places(axis)
    pen, half = pg.mkPen(series.colour if alone else ink), (0.2 if alone else 0.07) * height
    fill, x = _translucent(series.colour, 90), [first, low, high, last, median, median]
    outliers = axis.place(box.outliers if alone else [])
    outliers = outliers[np.isfinite(outliers)]
    return [
        pg.BarGraphItem(x0=[low], x1=[high], y=[y], height=2 * half, pen=pen, brush=fill),
        pg.PlotCurveItem(x, [y, y, y, y, y - half, y + half], connect="pairs", pen=pen),
        pg.ScatterPlotItem(outliers, np.full(len(outliers), y), size=3, pen=pen),
    ]
