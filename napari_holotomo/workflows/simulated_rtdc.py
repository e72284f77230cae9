"""A simulated measurement, as an .rtdc file."""

from pathlib import Path

import h5py
import numpy as np

from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.io.output import PathLike, atomic_outputs
from napari_holotomo.simulate import rtdc

_CHUNK = 50  # images; what dclab writes for this frame size, to within a few


def write_simulated_rtdc(
    path: PathLike,
    count: int,
    images: bool = True,
    seed: int = 0,
    *,
    distinct: int = 2000,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> Path:
    """Write `count` events with the features of `simulate.rtdc.features_of`.

    Only the first `distinct` get an image and mask of their own. Later events show those again,
    through a virtual dataset, so that a million take 110 MB of disk, not 8 GB.
    """
    import hdf5plugin

    from napari_holotomo.io.rtdc.library import RTDCWriter

    rng = np.random.default_rng(seed)
    pictured = rtdc.draw_cells(min(count, distinct) if images else count, rng)
    cells = pictured if len(pictured) == count else rtdc.repeated(pictured, count, rng)
    with atomic_outputs([path], overwrite=overwrite) as (draft,), h5py.File(draft, "w") as file:
        with RTDCWriter(file) as writer:
            writer.store_metadata(_metadata(seed, count))
            for name, values in rtdc.features_of(cells, rng).items():
                file.create_dataset(f"events/{name}", data=values)
        if not images:
            return Path(path)
        group = "events" if cells is pictured else "pictures"
        stacks = {
            name: file.create_dataset(
                f"{group}/{name}",
                (len(pictured), *rtdc.SHAPE),
                np.uint8,
                chunks=(min(_CHUNK, len(pictured)), *rtdc.SHAPE),
                fletcher32=True,
                **hdf5plugin.Zstd(clevel=1),
            )
            for name in ("image", "mask")
        }
        for start in range(0, len(pictured), _CHUNK):
            progress(start, len(pictured))
            events = range(start, min(start + _CHUNK, len(pictured)))
            image, mask = zip(*(rtdc.picture(cells, event, rng) for event in events), strict=True)
            stacks["image"][start : events.stop] = image
            stacks["mask"][start : events.stop] = np.array(mask, np.uint8) * 255
        for name, stack in stacks.items():
            shown = stack if cells is pictured else _repeat(stack, f"events/{name}", count)
            shown.attrs["CLASS"] = np.bytes_("IMAGE")
            shown.attrs["IMAGE_VERSION"] = np.bytes_("1.2")
            shown.attrs["IMAGE_SUBCLASS"] = np.bytes_("IMAGE_GRAYSCALE")
    return Path(path)


def _repeat(stack: h5py.Dataset, name: str, count: int) -> h5py.Dataset:
    source = h5py.VirtualSource(".", stack.name, stack.shape, stack.dtype)
    layout = h5py.VirtualLayout((count, *stack.shape[1:]), stack.dtype)
    for start in range(0, count, len(stack)):
        size = min(len(stack), count - start)
        layout[start : start + size] = source[:size]
    return stack.file.create_virtual_dataset(name, layout)


def _metadata(seed: int, count: int) -> dict[str, dict[str, object]]:
    return {
        "experiment": {
            "sample": "Simulated cells",
            "date": "2000-01-01",
            "time": "12:00:00",
            "run index": 1,
            "run identifier": f"simulated-{seed}-{count}",
        },
        "imaging": {
            "flash device": "simulated",
            "flash duration": 2.0,
            "frame rate": rtdc.FRAME_RATE_HZ,
            "pixel size": rtdc.PIXEL_SIZE_UM,
            "roi position x": 0,
            "roi position y": 0,
            "roi size x": rtdc.SHAPE[1],
            "roi size y": rtdc.SHAPE[0],
        },
        "fluorescence": {
            "bit depth": 16,
            "channel 1 name": "525/50",
            "channel count": 1,
            "channels installed": 1,
            "laser 1 lambda": 488.0,
            "laser 1 power": 10.0,
            "laser count": 1,
            "lasers installed": 1,
            "sample rate": 312500,
            "samples per event": 1,
            "signal max": 1.0,
            "signal min": -1.0,
            "trace median": 0,
        },
        "setup": {
            "channel width": rtdc.CHANNEL_WIDTH_UM,
            "chip region": "channel",
            "flow rate": 0.04,
            "flow rate sample": 0.01,
            "flow rate sheath": 0.03,
            "identifier": "simulated",
            "medium": "CellCarrier",
            "module composition": "simulated",
            "temperature": 23.0,
        },
    }
