"""A tomogram for a paper or a talk: a figure, a turning movie, and the profile along a line."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.core.threads import thread_pool
from napari_holotomo.figures.cut_away import CutAwayCamera, Point, middle_of
from napari_holotomo.figures.drawing import Line, Panel, drawing, figure_paths, save_figure
from napari_holotomo.figures.ri_colours import RiScale
from napari_holotomo.io.output import PathLike, atomic_outputs
from napari_holotomo.tomography.readout.regions import bounding_box
from napari_holotomo.tomography.readout.segment import checked_mask, segment
from napari_holotomo.tomography.tomogram import Tomogram

# The volume's axes that run (down, across) each slice
PLANES = {"xy": (1, 2), "zy": (1, 0), "xz": (0, 2)}
_FRAMES_PER_S = 15
_MOVIE_THREADS = 4


def slices_through(ri: np.ndarray, point: Sequence[int]) -> dict[str, np.ndarray]:
    z, y, x = point
    return {"xy": ri[z], "zy": ri[:, :, x].T, "xz": ri[:, y]}


def square_around(mask: np.ndarray) -> list[tuple[float, float]]:
    """The (z, y, x) ranges of a cube that holds the cell with a margin, in voxels."""
    box = bounding_box(mask)
    half = 0.6 * max(side.stop - side.start for side in box)
    return [((s.start + s.stop) / 2 - half, (s.start + s.stop) / 2 + half) for s in box]


def tomogram_figure_paths(path: PathLike) -> list[Path]:
    """The PNG and the SVG that `save_tomogram_figure` writes."""
    return figure_paths(path)[:2]


def save_tomogram_figure(
    path: PathLike,
    tomogram: Tomogram,
    *,
    mask: ArrayLike | None = None,
    point_um: Sequence[float] | None = None,
    limits: tuple[float, float] | None = None,
    bands: bool = False,
    overwrite: bool = False,
) -> list[Path]:
    """Save a cut-away and three slices, with scale bars and a colour bar, as PNG and SVG.

    Parameters
    ----------
    path : path
        The name of the figure, with or without .png or .svg.
    tomogram : Tomogram
        A reconstructed or an opened tomogram.
    mask : array, optional
        The cell, as corrected by hand. By default its surface is found.
    point_um : (z, y, x), optional
        Where the slices and the cut meet, from the first voxel. By default, the cell's middle.
    limits : (low, high), optional
        The RI at the ends of the colour bar. Give the same ones to compare several cells.
    bands : bool
        Colour six bands of RI, and not a smooth scale.
    overwrite : bool
        Replace existing files.

    Returns
    -------
    list of Path
        The two files.

    Raises
    ------
    HolotomoError
        If no cell is found, the point or the limits are not usable, or a file cannot be written.
    """
    paths = tomogram_figure_paths(path)
    with atomic_outputs(paths, overwrite=overwrite) as (png, svg):
        cell, point, scale = _scene(tomogram, mask, point_um, limits, bands)
        camera, ranges = CutAwayCamera(tomogram, cell, point, 700), square_around(cell)
        with drawing((7.4, 6.6)) as figure:
            *panels, last = figure.subplots(2, 2).ravel()
            for axes, (name, plane) in zip(
                panels, slices_through(tomogram.ri, point).items(), strict=True
            ):
                down, across = PLANES[name]
                axes.imshow(scale.colours(plane), extent=(0, plane.shape[1], len(plane), 0))
                axes.set(xlim=ranges[across], ylim=ranges[down][::-1], title=name)
                axes.set_facecolor(scale.colours(np.array(tomogram.medium_index)))
                _add_scale_bar(axes, tomogram.voxel_size_um, "white")
            last.imshow(camera.picture(scale))
            last.set_title("Cut-away")
            _add_scale_bar(last, camera.pixel_size_um, "black")
            _add_colour_bar(figure, scale)
            figure.savefig(png, format="png", dpi=300)
            figure.savefig(svg, format="svg", dpi=300)
    return paths


def save_tomogram_movie(
    path: PathLike,
    tomogram: Tomogram,
    *,
    mask: ArrayLike | None = None,
    point_um: Sequence[float] | None = None,
    limits: tuple[float, float] | None = None,
    bands: bool = False,
    frames: int = 90,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> Path:
    """Save an MP4 movie of the cell, which turns once while the cut keeps facing the viewer.

    Parameters
    ----------
    path : path
        A name that ends in .mp4.
    tomogram, mask, point_um, limits, bands, overwrite
        As for `save_tomogram_figure`.
    frames : int
        The number of frames in the turn. Fifteen are shown each second.
    progress : callable, optional
        Called with the frames done and their total.

    Returns
    -------
    Path
        The movie.

    Raises
    ------
    HolotomoError
        If no cell is found, an option is not usable, or the file cannot be written.
    """
    import av

    if (path := Path(path)).suffix.lower() != ".mp4":
        raise HolotomoError(f"{path}: The movie is an MP4 file. End its name with .mp4.")
    if frames < 1:
        raise HolotomoError(f"A movie cannot have {frames} frames. Give 1 or more.")
    with atomic_outputs([path], overwrite=overwrite) as (draft,):
        cell, point, scale = _scene(tomogram, mask, point_um, limits, bands)
        camera = CutAwayCamera(tomogram, cell, point, 480)
        frame, box = _movie_frame(camera, scale)

        def turned(number: int) -> np.ndarray:
            shown = frame.copy()
            shown[box] = shown[box] * camera.picture(scale, 2 * np.pi * number / frames)
            return shown

        with av.open(str(draft), "w", format="mp4") as movie, thread_pool(_MOVIE_THREADS) as pool:
            stream = movie.add_stream("libx264", _FRAMES_PER_S, {"crf": "18"})
            stream.codec_context.height, stream.codec_context.width = frame.shape[:2]
            stream.codec_context.pix_fmt = "yuv420p"  # which every player reads
            for number, shown in enumerate(pool.map(turned, range(frames))):
                progress(number, frames)
                movie.mux(stream.encode(av.VideoFrame.from_ndarray(shown, "rgb24")))
            movie.mux(stream.encode())
    return path


def ri_profile(
    tomogram: Tomogram, start_um: ArrayLike, end_um: ArrayLike
) -> tuple[np.ndarray, np.ndarray]:
    """The distances in µm along a line, and the RI at each. It is NaN outside the volume."""
    start, end = (_voxel_place(place, tomogram) for place in (start_um, end_um))
    length = float(np.linalg.norm(end - start))
    places = np.linspace(start, end, int(np.ceil(length - 1e-6)) + 1).round(6)
    ri = ndimage.map_coordinates(tomogram.ri, places.T, order=1, cval=np.nan)
    return np.linspace(0, length * tomogram.voxel_size_um, len(ri)), ri


def save_profile(
    path: PathLike,
    tomogram: Tomogram,
    start_um: ArrayLike,
    end_um: ArrayLike,
    *,
    overwrite: bool = False,
) -> list[Path]:
    """Save the refractive index along a line, as CSV and as a plot in PNG and SVG.

    Parameters
    ----------
    path : path
        The name of the files, with or without .csv, .png or .svg.
    tomogram : Tomogram
        A reconstructed or an opened tomogram.
    start_um, end_um : (z, y, x)
        The ends of the line, from the centre of the first voxel.
    overwrite : bool
        Replace existing files.

    Returns
    -------
    list of Path
        The files. The table has the columns `distance_um` and `ri`.

    Raises
    ------
    HolotomoError
        If an end is not three numbers, or a file cannot be written.
    """
    distances, ri = ri_profile(tomogram, start_um, end_um)
    line = Line(distances, ri, colour="#2fa4e7")
    return save_figure(
        path,
        [Panel([line], "Distance along the line (µm)", "Refractive index")],
        {"": {"distance_um": distances, "ri": ri}},
        details={"start_um": np.asarray(start_um, float), "end_um": np.asarray(end_um, float)},
        overwrite=overwrite,
    )


def _voxel_place(place_um: ArrayLike, tomogram: Tomogram) -> np.ndarray:
    place = np.asarray(place_um, float)
    if place.shape != (3,) or not np.isfinite(place).all():
        raise HolotomoError(f"{place_um!r} is no place in a tomogram. Give (z, y, x) in µm.")
    return place / tomogram.voxel_size_um


def _scene(
    tomogram: Tomogram,
    mask: ArrayLike | None,
    point_um: Sequence[float] | None,
    limits: tuple[float, float] | None,
    bands: bool,
) -> tuple[np.ndarray, Point, RiScale]:
    cell = segment(tomogram).mask if mask is None else checked_mask(mask, tomogram)
    point = middle_of(cell) if point_um is None else np.rint(_voxel_place(point_um, tomogram))
    z, y, x = map(int, point)
    if not all(0 <= at < side for at, side in zip((z, y, x), cell.shape, strict=True)):
        raise HolotomoError(f"{point_um} lies outside the tomogram. Give (z, y, x) in µm.")
    scale = RiScale.of(tomogram.ri, tomogram.medium_index, bands)
    low, high = scale.limits if limits is None else limits
    if not low < high:
        raise HolotomoError(
            f"The colours cannot run from {low} to {high}. Give the lower RI first."
        )
    return cell, (z, y, x), RiScale(low, high, scale.is_faint, bands)


def _movie_frame(camera: CutAwayCamera, scale: RiScale) -> tuple[np.ndarray, tuple[slice, slice]]:
    """A white frame with both bars, and the place of the camera's 480 pixels in it."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    with drawing((6.4, 5.2)) as figure:
        figure.set(dpi=100, layout_engine="none")
        axes = figure.add_axes((20 / 640, 20 / 520, 480 / 640, 480 / 520))
        axes.set(xlim=(0, 480), ylim=(480, 0))
        _add_scale_bar(axes, camera.pixel_size_um, "black")
        _add_colour_bar(figure, scale, figure.add_axes((0.82, 0.2, 0.03, 0.6)))
        canvas = FigureCanvasAgg(figure)
        canvas.draw()
        return np.array(canvas.buffer_rgba())[..., :3].copy(), np.s_[20:500, 20:500]


def _add_scale_bar(axes: Any, pixel_um: float, colour: str) -> None:
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set_visible(False)
    width_um = np.ptp(axes.get_xlim()) * pixel_um
    round_lengths = np.array([1, 2, 5]) * 10 ** np.floor(np.log10(width_um / 4))
    length_um = round_lengths[round_lengths <= width_um / 4].max()
    share, style = length_um / width_um, {"color": colour, "transform": axes.transAxes}
    axes.plot([0.97 - share, 0.97], [0.03, 0.03], lw=3, solid_capstyle="butt", **style)
    axes.text(0.97 - share / 2, 0.05, f"{length_um:g} µm", ha="center", **style)


def _add_colour_bar(figure: Any, scale: RiScale, axes: Any = None) -> None:
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import ListedColormap, Normalize

    colours = ScalarMappable(Normalize(*scale.limits), ListedColormap(scale.table()))
    place = {"ax": figure.axes, "shrink": 0.6} if axes is None else {"cax": axes}
    bar = figure.colorbar(colours, label="Refractive index", extend="both", **place)
    bar.formatter.set_useOffset(False)
