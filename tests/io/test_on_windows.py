"""Windows' ways with folders and locks, imitated by what its system calls answer."""

import errno
import io
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import napari_holotomo as ht
from napari_holotomo.io import reading
from napari_holotomo.io.results.writer import writing_results
from napari_holotomo.io.store import places
from napari_holotomo.workflows.simulated_rtdc import write_simulated_rtdc


@pytest.fixture(autouse=True)
def windows(monkeypatch):
    for module in (reading, places):
        monkeypatch.setattr(module, "sys", SimpleNamespace(platform="win32"))


def denied(*_):
    raise PermissionError(errno.EACCES, "Permission denied")


@pytest.fixture
def attempts(tmp_path, monkeypatch):
    """The attempts to create a file in `tmp_path`, which denies them though its bits do not."""
    plain_open, made = os.open, []

    def guarded(path, flags, *given, **options):
        if flags & os.O_CREAT and Path(path).parent == tmp_path:
            made.append(path)
            assert len(made) < 50, "it would try for hours"
            raise FileExistsError if tempfile_is_asking() else PermissionError(errno.EACCES, "No")
        return plain_open(path, flags, *given, **options)

    def tempfile_is_asking():  # on Windows, it takes "access denied" for a name that is taken
        return sys._getframe(2).f_globals["__name__"] == "tempfile"

    monkeypatch.setattr(os, "open", guarded)
    return made


def test_a_folder_that_denies_writing_is_tried_once(tmp_path, attempts):
    assert not places.can_write(tmp_path / "m.rtdc.holotomo.sqlite")
    assert len(attempts) == 1


def test_results_are_refused_at_once_in_a_folder_that_denies_writing(tmp_path, attempts):
    with pytest.raises(ht.HolotomoError) as refusal, writing_results(tmp_path, None):
        pass
    assert "Another run" not in str(refusal.value) and len(attempts) == 1


def test_labels_lie_beside_a_file_in_documents(tmp_path, monkeypatch):
    path, plain_stat = write_simulated_rtdc(tmp_path / "m.rtdc", 5, images=False), Path.stat

    def stat(self, **options):  # Documents has the read-only bit, which Windows does not obey
        found = plain_stat(self, **options)
        return os.stat_result((found.st_mode & ~0o222, *found[1:])) if self == tmp_path else found

    monkeypatch.setattr(Path, "stat", stat)
    with ht.open_events(path) as events:
        events.gates.put(ht.Gate.above("area_um", 30))
    assert places.beside(path).is_file()


class LockedBytes(io.RawIOBase):
    """A file that opens, but whose bytes another program has locked, as HDF5 does."""

    read = readinto = denied


@pytest.mark.parametrize("opened", [denied, LockedBytes])
@pytest.mark.parametrize("name", ["a.npy", "a.tif", "a.avi", "a.h5", "a.rtdc"])
def test_a_locked_file_is_called_locked(name, opened, tmp_path, monkeypatch):
    locked, plain_open = tmp_path / name, Path.open
    locked.write_bytes(np.arange(100).tobytes())

    def guarded(self, *given, **options):
        return opened() if self == locked else plain_open(self, *given, **options)

    monkeypatch.setattr(Path, "open", guarded)
    with pytest.raises(ht.HolotomoError, match=f"{name}: Another program.* has locked"):
        (ht.open_events if name == "a.rtdc" else ht.open_recording)(locked)
