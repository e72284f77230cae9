"""Headers that claim far too much are refused before any memory is set aside."""

import io
import json
import struct
import subprocess
import sys
import zipfile
import zlib

import h5py
import numpy as np
import pytest
import tifffile
from PIL import Image

from tests.events.files import write_rtdc
from tests.io.test_formats import video

SIDE = 60_000
# Room for the libraries' threads and buffers, but for no frame that is claimed here.
CAPPED = """
import json, resource, sys
from pathlib import Path
import psutil
import napari_holotomo as ht
import napari_holotomo.events.sources.rtdc, napari_holotomo.io.recordings.hdf5
import napari_holotomo.io.recordings.video
from napari_holotomo.io.tables.angles import read_angles
from napari_holotomo.learning.classifier.files import load_classifier
from napari_holotomo.learning.can.files import load_model

def frames(path):
    with ht.open_recording(path) as recording:
        recording.frames[0]

cap = psutil.Process().memory_info().vms + 2**29
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
readers = {"events": ht.open_events, "angles": read_angles, "can": load_model}
readers["classifier"] = load_classifier
answers = {}
for path in Path(sys.argv[1]).iterdir():
    try:
        readers.get(path.name.split()[0], frames)(path)
        answers[path.name] = "opened"
    except (ht.HolotomoError, MemoryError) as error:
        answers[path.name] = f"{error!r} from {error.__cause__!r}"
print(json.dumps(answers))
"""


def npy(*shape):
    stream = io.BytesIO()
    header = {"descr": "<u2", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(stream, header)
    return stream.getvalue() + bytes(9000)


def picture(frame, kind):
    Image.fromarray(frame).save(stream := io.BytesIO(), kind)
    return bytearray(stream.getvalue())


def write_claims(folder, stack):
    for name, tags in {
        "wide": ("ImageWidth", "ImageLength"),
        "tiles": ("TileWidth", "TileLength"),
    }.items():
        tifffile.imwrite(
            path := folder / f"{name}.tif", stack[0], tile=(64, 64), compression="zlib"
        )
        with tifffile.TiffFile(path, mode="r+") as tif:
            for tag in tags:
                tif.pages.first.tags[tag].overwrite(SIDE)
    note = f"ImageJ=1.54f\nimages={10**12}\n"
    tifffile.imwrite(folder / "long.tif", stack[0], description=note, metadata=None)

    png = picture(stack[0], "PNG")
    struct.pack_into(">II", png, 16, SIDE, SIDE)
    struct.pack_into(">I", png, 29, zlib.crc32(png[12:29]))
    jpeg = picture(stack[0], "JPEG")
    struct.pack_into(">HH", jpeg, jpeg.index(b"\xff\xc0") + 5, SIDE, SIDE)
    video("ffv1")(folder / "wide.avi", stack)
    avi = (folder / "wide.avi").read_bytes()
    tensor = json.dumps({"a": {"dtype": "F32", "shape": [10**10], "data_offsets": [0, 4 * 10**10]}})
    files = {
        "wide.png": png,
        "wide.jpg": jpeg,
        "wide.avi": avi.replace(struct.pack("<II", 62, 45), struct.pack("<II", 16_000, 16_000)),
        "wide.npy": npy(3, SIDE, SIDE),
        "long.npy": npy(10**12, 45, 62),
        "header.npy": b"\x93NUMPY\x02\x00" + struct.pack("<I", 2**32 - 1) + bytes(99),
        "angles long.npy": npy(10**12),
        "can header.safetensors": struct.pack("<Q", 2**40) + bytes(99),
        "classifier long.safetensors": struct.pack("<Q", len(tensor)) + tensor.encode(),
    }
    for name, data in files.items():
        (folder / name).write_bytes(data)
    with zipfile.ZipFile(folder / "wide.npz", "w") as archive:
        archive.writestr("data.npy", npy(3, SIDE, SIDE))

    with h5py.File(folder / "wide.h5", "w") as file:
        file.create_dataset("data", (3, SIDE, SIDE), "u1", chunks=(1, 64, 64))
    for name, shape in {"image": (30, SIDE, SIDE), "trace/fl1_raw": (30, 10**10), "": ()}.items():
        write_rtdc(path := folder / f"events {name[:5] or 'long'}.rtdc")
        with h5py.File(path, "r+") as file:
            file.pop(f"events/{name}", None)
            file.create_dataset(f"events/{name or 'deform'}", shape or (10**12,), "f4", chunks=True)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_claims_are_refused_under_a_memory_cap(stack, tmp_path):
    write_claims(tmp_path, stack)
    done = subprocess.run([sys.executable, "-c", CAPPED, tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    answers = json.loads(done.stdout)
    assert len(answers) == 17
    for name, answer in answers.items():
        assert answer.startswith(("HolotomoError", "DamagedFileError")), (name, answer)
        assert name in answer
        assert "Memory" not in answer, (name, answer)
        assert "claims" in answer or name.startswith(
            ("angles", "can", "class", "header", "wide.npz")
        )
