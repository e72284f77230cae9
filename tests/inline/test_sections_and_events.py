import json

import numpy as np
import pytest
import tifffile

import napari_holotomo as ht
from napari_holotomo.cli.main import run as holotomo
from napari_holotomo.simulate.inline import Body, Camera, light_at_camera, record
from napari_holotomo.workflows.inline.sections import SectionSource
from napari_holotomo.workflows.kinds.frames import kind_of

OPTICS = ht.Optics(532, 1.4, 1.335)
TYPED = "--wavelength 532nm --pixel-size 1.4um --medium-index 1.335"
BODIES = [Body("disc", 60, 50, 500, 8, absorption=2), Body("disc", 70, 140, 800, 5, absorption=1)]


@pytest.fixture(scope="module")
def light():
    return light_at_camera(BODIES, OPTICS, (128, 192))


@pytest.fixture
def run(light, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    tifffile.imwrite("two.tif", record(light, Camera()))
    tifffile.imwrite("blank.tif", record(np.ones_like(light), Camera()))

    def run(line):
        return holotomo(line.split()), *capsys.readouterr()

    return run


def test_the_command_saves_a_scaled_stack_through_the_focus(run):
    code, out, _ = run(f"sections two.tif -o out.ome.tif {TYPED} --json")
    found = json.loads(out)
    assert code == 0 and found["focus_um"] == pytest.approx(500, rel=0.03)
    assert found["organisms"][1]["x_um"] == pytest.approx(140.5 * 1.4, abs=1)
    with tifffile.TiffFile("out.ome.tif") as tif:
        amplitude, pixels = tif.asarray(), tifffile.xml2dict(tif.ome_metadata)["OME"]["Image"][0]
    z_um = np.array(found["z_um"])
    assert amplitude.shape == (len(z_um), 128, 192) and z_um[-1] > 800
    assert pixels["Pixels"]["PhysicalSizeZ"] == pytest.approx(z_um[1] - z_um[0])
    (focus,) = np.flatnonzero(np.isclose(z_um, found["focus_um"]))
    assert amplitude[focus, 58:63, 48:53].mean() == pytest.approx(np.exp(-2), abs=0.1)
    assert "sections" in run("info out.ome.tif")[1]
    assert "in-line" in run("info two.tif")[1]
    _, out, _ = run(f"sections blank.tif -o own.tif {TYPED} --from 0 --to 1mm --count 3 --json")
    assert (json.loads(out)["z_um"], json.loads(out)["focus_um"]) == ([0, 500, 1000], None)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (f"sections blank.tif -o out {TYPED}", "blank.tif: Nothing in it comes into focus"),
        ("sections two.tif -o out --wavelength 532nm", "pixel size and the medium index"),
        (f"sections two.tif -o out {TYPED} --frame 3", "no frame 3"),
        (f"sections two.tif -o out {TYPED} --kind off-axis", "No interference fringes"),
        (f"sections two.tif -o out {TYPED} --background median", "too few frames"),
        (f"sections two.tif -o blank.tif {TYPED} --reference blank.tif --overwrite", "an input"),
        ("phase two.tif -o out", "holotomo sections"),
    ],
)
def test_a_mistake_gets_one_message_and_no_file(run, tmp_path, line, words):
    code, _, error = run(line)
    assert code == 2 and words in error
    assert sorted(path.name for path in tmp_path.iterdir()) == ["blank.tif", "two.tif"]


def test_a_series_that_begins_empty_gives_a_frame_with_organisms(run):
    np.save("late.npy", tifffile.imread(["blank.tif", "two.tif"]))
    found = json.loads(run(f"sections late.npy -o out {TYPED} --count 1 --json")[1])
    assert found["frame"] == 1 and len(found["organisms"]) == 2


def test_a_reference_takes_the_dust_away(light, tmp_path):
    dust = light_at_camera([Body("disc", 90, 95, 300, 9, absorption=4)], OPTICS, light.shape)
    np.save(tmp_path / "dusty.npy", record(light * dust, Camera()))
    with SectionSource(tmp_path / "dusty.npy", OPTICS, record(dust, Camera(), 1)) as source:
        assert [each.z_um for each in source.volume().objects] == pytest.approx(
            [500, 800], rel=0.03
        )


def test_organisms_are_events_whose_labels_stay_with_their_places(run):
    with ht.open_events("two.tif") as events:
        assert "z_um" not in events and len(events) == 2
        events.labels("prey").set([int(np.argmax(events["x_px"]))], True)
    with ht.open_events("two.tif", OPTICS) as events:
        assert events["z_um"] == pytest.approx([500, 800], rel=0.03)
        np.testing.assert_array_equal(events.labels("prey").values, [np.nan, 1])
        y, x = map(round, events.centre(1))
        assert events.images[1][y, x] == pytest.approx(np.exp(-1), abs=0.15)
    with pytest.raises(ht.HolotomoError, match="No cells were found"):
        ht.open_events("blank.tif", OPTICS)


def test_faint_fringes_from_a_cover_glass_do_not_make_a_hologram_off_axis(light, tmp_path):
    y, x = np.indices(light.shape)
    for visibility, kind in ((0.03, "in-line"), (0.4, "off-axis")):
        np.save(
            tmp_path / "a.npy", record(light * (1 + visibility * np.cos(y + 0.7 * x)), Camera())
        )
        with ht.open_recording(tmp_path / "a.npy") as recording:
            assert kind_of(recording) == kind


def test_real_files_are_told_apart(real_data):
    wanted = dict.fromkeys((real_data / "off_axis").iterdir(), "off-axis")
    wanted |= dict.fromkeys((real_data / "inline").iterdir(), "in-line")
    for path, kind in wanted.items():
        with ht.open_recording(path) as recording:
            assert kind_of(recording) == kind, path


def test_pictures_of_cells_are_events_without_optics(real_data, tmp_path):
    with np.load(real_data / "labelled/red_cell_shapes.npz") as stored:
        pictures = stored["image"][::100]
    np.savez(tmp_path / "cells.npz", image=pictures)
    with ht.open_events(tmp_path / "cells.npz") as events:
        np.testing.assert_array_equal(events.images[:], pictures)
        assert events["brightness"] == pytest.approx(pictures.mean((1, 2)))
        events.labels("round").set([3], True)
    with ht.open_events(tmp_path / "cells.npz") as events:
        assert np.flatnonzero(events.labels("round").values == 1).tolist() == [3]


def test_an_off_axis_section_at_the_focus_is_its_phase_map(real_data):
    path, optics = real_data / "off_axis/hl60_with_background.npz", ht.Optics(633, 0.107, 1.335)
    with SectionSource(path, optics) as source:
        volume, maps = source.volume(), source.phase.reconstruct()
        raw = source.phase.refocused(0.0).reconstruct()
    assert np.allclose(
        volume.field(volume.focus_um), maps.amplitude * np.exp(1j * maps.phase), atol=1e-5
    )
    errors = [
        np.abs(np.abs(volume.field(z)) - raw.amplitude).mean() for z in (0, 2 * volume.focus_um)
    ]
    assert errors[0] < errors[1] / 3
