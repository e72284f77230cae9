"""Write frames as a camera's software does. Each yields the count of whole frames after a write."""

import io

import tifffile


def write_frames(folder, frames):
    """A file for each frame, numbered without padding, and written in two parts."""
    folder.mkdir(exist_ok=True)
    for index, frame in enumerate(frames):
        tifffile.imwrite(stream := io.BytesIO(), frame)
        content = stream.getvalue()
        with (folder / f"frame_{index}.tif").open("wb", buffering=0) as file:
            file.write(content[: len(content) // 2])
            yield index
            file.write(content[len(content) // 2 :])
        yield index + 1


def write_stacks(folder, frames, each=6):
    """Stacks with Micro-Manager's names. Each gets its OME description when it is closed."""
    folder.mkdir(exist_ok=True)
    (folder / "DisplaySettings.json").write_text("{}")
    (folder / "run_MMStack_Pos0_metadata.txt").write_text("{")
    for number, first in enumerate(range(0, len(frames), each)):
        path = folder / f"run_MMStack_Pos0{f'_{number}' if number else ''}.ome.tif"
        with path.open("wb") as file, tifffile.TiffWriter(file, ome=True) as writer:
            yield first
            for index in range(first, min(first + each, len(frames))):
                writer.write(frames[index])
                file.flush()
                yield index + 1
