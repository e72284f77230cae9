import json
import shlex
import shutil
from pathlib import Path

import dclab
import numpy as np
import pytest

import napari_holotomo as ht
from napari_holotomo.cli.main import run
from tests.events.files import write_rtdc

SCORES = "score,truth\n0.1,0\n0.30000000000000004,1\n0.3,0\n0.7,1\n0.7,0\n0.9,1\n0.95,\n"
THRESHOLD = "threshold s.csv --score score --truth truth -o curve.csv"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def holotomo(capsys):
    def command(line, status=0):
        assert run(shlex.split(line)) == status
        out, err = capsys.readouterr()
        return err if status else out

    return command


def numbers(path):
    return np.genfromtxt(path, delimiter=",", names=True)


def test_labels_go_in_and_out(holotomo):
    write_rtdc("a.rtdc")
    Path("in.csv").write_text("event;label\n5;WAHR\n2;FALSCH\n")
    assert "1 yes and 1 no" in holotomo("labels import a.rtdc --task t --from in.csv")
    holotomo("labels export a.rtdc --task t -o l.rtdc --feature userdef3")
    holotomo("labels import a.rtdc --task u --from l.rtdc")
    holotomo("labels export a.rtdc --task u -o l.csv")
    assert Path("l.csv").read_text() == "event,label\n2,0\n5,1\n"
    assert "exists" in holotomo("labels export a.rtdc --task u -o l.csv", 2)
    assert "End the name" in holotomo("labels export a.rtdc --task u -o l.xlsx", 2)
    holotomo("labels export a.rtdc --task u -o out --classes")
    assert sorted(path.name for path in Path("out").iterdir()) == ["a_u_no.rtdc", "a_u_yes.rtdc"]


@pytest.mark.filterwarnings("ignore")  # dclab's own
def test_several_polygons_keep_what_dclab_keeps(holotomo, real_data):
    shutil.copyfile(real_data / "rtdc/scalars_only.rtdc", "a.rtdc")
    shutil.copyfile(real_data / "rtdc/scalars_only.poly", "g.poly")
    assert "1,945 of 5,000" in holotomo("gate a.rtdc --gate g.poly -o one.fcs")
    hole = [(55, 0), (60, 0), (60, 1), (55, 1)]
    dclab.PolygonFilter(("area_um", "deform"), hole, inverted=True, unique_id=77).save("g.poly")
    holotomo("gate a.rtdc --gate g.poly -o two.csv")
    with dclab.new_dataset(Path("a.rtdc")) as dataset:
        for polygon in dclab.PolygonFilter.import_all("g.poly"):
            dataset.polygon_filter_add(polygon)
        dataset.apply_filter()
        kept = np.flatnonzero(dataset.filter.all)
    assert 0 < len(kept) < 1945
    np.testing.assert_array_equal(numbers("two.csv")["event"], kept)
    dclab.PolygonFilter(("fl2_max", "deform"), hole).save("g.poly")
    assert "needs the feature fl2_max" in holotomo("gate a.rtdc --gate g.poly -o three.csv", 2)
    dclab.PolygonFilter.clear_all_filters()


def test_the_curve_has_a_row_for_each_distinct_score(holotomo):
    Path("s.csv").write_text(SCORES)
    out = holotomo(f"{THRESHOLD} --min-yield 60% --min-concentration 1")
    assert "1 unlabelled" in out and "yield of at least 60%:\n  threshold      0.3\n" in out
    assert "concentration of at least 100%:\n  threshold      0.7\n" in out
    assert Path("curve.csv").read_text().splitlines() == [
        "threshold,concentration,yield",
        "0.1,0.6,1.0",
        "0.3,0.75,1.0",
        f"0.30000000000000004,{2 / 3},{2 / 3}",
        f"0.7,1.0,{1 / 3}",
        "0.9,,0.0",
    ]
    holotomo(f"{THRESHOLD} --share 0,1 --overwrite")
    assert numbers("curve.csv")["concentration"][1] == pytest.approx(0.1 / (0.1 + 0.9 / 3))


