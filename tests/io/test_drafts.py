"""The next export removes the drafts of dead writers, and no others."""

import os
import subprocess
import sys

from napari_holotomo.io.output import atomic_outputs


def export(path):
    with atomic_outputs([path], overwrite=False) as [draft]:
        draft.write_text("whole")


def test_a_killed_exports_draft_is_removed(tmp_path):
    code = """
import os, sys
from napari_holotomo.io.output import atomic_outputs
with atomic_outputs([sys.argv[1]], overwrite=False) as [draft]:
    draft.write_text("half")
    os._exit(9)"""
    assert subprocess.run([sys.executable, "-c", code, tmp_path / "a.csv"]).returncode == 9
    assert [path.suffix for path in tmp_path.iterdir()] == [".part"]
    export(tmp_path / "b.csv")
    assert list(tmp_path.iterdir()) == [tmp_path / "b.csv"]


def test_a_living_exports_draft_stays(tmp_path):
    with atomic_outputs([tmp_path / "a.csv"], overwrite=False) as [draft]:
        draft.write_text("slow")
        export(tmp_path / "b.csv")
    assert (tmp_path / "a.csv").read_text() == "slow"


def test_a_draft_of_an_unknown_writer_goes_only_when_it_is_old(tmp_path):
    old = [".holotomo-0123456789ab.part", ".holotomo-00000000-1-0123456789ab.part"]
    fresh, not_ours = ".holotomo-00000000-2-0123456789ab.part", ".holotomo-notes.part"
    for name in (*old, not_ours):
        (tmp_path / name).touch()
        os.utime(tmp_path / name, (0, 0))
    (tmp_path / fresh).touch()
    export(tmp_path / "a.csv")
    assert {path.name for path in tmp_path.iterdir()} == {fresh, not_ours, "a.csv"}
