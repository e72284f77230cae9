"""Opening RT-DC measurements with dclab, from this computer's files only."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import Any

import h5py

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.threads import without_warnings
from napari_holotomo.io.overwriting import OverwriteDetector
from napari_holotomo.io.reading import DamagedFileError, reading
from napari_holotomo.io.recordings.frames import check_pixels
from napari_holotomo.io.rtdc.library import RTDC_HDF5, Basin, H5MaskEvent, HDF5Basin

ONLINE = "an online copy"
_INTERNAL = ("h5dataset", "h5datasetchop")


class Local_HDF5(RTDC_HDF5):  # dclab takes the format's name from the end of the class's
    """Sees no remote basins, and opens its local ones in the same way."""

    def __init__(self, path: Path, **options: Any) -> None:
        self._watch = OverwriteDetector(Path(path))
        super().__init__(path, **options)
        try:
            for group in filter(None, map(self.h5file.get, ("events", "events/trace"))):
                for stored in group.values():
                    check_pixels(getattr(stored, "shape", ())[1:])
        except HolotomoError:
            self.close()
            raise

    @property
    def features_innate(self) -> list[str]:
        return list(self._innate)

    @cached_property
    def _innate(self) -> list[str]:
        """dclab would take 5 ms each time, although it never sees features that come later."""
        return super().features_innate

    def basins_get_dicts(self) -> list[dict[str, Any]]:
        basins = []
        for basin in super().basins_get_dicts():
            if basin["type"] == "internal" and basin["format"] in _INTERNAL:
                basins.append(basin)
            elif basin["type"] == "file" and basin["format"] == "hdf5":
                paths = [p for stated in basin["paths"] for p in _places(stated, self.path)]
                basins.append(basin | {"format": _LocalBasin.basin_format, "paths": paths})
        return basins

    def __getitem__(self, feature: str) -> Any:
        self._watch.check()
        data = super().__getitem__(feature)
        if isinstance(data, H5MaskEvent) and len(data) > len(self):
            return _FirstMasks(data.h5dataset, len(self))
        return data

    def absent_basins(self) -> list[str]:
        """The other files or servers that this file draws on, and that are not being read."""
        found = {basin.key for basin in self.basins}
        return [
            PureWindowsPath(b["paths"][0]).name if b["type"] == "file" else ONLINE
            for b in super().basins_get_dicts()
            if b["key"] not in found and b["type"] != "internal"
        ]


class _FirstMasks(H5MaskEvent):
    """With more masks than events, dclab could derive no contour, volume or tilt."""

    def __init__(self, stored: h5py.Dataset, count: int) -> None:
        super().__init__(stored)
        self._count = count

    def __len__(self) -> int:
        return self._count


class _LocalBasin(HDF5Basin, Basin):  # dclab finds formats among Basin's direct subclasses
    basin_format = "holotomo-local"

    def _load_dataset(self, location: Path, **options: Any) -> Local_HDF5:
        return Local_HDF5(location, **options)


def _places(stated: str, measurement: Path) -> list[str]:
    """Where to look for a basin. On Windows, a look at \\\\server\\share would log in there."""
    path = PureWindowsPath(stated)
    foreign = path.drive.startswith("\\\\") and path.drive != PureWindowsPath(measurement).drive
    return [path.name] if foreign else [stated, path.name]


@contextmanager
def dclab_reading(path: Path) -> Iterator[None]:
    """Like `reading`. dclab warns of harmless details, and some of its errors are no Exception."""
    with reading(path), without_warnings():
        try:
            yield
        except BaseException as error:
            if isinstance(error, Exception) or not type(error).__module__.startswith("dclab"):
                raise
            raise HolotomoError(f"dclab cannot read it: {error}") from error


def open_dataset(path: Path) -> Any:
    """dclab's dataset for an .rtdc or .tdms file, for reading. The caller closes it."""
    with dclab_reading(path):
        if path.stat().st_size == 0:
            raise HolotomoError("The file is empty. Copy it from the instrument again.")
        if path.suffix.lower() == ".tdms":
            return _open_tdms(path)
        with path.open("rb") as stream:
            stream.read(1)  # a lock shows here; HDF5 would take it for damage
            if not h5py.is_hdf5(path):
                raise HolotomoError("This is not an RT-DC measurement. Choose an .rtdc file.")
            try:
                with h5py.File(stream) as file:
                    has_events = "events" in file or "basins" in file
            except OSError as error:
                if "h5clear" not in str(error):  # else still being recorded, which dclab can read
                    raise DamagedFileError from error
                has_events = True
        if not has_events:
            raise HolotomoError("This HDF5 file is not an RT-DC measurement: it has no events.")
        return Local_HDF5(path.absolute())


def _open_tdms(path: Path) -> Any:
    from napari_holotomo.io.rtdc.tdms import Local_TDMS

    logging.getLogger("nptdms").setLevel(logging.ERROR)
    measurement = path.with_name(path.name.replace("_traces.", ".")).absolute()
    for part in ("para", "camera"):
        needed = measurement.with_name(f"{measurement.name.split('_')[0]}_{part}.ini")
        if not needed.exists():
            raise HolotomoError(
                f"An RT-DC measurement in this format needs {needed.name} beside it. Copy the "
                "whole folder."
            )
    return Local_TDMS(measurement)
