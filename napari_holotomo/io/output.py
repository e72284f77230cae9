"""Write files so that they appear whole or not at all."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from napari_holotomo.core.errors import HolotomoError, OutputExistsError
from napari_holotomo.io.drafts import draft_in, remove_abandoned_drafts, try_writing_in

PathLike = str | os.PathLike[str]
# What Windows forbids in a name, and what would hide a file or lead out of its folder.
_NOT_IN_NAMES = re.compile(r'[\x00-\x1f<>:"/\\|?*]|^[. ]|[. ]$')
_DEVICE = re.compile(r"(?=(con|prn|aux|nul|com\d|lpt\d) *(\.|$))", re.IGNORECASE)


def bare_name(recording: Path) -> str:
    """The name of a recording without its extension, for naming its results."""
    return recording.name if recording.is_dir() else recording.stem.removesuffix(".ome")


def file_names(names: Sequence[str]) -> list[str]:
    """For each of the user's names, a file name that every system accepts. No two are alike."""
    done: list[str] = []
    for name in names:
        stem = _NOT_IN_NAMES.sub("_", name.encode(errors="replace")[:90].decode(errors="ignore"))
        safe = stem = f"_{stem}" if _DEVICE.match(stem) else stem
        number = 1
        while safe.casefold() in map(str.casefold, done):
            safe = f"{stem}_{(number := number + 1)}"
        done.append(safe)
    return done


def check_outputs(
    paths: Sequence[PathLike], *, overwrite: bool = False, inputs: Iterable[PathLike] = ()
) -> None:
    """Refuse outputs that must not or cannot be written. Call it before the long work."""
    inputs, seen = list(inputs), set()
    for path in map(Path, paths):
        with writing(path):
            if path.resolve() in seen:
                raise HolotomoError(f"{path}: Two results would have this name. Give each its own.")
            seen.add(path.resolve())
            if path.exists():
                if not path.is_file():
                    raise HolotomoError(f"{path}: This is a folder or a device. Name a file.")
                if any(Path(other).exists() and path.samefile(other) for other in inputs):
                    raise HolotomoError(f"{path}: This is an input. Choose another name.")
                if not overwrite:
                    raise OutputExistsError.of(
                        f"{path}: This file exists", "Choose another name, or replace it"
                    )
            folder = next(parent for parent in path.resolve().parents if parent.exists())
            if not folder.is_dir():
                raise HolotomoError(f"{path}: {folder} is a file, not a folder. Choose a folder.")
            try_writing_in(folder)


@contextmanager
def atomic_outputs(
    paths: Sequence[PathLike], *, overwrite: bool = False, inputs: Iterable[PathLike] = ()
) -> Iterator[list[Path]]:
    """Yield a draft to write for each path. They take their names only if all goes well."""
    inputs = list(inputs)
    check_outputs(paths, overwrite=overwrite, inputs=inputs)
    targets = [Path(path).resolve() for path in paths]
    for folder in {target.parent for target in targets}:
        remove_abandoned_drafts(folder)
    drafts = [draft_in(target.parent) for target in targets]
    new_folders = {parent for target in targets for parent in target.parents if not parent.exists()}
    try:
        with writing(Path(paths[0])):
            for folder in new_folders:
                folder.mkdir(parents=True, exist_ok=True)
            yield drafts
            for draft in drafts:
                with draft.open("r+b") as stream:
                    os.fsync(stream.fileno())
        check_outputs(paths, overwrite=overwrite, inputs=inputs)  # the work may have taken hours
        for path, draft, target in zip(paths, drafts, targets, strict=True):
            with writing(Path(path)):
                draft.replace(target)
    except BaseException:
        for draft in drafts:
            with suppress(OSError):
                draft.unlink()
        for folder in sorted(new_folders, reverse=True):
            with suppress(OSError):
                folder.rmdir()
        raise


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn an error of the system into a message that names the file."""
    try:
        yield
    except OSError as error:
        raise HolotomoError(
            f"{path}: This cannot be written ({error.strerror or 'the write was cut short'}). "
            "Free some space, close any program that has it open, or choose another folder."
        ) from error
