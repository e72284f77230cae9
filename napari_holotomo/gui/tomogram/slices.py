"""Three large slices through one point of a tomogram, and the profile along a line."""

from functools import partial
from typing import Any

import numpy as np
import pyqtgraph as pg
from qtpy.QtCore import QEvent, QObject
from qtpy.QtWidgets import QGridLayout, QWidget

from napari_holotomo.figures.ri_colours import RiScale
from napari_holotomo.figures.tomogram import PLANES, ri_profile, slices_through, square_around
from napari_holotomo.gui.tomogram.layers import COLOURS
from napari_holotomo.gui.tomogram.state import TomogramState, Volume
from napari_holotomo.gui.widgets.plots import BLUE, Plot
from napari_holotomo.tomography.readout.corrections import INCLUSIONS, NUCLEUS


class Slices(QWidget):
    """Covers napari's canvas, as a dock is too narrow for it.

    A click moves the state's `point`. The profile's `line` is dragged in the xy slice. The plots
    are built when they are first needed, because that takes as long as the rest of the dock.
    """

    def __init__(self, state: TomogramState, canvas: QWidget) -> None:
        super().__init__(canvas)
        self._state = state
        self._framed: tuple[Volume | None, bool] = None, False
        self.plots: dict[str, Plot] = {}
        self.images: dict[str, pg.ImageItem] = {}
        self._crosses: dict[str, tuple[pg.InfiniteLine, ...]] = {}
        self._outlines: dict[tuple[str, str], pg.IsocurveItem] = {}
        self._theme: Any = None
        canvas.installEventFilter(self)
        self.setGeometry(canvas.rect())
        self.hide()

    def _build(self) -> None:
        self._scale_bar = pg.ScaleBar(1, brush="w", offset=(-12, -12))
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        for place, name in enumerate(PLANES):
            self.plots[name] = plot = Plot(height=100)
            self.images[name] = plot.add_image()
            pen = pg.mkPen(255, 255, 255, 70)
            self._crosses[name] = tuple(pg.InfiniteLine(angle=a, pen=pen) for a in (0, 90))
            for part in (NUCLEUS, INCLUSIONS):
                self._outlines[name, part] = pg.IsocurveItem(level=0.5, pen=COLOURS[part])
                plot.plotItem.addItem(self._outlines[name, part], ignoreBounds=True)
            for item in self._crosses[name]:
                plot.plotItem.addItem(item, ignoreBounds=True)
            pg.TextItem(name, "w", fill=(0, 0, 0, 140)).setParentItem(plot.plotItem.vb)
            plot.scene().sigMouseClicked.connect(partial(self._clicked, name))
            plot.setToolTip("Click to move the slices. Drag the blue line's ends for a profile.")
            layout.addWidget(plot, *divmod(place, 2))
        self._scale_bar.setParentItem(self.plots["xy"].plotItem.vb)
        self._scale_bar.text.setColor("w")
        self.line = pg.LineSegmentROI([(0, 0), (1, 0)], pen=pg.mkPen(BLUE, width=2))
        self.line.sigRegionChanged.connect(self._draw_profile)
        self.plots["xy"].plotItem.addItem(self.line, ignoreBounds=True)
        self.profile_plot = Plot(100, "Along the blue line (µm)", "RI")
        self.profile = self.profile_plot.plotItem.plot(pen=pg.mkPen(BLUE, width=2))
        self._colour_bar = pg.ColorBarItem(interactive=False, colorMapMenu=False, width=12)
        self.profile_plot.plotItem.layout.addItem(self._colour_bar, 2, 5)
        layout.addWidget(self.profile_plot, 1, 1)
        self.set_theme(self._theme)

    def setVisible(self, visible: bool) -> None:
        if visible and not self.plots:
            self._build()
        super().setVisible(visible)

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        if isinstance(watched, QWidget) and event and event.type() == QEvent.Type.Resize:
            self.setGeometry(watched.rect())
        return False

    def set_theme(self, theme: Any) -> None:
        self._theme = theme
        if self.plots and theme is not None:
            for plot in (*self.plots.values(), self.profile_plot):
                plot.set_theme(theme)
            self._colour_bar.axis.setTextPen(theme.text.as_hex())

    def refresh(self) -> None:
        state = self._state
        if (volume := state.volume) is None:
            self._framed = None, False
        if volume is None or self.isHidden():
            return
        self._frame(volume)
        self._colour(state.scale)
        for name, plane in slices_through(volume.tomogram.ri, state.point).items():
            self.images[name].setImage(plane, autoLevels=False)
            for line, axis in zip(self._crosses[name], PLANES[name], strict=True):
                line.setValue(state.point[axis] + 0.5)
        for (name, part), outline in self._outlines.items():
            mask = state.masks.get(part, np.zeros(volume.tomogram.ri.shape, bool))
            outline.setData(slices_through(mask, state.point)[name].T.astype(float))
        self._draw_profile()

    def line_ends_um(self) -> np.ndarray:
        """The (z, y, x) of both ends, from the centre of the first voxel."""
        assert self._state.volume is not None
        self._frame(self._state.volume)
        points = [self.line.mapToParent(handle.pos()) for handle in self.line.getHandles()]
        ends = [(self._state.point[0], point.y() - 0.5, point.x() - 0.5) for point in points]
        return np.array(ends) * self._state.volume.tomogram.voxel_size_um

    def _frame(self, volume: Volume) -> None:
        """Fill each slice with the cell, and lay the line across it, unless that is done."""
        if not self.plots:
            self._build()
        if (framed := (volume, self._state.mask is not None)) == self._framed:
            return
        self._framed = framed
        mask, shape = self._state.mask, volume.tomogram.ri.shape
        whole = [(0.0, float(side)) for side in shape]
        ranges = square_around(mask) if mask is not None and mask.any() else whole
        for name, (down, across) in PLANES.items():
            plot = self.plots[name].plotItem
            plot.setRange(xRange=ranges[across], yRange=ranges[down], padding=0.02)
        self.line.setPos((0, 0))
        for handle, x in zip(self.line.getHandles(), ranges[2], strict=True):
            self.line.movePoint(
                handle, (np.clip(x, 0.5, shape[2] - 0.5), self._state.point[1] + 0.5)
            )
        self._scale_bar.size = 2 / volume.tomogram.voxel_size_um
        self._scale_bar.text.setText("2 µm")
        self._scale_bar.updateBar()

    def _colour(self, scale: RiScale) -> None:
        table = (255 * scale.table()).astype(np.uint8)
        for image in self.images.values():
            image.setLookupTable(table[:, :3])
            image.setLevels(scale.limits)
        self._colour_bar.setColorMap(pg.ColorMap(None, table))
        self._colour_bar.setLevels(scale.limits)

    def _clicked(self, name: str, event: Any) -> None:
        where, point = (
            self.plots[name].plotItem.vb.mapSceneToView(event.scenePos()),
            list(self._state.point),
        )
        for axis, value in zip(PLANES[name], (where.y(), where.x()), strict=True):
            point[axis] = int(value)
        self._state.set_point(point)

    def _draw_profile(self) -> None:
        if (volume := self._state.volume) is not None:
            distances, ri = ri_profile(volume.tomogram, *self.line_ends_um())
            self.profile.setData(distances, ri, connect="finite")
