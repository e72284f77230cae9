import shutil
import subprocess

import psutil
import pytest

import napari_holotomo as ht


def test_the_video_needs_no_other_program_and_is_closed(real_data, tmp_path, monkeypatch):
    """Pipes to a decoding program stay open if that program ends first."""
    folder = shutil.copytree(real_data / "rtdc/beads_tdms", tmp_path / "beads")
    folder.chmod(0o700)

    def open_videos():
        return [file for file in psutil.Process().open_files() if file.path.endswith("imaq.avi")]

    before, start = open_videos(), subprocess.Popen.__init__

    def start_all_but_ffmpeg(process, arguments, *others, **options):
        if "ffmpeg" in str(arguments):
            pytest.fail(f"started {arguments}")
        start(process, arguments, *others, **options)

    monkeypatch.setattr(subprocess.Popen, "__init__", start_all_but_ffmpeg)
    with ht.open_events(folder / "M1_20160905_greenBeads.tdms") as events:
        assert events.images[2].any() and events.images[1].any()
        assert len(open_videos()) == len(before) + 1
    assert open_videos() == before
