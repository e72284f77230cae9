"""Each version of each format has a frozen file here, and the manual names the format."""

import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import safetensors
import tifffile

from napari_holotomo.io.provenance import FORMAT_VERSIONS

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
# The formats whose version is each module's FORMAT_VERSION. The others are in FORMAT_VERSIONS.
MODULES = {
    "cytometry/gates.py": ["gate"],
    "events/added.py": ["feature"],
    "events/audit.py": ["audit", "ordered"],
    "events/experiment/file.py": ["experiment"],
    "events/plotting/spec.py": ["plot settings"],
    "gui/gates/plot_state.py": ["views"],
    "io/store/strokes.py": ["strokes"],
    "io/store/masks.py": ["masks", "outlines"],
    "io/store/schema.py": ["label file"],
    "learning/can/files.py": ["can"],
    "learning/classifier/files.py": ["classifier"],
    "learning/classifier/onnx_export.py": ["onnx"],
    "learning/detector/files.py": ["detector"],
    "workflows/training/checkpoint.py": ["checkpoints"],
}


def current_versions():
    """Read from the source, so that a new module with a version cannot be overlooked."""
    package, versions = ROOT / "napari_holotomo", set(FORMAT_VERSIONS.items())
    for path in package.rglob("*.py"):
        if found := re.search(r"FORMAT_VERSION = (?:.*\), )?(\d+)", path.read_text("utf-8")):
            names = MODULES[path.relative_to(package).as_posix()]
            versions |= {(name, int(found[1])) for name in names}
    return versions


def of_record(record, name):
    """A record names its format, or else has the name of its folder or its kind of document."""
    if isinstance(record, dict) and (v := record.get("format_version", record.get("version"))):
        yield record.get("format", name), v
        for plot in record.get("plots", ()) if name == "views" else ():
            yield "plot settings", plot["version"]


def of_database(path, name):
    with closing(sqlite3.connect(path)) as connection:
        yield name, connection.execute("PRAGMA user_version").fetchone()[0]
        for kind, text in connection.execute("SELECT kind, json FROM documents").fetchall():
            yield from of_record(json.loads(text or "null"), kind)


def versions_in(path):
    """The formats that a file itself states, with their versions."""
    if path.name.endswith(".holotomo.sqlite"):
        yield from of_database(path, "label file")
    elif path.suffix == ".holotomo":
        yield from of_database(path, "experiment")
    elif path.suffix == ".onnx":
        about = {each.key: each.value for each in onnx.load(path).metadata_props}
        yield "onnx", int(about["format_version"])
    elif text := record_in(path):
        yield from of_record(json.loads(text), path.parent.name)


def record_in(path):
    if path.suffix == ".json":
        return path.read_text("utf-8")
    if path.name.endswith(".ome.tif"):
        ome = ElementTree.fromstring(tifffile.tiffcomment(path))
        return ome.findtext("{*}Image/{*}Description")
    if path.suffix == ".holoref":
        with np.load(path) as arrays:
            return str(arrays["record"])
    if path.suffix in (".safetensors", ".checkpoint"):
        with safetensors.safe_open(path, "numpy") as file:
            return next(iter(file.metadata().values()))
    return None


def test_each_version_of_each_format_has_a_frozen_file(tmp_path):
    for number, archive in enumerate(HERE.rglob("*.zip")):
        shutil.unpack_archive(archive, tmp_path / str(number))
    files = [*HERE.rglob("*"), *tmp_path.rglob("*")]
    frozen = {version for path in files for version in versions_in(path)}
    assert len(dict(current_versions())) == len(current_versions())  # no format has two numbers
    written = {(name, n) for name, last in current_versions() for n in range(1, last + 1)}
    assert not written - frozen


def test_the_manual_names_each_format():
    manual = (ROOT / "docs/formats.md").read_text("utf-8")
    assert not [name for name in FORMAT_VERSIONS if f"`{name}`" not in manual]
