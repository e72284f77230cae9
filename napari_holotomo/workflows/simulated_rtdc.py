"""Simulated measurements, as .rtdc files."""

from itertools import product
from pathlib import Path

import h5py
import numpy as np

from napari_holotomo.core.progress import Progress, no_progress, part_of
from napari_holotomo.io.output import PathLike, atomic_outputs, check_outputs
from napari_holotomo.simulate import blood, rtdc

_CHUNK = 50  # images; what dclab writes for this frame size, to within a few
_TARGET_FEATURES = ("fl1_max", "ml_score_sim", "userdef1", "userdef2")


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
    rng = np.random.default_rng(seed)
    pictured = rtdc.draw_cells(min(count, distinct) if images else count, rng)
    cells = pictured if len(pictured) == count else rtdc.repeated(pictured, count, rng)
    metadata = _metadata("Simulated cells", f"simulated-{seed}-{count}")
    with atomic_outputs([path], overwrite=overwrite) as (draft,), h5py.File(draft, "w") as file:
        _write_features(file, metadata, rtdc.features_of(cells, rng))
        if images:
            _write_pictures(file, cells, len(pictured), rng, progress)
    return Path(path)


def write_simulated_experiment(
    folder: PathLike,
    count: int = 300,
    seed: int = 0,
    *,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> dict[Path, np.ndarray]:
    """Write `count` events of `simulate.blood` for each donor and condition.

    Returns each file, such as "donor1_control.rtdc", with the name of each event's true class.
    The files themselves do not hold the classes.
    """
    paths = experiment_paths(folder)
    check_outputs(list(paths.values()), overwrite=overwrite)
    classes = {}
    for number, ((donor, condition), path) in enumerate(paths.items()):
        rng = np.random.default_rng([seed, number])
        cells = blood.draw_blood(donor, condition, count, rng)
        features = rtdc.features_of(cells, rng)
        metadata = _metadata(f"Simulated {path.stem}", f"simulated-{path.stem}-{seed}-{count}")
        del metadata["fluorescence"]
        for name in _TARGET_FEATURES:
            del features[name]
        part = part_of(progress, 100 * number // len(paths), 100 * (number + 1) // len(paths))
        with atomic_outputs([path], overwrite=overwrite) as (draft,), h5py.File(draft, "w") as file:
            _write_features(file, metadata, features)
            _write_pictures(file, cells, count, rng, part)
        classes[path] = np.array(list(blood.CLASSES))[cells.population]
    return classes


def experiment_paths(folder: PathLike) -> dict[tuple[str, str], Path]:
    """The file of each donor and condition."""
    samples = product(blood.DONORS, blood.CONDITIONS)
    return {sample: Path(folder) / f"{'_'.join(sample)}.rtdc" for sample in samples}


def _write_features(
    file: h5py.File, metadata: dict[str, dict[str, object]], features: dict[str, np.ndarray]
) -> None:
    from napari_holotomo.io.rtdc.library import RTDCWriter

    with RTDCWriter(file) as writer:
        writer.store_metadata(metadata)
        for name, values in features.items():
            file.create_dataset(f"events/{name}", data=values)


def _write_pictures(
    file: h5py.File, cells: rtdc.Cells, drawn: int, rng: np.random.Generator, progress: Progress
) -> None:
    """Draw the first events. The rest show those pictures again."""
    import hdf5plugin

    repeats = drawn < len(cells)
    stacks = {
        name: file.create_dataset(
            f"{'pictures' if repeats else 'events'}/{name}",
            (drawn, *rtdc.SHAPE),
            np.uint8,
            chunks=(min(_CHUNK, drawn), *rtdc.SHAPE),
            fletcher32=True,
            **hdf5plugin.Zstd(clevel=1),
        )
        for name in ("image", "mask")
    }
    for start in range(0, drawn, _CHUNK):
        progress(start, drawn)
        events = range(start, min(start + _CHUNK, drawn))
        image, mask = zip(*(rtdc.picture(cells, event, rng) for event in events), strict=True)
        stacks["image"][start : events.stop] = image
        stacks["mask"][start : events.stop] = np.array(mask, np.uint8) * 255
    for name, stack in stacks.items():
        shown = _repeat(stack, f"events/{name}", len(cells)) if repeats else stack
        shown.attrs["CLASS"] = np.bytes_("IMAGE")
        shown.attrs["IMAGE_VERSION"] = np.bytes_("1.2")
        shown.attrs["IMAGE_SUBCLASS"] = np.bytes_("IMAGE_GRAYSCALE")


def _repeat(stack: h5py.Dataset, name: str, count: int) -> h5py.Dataset:
    source = h5py.VirtualSource(".", stack.name, stack.shape, stack.dtype)
    layout = h5py.VirtualLayout((count, *stack.shape[1:]), stack.dtype)
    for start in range(0, count, len(stack)):
        size = min(len(stack), count - start)
        layout[start : start + size] = source[:size]
    return stack.file.create_virtual_dataset(name, layout)


def _metadata(sample: str, run: str) -> dict[str, dict[str, object]]:
    return {
        "experiment": {
            "sample": sample,
            "date": "2000-01-01",
            "time": "12:00:00",
            "run index": 1,
            "run identifier": run,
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
