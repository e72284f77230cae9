import av
import numpy as np
import pytest

from napari_holotomo.flow.cell import analyse_cell
from napari_holotomo.flow.follow import FlowVideo
from napari_holotomo.io.recordings.recording import open_recording
from tests.flow.video import OPTICS, Cell, Video


def masses_by_lane(frames):
    tracks = sorted(FlowVideo(frames, OPTICS).cells(), key=lambda track: track.path[0][2])
    results = [analyse_cell(track, OPTICS, tomogram=False) for track in tracks]
    assert {result.status for result in results} == {"ok"}
    return [result.values["dry_mass_pg"] for result in results]


def test_faint_cells_are_found_beside_a_dense_one():
    cells = [Cell(80, contrast=0.001, droplets=()), Cell(200, contrast=0.002, droplets=())]
    cells.append(Cell(320, depth=12))
    masses = masses_by_lane(np.asarray(Video(cells, frames=60)))
    assert masses == pytest.approx([cell.dry_mass_pg for cell in cells], rel=0.05)


def test_a_compressed_videos_blocks_are_not_neighbours(tmp_path):
    cells = [Cell(90, depth=12), Cell(200, -120), Cell(310, depth=-10)]
    with av.open(tmp_path / "flow.mp4", "w") as file:
        stream = file.add_stream("libx264", 30, options={"crf": "30", "threads": "1"})
        stream.codec_context.height, stream.codec_context.width = 460, 400
        stream.codec_context.pix_fmt = "yuv420p"
        for frame in np.asarray(Video(cells)):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "gray")))
        file.mux(stream.encode())
    with open_recording(tmp_path / "flow.mp4") as recording:
        masses = masses_by_lane(np.asarray(recording.frames))
    assert masses == pytest.approx([cell.dry_mass_pg for cell in cells], rel=0.1)
