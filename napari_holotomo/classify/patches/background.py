"""What a stack of images would show without their cells."""

import numpy as np

_BLOCKS, _EMPTY_BLOCKS = 16, 4  # along a channel; cells may fill all the others
_MOST_MOVE_PX = 1.5


def shows_channel(shape: tuple[int, ...]) -> bool:
    """Whether images of this shape are a stretch of channel, and not crops of one cell."""
    return shape[-2] > 1 and shape[-1] >= max(80, 1.8 * shape[-2])


class ChannelBackground:
    """One profile across the channel for each image, walls and all. The channel may be tilted."""

    def __init__(self, images: np.ndarray) -> None:
        from napari_holotomo.classify.patches.loops import block_means

        count, height, width = images.shape
        edges = np.linspace(0, width, _BLOCKS + 1).astype(int)
        blocks = np.empty((count, _BLOCKS, height), np.float32)
        block_means(np.ascontiguousarray(images), edges, blocks)
        self._middle = (width - 1) / 2
        along, tops = (edges[1:] + edges[:-1] - 1) / 2 - self._middle, np.zeros(count, int)
        self._slopes, tilted = np.zeros(count), blocks
        for gap in (1, _BLOCKS // 3):  # roughly from neighbours, then finely from afar
            self._slopes += _moves(blocks, gap) * _BLOCKS / (gap * width)
            blocks = _shifted(tilted, tops, self._slopes[:, None] * along, height)
        # Empty stretches are alike, and no two stretches of cells are.
        centred = blocks - blocks.mean(1, keepdims=True)
        products = centred @ centred.swapaxes(1, 2)
        own = products.diagonal(axis1=1, axis2=2)
        apart = own[:, None] + own[:, :, None] - 2 * products
        spread = np.sort(apart, 2)[..., :_EMPTY_BLOCKS].sum(2)
        each = np.arange(count)
        empty = np.argsort(apart[each, spread.argmin(1)], 1)[:, :_EMPTY_BLOCKS]
        self._profiles = blocks[each[:, None], empty].mean(1)
        self._blocks, self._width = blocks, width

    def within(
        self, corners: np.ndarray, shape: tuple[int, int], light: np.ndarray | float = 1.0
    ) -> np.ndarray:
        """`(n, *shape)`, from each image's `(y, x)` corner on, times each image's `light`."""
        profiles = self._profiles * np.asarray(light, np.float32)[..., None]
        along = corners[:, 1:] + np.arange(shape[1]) - self._middle
        shifts = -self._slopes[:, None] * along
        return _shifted(profiles[:, None], corners[:, 0], shifts, shape[0]).swapaxes(1, 2)

    def level(self, centres: np.ndarray) -> np.ndarray:
        """Around each `(y, x)`: the median over a quarter of the height, so not on a wall."""
        reach = self._profiles.shape[1] // 8
        corners = np.round(centres).astype(int) - [reach, 0]
        return np.median(self.within(corners, (2 * reach + 1, 1)), axis=(1, 2))

    def shading(self, centres: np.ndarray) -> np.ndarray:
        """The light at each `(y, x)` over the profile's, from the outermost rows."""
        count, height = self._profiles.shape
        rows = np.r_[: height // 8, height - height // 8 : height]
        near = (centres[:, 1:] * _BLOCKS // self._width + [-1, 0, 1]).clip(0, _BLOCKS - 1)
        light = self._blocks[np.arange(count)[:, None], near.astype(int)].mean(1)[:, rows]
        usual = self._profiles[:, rows]
        ratios = np.divide(light, usual, out=np.ones_like(light), where=usual > 0)
        return np.median(ratios, axis=1).clip(0.7, 1.4)


def _moves(blocks: np.ndarray, gap: int) -> np.ndarray:
    """The shift of the walls across the channel over `gap` blocks, in pixels (Lucas-Kanade)."""
    from napari_holotomo.classify.patches.loops import wall_moves

    moves = np.empty((len(blocks), _BLOCKS - gap))
    wall_moves(blocks, gap, moves)
    return np.median(moves, 1).clip(-_MOST_MOVE_PX, _MOST_MOVE_PX)


def _shifted(profiles: np.ndarray, first: np.ndarray, shifts: np.ndarray, size: int) -> np.ndarray:
    """`size` values of `(n, k or 1, y)` from `first + shifts` on, as `(n, k, size)`."""
    from napari_holotomo.classify.patches.loops import interpolate

    shifted = np.empty((*shifts.shape, size), np.float32)
    starts = np.nan_to_num(first[:, None] + shifts).clip(-size - 1, profiles.shape[2])
    interpolate(np.ascontiguousarray(profiles), starts, shifted)
    return shifted


def crop_level(images: np.ndarray) -> np.ndarray:
    """The commonest value among the flat, outer pixels of each crop.

    A median would follow the cells, which fill more than half of a tight or crowded crop.
    """
    step = max(1, min(images.shape[1:]) // 32)
    images = images[:, ::step, ::step]
    y, x = np.meshgrid(*(np.linspace(-1, 1, size) for size in images.shape[1:]), indexing="ij")
    outer = np.hypot(y, x) > 0.8
    dy, dx = np.gradient(images, axis=(1, 2))
    rough = dy[:, outer] ** 2 + dx[:, outer] ** 2
    kept = rough.shape[1] // 2
    flat = np.argpartition(rough, kept, 1)[:, :kept]
    values = np.sort(np.take_along_axis(images[:, outer], flat, 1), 1)
    span = max(2, kept // 4)
    low, high = values[:, : kept - span + 1], values[:, span - 1 :]
    # Neighbours are flat too, but they look like the cell.
    cell = np.median(images[:, np.hypot(y, x) < 0.55], axis=1, keepdims=True)
    scale = images.std((1, 2))[:, None] + 1e-20
    first = ((high - low + 0.15 * scale) / (np.abs(low + high - 2 * cell) + scale)).argmin(1)
    return np.take_along_axis(values, first[:, None] + np.arange(span), 1).mean(1)


def illumination(windows: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """The plane through the outer part of each hologram, under which the fringes average out."""
    y, x = np.meshgrid(*(np.linspace(-1, 1, size) for size in windows.shape[1:]), indexing="ij")
    terms = np.stack([np.ones(y.size), y.ravel(), x.ravel()], 1)
    weights = (seen * (0.02 + np.hypot(y, x).clip(0.6, 1) - 0.6)).reshape(len(windows), -1)
    normal = (weights @ (terms[:, :, None] * terms[:, None]).reshape(-1, 9)).reshape(-1, 3, 3)
    sums = (weights * windows.reshape(len(windows), -1)) @ terms
    planes = np.linalg.solve(normal + 1e-6 * np.eye(3), sums[..., None])[..., 0]
    light = np.maximum(planes @ terms.T, planes[:, :1] / 4)
    return light.reshape(windows.shape).astype(np.float32)
