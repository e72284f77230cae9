"""Find the refractive-index volume in a file of any format."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from pkgutil import resolve_name

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.io.listing import TIFF_SUFFIXES
from napari_holotomo.io.reading import reading
from napari_holotomo.io.recordings.frames import Source
from napari_holotomo.io.recordings.stated import plain_name
from napari_holotomo.io.volumes.stack import Stack, ri_factor

# Each format's reader, as "module:function" in this package. It loads only when it is needed.
_READERS = {
    **dict.fromkeys(TIFF_SUFFIXES, "tiff:tiff_stacks"),
    **dict.fromkeys((".h5", ".hdf5", ".hdf", ".tcf"), "named:hdf5_stacks"),
    **dict.fromkeys((".mrc", ".mrcs"), "named:mrc_stacks"),
    ".mat": "named:matlab_stacks",
    ".npy": "named:npy_stacks",
    ".npz": "named:npz_stacks",
}
_VOLUME_NAMES = ("ri", "refractiveindex", "tomogram", "volume", "data")
_RECORDING_NAMES = ("holograms", "hologram", "holo", "phase", "field")
# How uneven the medium may be, in RI: to tell a volume from holograms, and if the user says so.
_SPREAD_IF_UNKNOWN, _SPREAD_IF_ASKED = 0.005, 0.02


def holds_volume(path: Path) -> bool:
    """Whether this is another instrument's tomogram, and no recording."""
    if path.suffix.lower() == ".tcf":
        return True
    try:
        with _stacks_in(path) as stacks:
            if any(plain_name(stack.name) in _RECORDING_NAMES for stack in stacks):
                return False
            return any(ri_factor(stack.sample(), _SPREAD_IF_UNKNOWN) for stack in stacks)
    except HolotomoError:  # the recordings' reader says what is wrong
        return False


@contextmanager
def open_volume(path: Path) -> Iterator[Stack]:
    """The file's volume. Its `read` gives float32 RI, with NaN where there are no data."""
    with closing(Source(path)) as source:
        with reading(path):
            stack, factor = _choose(_stacks(source))
        stored = stack.read

        def read(time_point: int) -> np.ndarray:
            with reading(path):
                ri = np.array(np.real(stored(time_point)), np.float32, order="C")
            ri /= np.float32(factor)
            ri[(ri == 0) | np.isinf(ri)] = np.nan
            return ri

        stack.read = read
        yield stack


@contextmanager
def _stacks_in(path: Path) -> Iterator[list[Stack]]:
    with closing(Source(path)) as source, reading(path):
        yield _stacks(source)


def _stacks(source: Source) -> list[Stack]:
    source.path.open("rb").close()  # for the system's reason, if it cannot be read
    if (reader := _READERS.get(source.path.suffix.lower())) is None:
        raise HolotomoError(
            "This kind of file holds no tomogram. Choose a TIFF, HDF5, TCF, MRC, MATLAB or NumPy "
            "file."
        )
    return list(resolve_name(f"{__package__}.{reader}")(source))


def _choose(stacks: list[Stack]) -> tuple[Stack, int]:
    found = [(s, factor) for s in stacks if (factor := ri_factor(s.sample(), _SPREAD_IF_ASKED))]
    if not found:
        raise HolotomoError(
            "It holds no volume of refractive indices. Export at least 8 slices with the RI "
            "itself (such as 1.337) or the RI × 10,000, and not grey levels or a difference."
        )
    if len(found) > 1:
        named = [each for each in found if plain_name(each[0].name) in _VOLUME_NAMES]
        if len(named) != 1:
            names = ", ".join(stack.name for stack, _ in found[:6])
            raise HolotomoError(f"It holds several volumes ({names}). Save each in its own file.")
        return named[0]
    return found[0]