@pytest.mark.parametrize(
    ("table", "more", "cause"),
    [
        (SCORES + "NaN,1\n", "", 'Line 9 has "NaN"'),
        (SCORES + ",0\n", "", "Line 9 has an empty cell"),
        (SCORES + "high,0\n", "", "Put a number"),
        (SCORES + "0,5,0\n", "", "decimal commas"),
        ("score,truth\n0.1,1\n0.2,1\n0.3,\n", "", "only one class"),
        ("p,truth\n0.1,1\n", "", 'no column "score". Its columns are p, truth'),
        ('score,truth\n"1,234",1\n5,0\n', "", "thousands or decimals"),
        (SCORES, "--min-yield 40", "fraction from 0 to 1"),
        ("score,truth\n0.1,1\n0.2,0\n", "--min-concentration 0.9", "No threshold reaches"),
    ],
)
def test_a_bad_score_table_leaves_no_curve(holotomo, table, more, cause):
    Path("s.csv").write_text(table)
    assert cause in holotomo(f"{THRESHOLD} {more}", 2)
    assert [path.name for path in Path().iterdir()] == ["s.csv"]


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("score;truth\n1,234;1\n0,5;0", [0.5, 1.234]),
        ("score;truth\n1.234;1\n7,5;0", [7.5, 1234]),
        ("score;truth\n1.234,5;1\n7;0", [7, 1234.5]),
        ('score,truth\n"1,234",1\n7.5,0', [7.5, 1234]),
        ("score,truth\n1.234,1\n7,0", [1.234, 7]),
        ("score,truth\n7%,1\n−0.5,0", [-0.5, 0.07]),
    ],
)
def test_numbers_as_spreadsheets_show_them(holotomo, table, expected):
    Path("s.csv").write_text(table, encoding="utf-8")
    holotomo(THRESHOLD)
    assert numbers("curve.csv")["threshold"].tolist() == expected


def test_info_counts_every_real_measurement(holotomo, real_data):
    counts = {"scalars_only": 5000, "blood_dense": 40, "more_masks_than_events": 10}
    for path in [*real_data.glob("rtdc/*.rtdc"), *real_data.glob("rtdc/*/*.tdms")]:
        if path.stem == "empty":
            assert "no events" in holotomo(f"info '{path}'", 2)
            continue
        found = json.loads(holotomo(f"info '{path}' --json"))
        assert found["events"] == counts.get(path.stem, found["events"]) > 0
        assert "frame" in found["features"]
        assert bool(found["images"]) == (path.stem != "scalars_only")
        assert (found.get("wavelength_nm") == 520) == (path.stem == "red_cells_holograms")
        assert ("missing" in holotomo(f"info '{path}'").partition("Note")[2]) == (
            path.stem == "missing_basin"
        )


def test_info_finds_a_moved_files_labels_and_writes_nothing(holotomo, user_folders):
    with ht.open_events(write_rtdc(Path("a.rtdc"))) as events:
        events.labels("t").set([1, 2, 3], [True, False, False])
    Path("moved").mkdir()
    Path("a.rtdc").rename("moved/b.rtdc")

    def files():
        paths = [*Path().rglob("*"), *user_folders.rglob("*")]
        return {path: path.read_bytes() for path in paths if path.is_file()}

    before, found = files(), json.loads(holotomo("info moved/b.rtdc --json"))
    assert found["tasks"] == {"t": {"yes": 1, "no": 2, "unsure": 0}} and not found["notes"]
    assert files() == before


def test_a_sort_for_the_no_cells(holotomo):
    Path("s.csv").write_text("score,truth\n0.1,0\n0.2,0\n0.3,1\n0.4,0\n0.9,1\n")
    assert "--low" in holotomo(f"{THRESHOLD} --target no")
    said = holotomo(f"{THRESHOLD} --target no --low --min-concentration 1 --overwrite")
    assert "3 targets" in said and "0.6667" in said
