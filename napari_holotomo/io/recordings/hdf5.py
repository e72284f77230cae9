"""HDF5: qpimage phase series, qpformat hologram series, .rtdc holograms and plain stacks."""

import re
from collections.abc import Callable
from typing import Any

import h5py
import hdf5plugin  # noqa: F401  (registers Zstd, which .rtdc files use)
import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.optics import Optics
from napari_holotomo.io.listing import natural_key
from napari_holotomo.io.recordings.contents import Contents, named_contents, stated_optics
from napari_holotomo.io.recordings.cut_short import drop_unfinished
from napari_holotomo.io.recordings.frames import UNLIKE, Frames, Source, array_frames


def open_hdf5(source: Source) -> h5py.File:
    # Through a file object HDF5 takes no lock, so dclab or h5py can hold the same file.
    stream = source.handles.enter_context(source.path.open("rb"))
    return source.handles.enter_context(h5py.File(stream, "r"))


def read_hdf5(source: Source) -> Contents:
    file = open_hdf5(source)
    if isinstance(file.get("events"), h5py.Group) or source.path.suffix.lower() == ".rtdc":
        return _rtdc(source, file)
    if "phase/raw" in file:
        return _qpimage(source, file, ["/"])
    names = sorted(file, key=natural_key)
    if series := [name for name in names if re.fullmatch(r"qpi_\d+", name)]:
        return _qpimage(source, file, series)
    contents = _numbered(source, file, names) or named_contents(source, datasets(file))
    contents.optics = contents.optics.over(_optics(file))
    if contents.amplitude is None and len(contents.reference or ()) <= 1:
        drop_unfinished(source, contents.frames)
    return contents


def _optics(node: Any) -> Optics:
    """Our own attribute names, or those of qpimage and qpformat, which are in metres."""
    return stated_optics(node.attrs).over(
        stated_optics(
            node.attrs,
            wavelength_nm=("wavelength", 1e9),
            pixel_size_um=("pixel size", 1e6),
            medium_index=("medium index", 1),
        )
    )


def datasets(file: h5py.Group) -> dict[str, h5py.Dataset]:
    found = {}

    def keep(name: str, node: Any) -> None:
        # These draw on other files, and would read as zeros where those are absent.
        if isinstance(node, h5py.Dataset) and not (node.is_virtual or node.external):
            found[name] = node

    file.visititems(keep)
    return found


def _numbered(source: Source, file: h5py.File, names: list[str]) -> Contents | None:
    """A dataset for each frame: 0, 1, ... as qpformat has them, or frame_0, frame_1, ..."""
    numbered = [name for name in names if re.fullmatch(r"(?!arr_)\D*\d+", name)]
    if len({re.sub(r"\d", "", name) for name in numbered}) != 1:
        return None
    first = file[numbered[0]]
    if not isinstance(first, h5py.Dataset) or first.ndim != 2:
        return None
    modality = str(file.attrs.get("imaging_modality", "off-axis holography"))
    if "off-axis" not in modality:
        raise HolotomoError(f"It was recorded by {modality}. Choose off-axis holograms.")

    def read(index: int) -> np.ndarray:
        dataset = file[numbered[index]]
        if dataset.shape != first.shape or dataset.dtype != first.dtype:
            raise HolotomoError(UNLIKE.format(index))
        return dataset[()]

    frames = Frames(source, read, len(numbered), first.shape, first.dtype)
    contents = Contents(frames, optics=_optics(first))
    if isinstance(file.get("reference"), h5py.Dataset):
        contents.reference = array_frames(source, file["reference"])
    return contents


def _qpimage(source: Source, file: h5py.File, groups: list[str]) -> Contents:
    first = file[groups[0]]
    shape = first["phase/raw"].shape

    def corrected(quantity: str, remove: Callable[[Any, Any], np.ndarray]) -> Frames:
        def read(index: int) -> np.ndarray:
            group = file[groups[index]][quantity]
            layers = [group["raw"], *group.get("bg_data", {}).values()]
            if any(layer.shape != shape for layer in layers):
                raise HolotomoError(
                    f"Frame {index} differs from the first in size. Keep frames of one size "
                    "together."
                )
            image = layers[0][()]
            for background in layers[1:]:
                with np.errstate(divide="ignore", invalid="ignore"):  # PhaseMaps reports these
                    image = remove(image, background[()])
            return image

        return Frames(source, read, len(groups), shape, np.float32)

    return Contents(
        corrected("phase", np.subtract),
        "phase",
        _optics(first).over(_optics(file)),
        amplitude=corrected("amplitude", np.divide) if "amplitude/raw" in first else None,
    )


def _rtdc(source: Source, file: h5py.File) -> Contents:
    def feature(name: str) -> Frames | None:
        path = f"events/{name}"
        return array_frames(source, file[path]) if path in file else None

    def optics(pixel_key: str) -> Optics:
        # "imaging:pixel size" does not say whether it is the holograms' or the phase's.
        return stated_optics(
            file.attrs,
            wavelength_nm=("qpi:wavelength", 1),
            pixel_size_um=(pixel_key, 1),
            medium_index=("qpi:medium index", 1),
        )

    if holograms := feature("qpi_oah"):
        return Contents(holograms, "holograms", optics("qpi:pixel size raw"), feature("qpi_oah_bg"))
    if phase := feature("qpi_pha"):
        return Contents(phase, "phase", optics("qpi:pixel size proc"), amplitude=feature("qpi_amp"))
    raise HolotomoError(
        "This .rtdc file holds no holograms (qpi_oah) and no phase (qpi_pha). "
        "Choose one from a holographic instrument."
    )
