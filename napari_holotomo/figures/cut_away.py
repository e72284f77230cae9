"""A cell with a quarter cut out: as meshes for napari, and as a picture that needs no graphics."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation
from skimage.measure import marching_cubes

from napari_holotomo.figures.ri_colours import RiScale
from napari_holotomo.tomography.filters import blur
from napari_holotomo.tomography.readout.regions import bounding_box
from napari_holotomo.tomography.tomogram import Tomogram

Point = tuple[int, int, int]  # a voxel (z, y, x)
Mesh = tuple[np.ndarray, np.ndarray]  # vertices in voxels (z, y, x), and triangles

# From the cell to the eye, as (z, y, x): into the cut, and a little from above.
TO_EYE = np.array([0.76, -0.33, 0.56]) / np.linalg.norm([0.76, -0.33, 0.56])
SKIN_COLOUR = (0.62, 0.72, 0.82)
_RAYS = 96  # across a picture, between which depths are interpolated
_CUT_POINTS = 240  # across the cell, so that the edge of the cut looks smooth
_MESH_SIDE = 72  # a larger cell is meshed in coarser steps, to turn quickly in software GL


@dataclass(frozen=True, eq=False)
class CutAway:
    """The `skin` that is left, and the `cut` faces, whose vertices have the RI as a third item."""

    skin: Mesh
    cut: tuple[np.ndarray, np.ndarray, np.ndarray]


def middle_of(mask: np.ndarray) -> Point:
    z, y, x = ((side.start + side.stop) // 2 for side in bounding_box(mask))
    return z, y, x


def cut_away(tomogram: Tomogram, mask: np.ndarray, point: Point) -> CutAway:
    """Cut out what lies beyond `point` in both z and x."""
    field, corner = _depth_inside(mask)
    z, _, x = np.clip(np.subtract(point, corner), 1, np.subtract(field.shape, 4))
    step = 1 + max(field.shape) // (2 * _MESH_SIDE)
    vertices, faces, *_ = marching_cubes(field, 0, step_size=step)
    centres = vertices[faces].mean(axis=1)
    kept = faces[(centres[:, 0] < z) | (centres[:, 2] < x)]

    # Each cut face is a fine grid, which reaches a little beyond the skin to leave no gap.
    spacing = min(max(field.shape) / _CUT_POINTS, 1)
    along_z, along_y, along_x = (
        np.arange(start, side - 1, spacing)
        for start, side in zip((z, 0, x), field.shape, strict=True)
    )
    places, triangles, count = [], [], 0
    for sheet in (([z], along_y, along_x), (along_z, along_y, [x])):
        grid = np.array(np.meshgrid(*sheet, indexing="ij"))
        inside = ndimage.map_coordinates(field, grid, order=1).squeeze() > -0.2
        index = count + np.arange(inside.size).reshape(inside.shape)
        a, b, c, d = index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1]
        both = np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)
        triangles.append(both[inside.ravel()[both - count].sum(axis=1) > 1])
        places.append(grid.reshape(3, -1).T + corner)
        count += inside.size
    voxels = np.concatenate(places)
    values = ndimage.map_coordinates(tomogram.ri, voxels.T, order=1, mode="nearest")
    cut = voxels.astype(np.float32), np.concatenate(triangles), values
    return CutAway((vertices + corner, kept), cut)


def mask_mesh(mask: np.ndarray) -> Mesh:
    """A closed surface around the voxels of a mask, smoothed without losing thin parts."""
    field, corner = _depth_inside(mask)
    vertices, faces, *_ = marching_cubes(field, 0)
    return vertices + corner, faces


class CutAwayCamera:
    """Pictures of a cell that turns about y while the cut keeps facing the eye."""

    def __init__(self, tomogram: Tomogram, mask: np.ndarray, point: Point, side_px: int) -> None:
        self._ri, self._side_px, self._centre = tomogram.ri, side_px, np.array(point, float)
        self._field, self._corner = _depth_inside(mask)
        reach = np.linalg.norm(np.argwhere(mask) - self._centre, axis=1).max() + 3
        self._step = 2 * reach / (_RAYS - 1)
        self.pixel_size_um = 2 * reach * tomogram.voxel_size_um / (side_px - 1)
        right = np.array([-TO_EYE[2], 0, TO_EYE[0]]) / np.hypot(TO_EYE[0], TO_EYE[2])
        # Columns: one step away from the eye, down the picture, and to its right.
        self._axes = self._step * np.stack([-TO_EYE, np.cross(right, TO_EYE), right], axis=1)
        z, _, x = np.tensordot(self._axes, np.indices((_RAYS,) * 3) - (_RAYS - 1) / 2, 1)
        self._uncut = np.maximum(-z, -x).astype(np.float32)

    def picture(self, scale: RiScale, angle_rad: float = 0.0) -> np.ndarray:
        """RGB in 0 to 1, on white."""
        axes = Rotation.from_rotvec([0, angle_rad, 0]).as_matrix() @ self._axes
        origin = self._centre - axes.sum(axis=1) * (_RAYS - 1) / 2
        cell = ndimage.affine_transform(
            self._field, axes, origin - self._corner, (_RAYS,) * 3, order=1, cval=-1
        )
        solid = np.minimum(cell, self._uncut)
        hit = solid.max(axis=0) > 0
        first = np.where(hit, np.argmax(solid > 0, axis=0), solid.argmax(axis=0)).clip(1)[None]
        before, after = (np.take_along_axis(solid, n, 0)[0] for n in (first - 1, first))
        depth = first[0] - np.where(hit, after / np.maximum(after - before, 1e-6), 0)
        nearest = ndimage.distance_transform_edt(~hit, return_distances=False, return_indices=True)
        depth = depth[tuple(nearest)]

        pixels = np.indices((self._side_px,) * 2) * (_RAYS - 1) / (self._side_px - 1)

        def enlarged(image: np.ndarray) -> np.ndarray:
            return ndimage.map_coordinates(image, pixels, order=1, mode="nearest")

        rays = np.stack([enlarged(depth), *pixels])
        places = np.tensordot(axes, rays, 1) + origin[:, None, None]
        ri = ndimage.map_coordinates(self._ri, places, order=1, mode="nearest")
        inside = ndimage.map_coordinates(cell, rays, order=1)
        on_cut = np.clip(4 * inside - 1.5, 0, 1)[..., None]
        slope = np.hypot(*np.gradient(ndimage.gaussian_filter(depth, 1)))
        skin = enlarged(0.35 + 0.75 / np.hypot(1, slope))[..., None] * SKIN_COLOUR
        cover = np.clip(6 * enlarged(solid.max(axis=0)), 0, 1)[..., None]
        return cover * (on_cut * scale.colours(ri) + (1 - on_cut) * skin) + 1 - cover


def _depth_inside(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """About the distance inside the mask's edge, near that edge, and the corner of its box."""
    box = bounding_box(mask)
    inside = np.pad(mask[box], 4)
    # One blur would shrink a curved body. This difference of two does not.
    field = 2 * (2 * blur(inside, 1.2) - blur(inside, 2.4) - np.float32(0.5))
    field = np.where(inside, np.maximum(field, 0.02), np.minimum(field, -0.02))
    return field.astype(np.float32), np.array([side.start - 4 for side in box])
