"""Folders of pictures with tables, subfolders, and CSV and FCS files alone."""

import csv

import flowio
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import napari_holotomo as ht
from napari_holotomo.classify.assist.table import Table
from napari_holotomo.core.progress import no_progress
from napari_holotomo.io.listing import in_counted_order
from napari_holotomo.io.tables.angles import lists_cells


def save_disc(path, radius, shape=(40, 40), colour=None):
    y, x = np.indices(shape) - (np.array(shape)[:, None, None] - 1) / 2
    inside = np.hypot(y, x) <= radius
    pixels = np.where(inside[..., None], colour, 30) if colour else np.where(inside, 130, 30)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels.astype(np.uint8)).save(path)


@pytest.fixture
def crops(tmp_path):
    for number, shape in enumerate([(40, 40), (50, 64), (70, 44)]):
        save_disc(tmp_path / "crops" / f"cell_{number}.png", 10 + 2 * number, shape)
    save_disc(tmp_path / "crops" / "cell_3.png", 16, (48, 48), colour=(210, 120, 60))
    return tmp_path / "crops"


def test_pictures_of_any_size_are_measured_at_their_own_size(crops):
    with ht.open_events(crops) as events:
        assert events.names == [f"cell_{n}.png" for n in range(4)]
        assert events.images.shape == (4, 70, 64) and events.images[0][35, 32] == 130
        assert list(events.channels) == ["image", "red", "green", "blue"]
        assert events.channels["red"].frames[3].max() == 210
        assert "area_px" not in events.values_at(0)
        radii = np.array([10, 12, 14, 16])
        assert events["area_px"] == pytest.approx(np.pi * radii**2, rel=0.03)
        assert events["length_px"] == pytest.approx(2 * radii, rel=0.02)
        assert events["circularity"] == pytest.approx(1, abs=0.05)
        assert events["cell_contrast"] == pytest.approx(100, rel=0.02)
        assert events["picture_width_px"].tolist() == [40, 64, 44, 48]
        assert events.values_at(1)["texture_sd"] == 0


def test_a_table_is_joined_by_name_and_remembered(crops, tmp_path):
    table = tmp_path / "features.csv"
    table.write_text("n;Image;mass\n0;C:\\crops\\CELL_2.PNG;2,5\n1;cell_0;0,5\n2;lost.png;9\n")
    ht.open_events(crops, features=table).close()
    with ht.open_events(crops) as events:
        np.testing.assert_array_equal(events["mass"], [0.5, np.nan, 2.5, np.nan])
        assert any("lost.png" in note for note in events.notes)
        assert any("cell_1.png, cell_3.png" in note for note in events.notes)


def test_a_table_in_the_folder_is_found_and_names_are_exported(crops, tmp_path):
    (crops / "cell_1.png").rename(crops / "=banana.png")
    (crops / "table.csv").write_text("file,event,488\n=banana.png,7,1.5\ncell_0.png,8,2.5\n")
    with ht.open_events(crops) as events:
        ht.export_events(events, events["488"] == 1.5, tmp_path / "out.csv")
    (row,) = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert (row["file_name"], row["event_in_table"], row["488"]) == ("'=banana.png", "7.0", "1.5")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("file,mass\ncell_0.png,1\ncell_0.png,2\n", "Two rows give different values for cell_0"),
        ("file,mass\ncell_0.png,1\ncell_1.png,2\ncell_2.png,3x\n", 'Line 4 has "3x"'),
        ("area,mass\n0,1\n1,2\n", "No column names the pictures"),
    ],
)
def test_a_doubtful_table_is_refused(crops, tmp_path, text, words):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(ht.HolotomoError, match=words):
        ht.open_events(crops, features=tmp_path / "t.csv")


def test_holograms_do_not_become_pictures(tmp_path):
    (tmp_path / "video").mkdir()
    y, x = np.indices((128, 128))
    for number in range(3):
        fringes = 120 + 80 * np.cos(1.5 * x + 1.1 * y + number)
        Image.fromarray(fringes.astype(np.uint8)).save(tmp_path / "video" / f"{number}.png")
    (tmp_path / "t.csv").write_text("file,time\n0.png,0\n1.png,1\n")
    with pytest.raises(ht.HolotomoError, match="These are holograms"):
        ht.open_events(tmp_path / "video", features=tmp_path / "t.csv")


def test_labels_follow_pictures_as_other_sizes_come_and_go(tmp_path):
    folder = tmp_path / "crops"
    for number in range(6):
        save_disc(folder / f"{number}.png", 6 + number)
    with ht.open_events(folder, kind="pictures") as events:
        events.labels("big").set([5], True)
    save_disc(folder / "0 wide.png", 20, (60, 150))
    with ht.open_events(folder) as events:
        assert events.labels("big").values[events.names.index("5.png")] == 1
        events.labels("big").set([events.names.index("1.png")], False)
    (folder / "0 wide.png").unlink()
    with ht.open_events(folder) as events:
        np.testing.assert_array_equal(events.labels("big").values, [np.nan, 0, *[np.nan] * 3, 1])


def test_subfolders_are_classes_or_samples(tmp_path):
    tree = tmp_path / "tree"
    for place, name in enumerate(["debris", "lymphocyte", "red cell"]):
        for number in range(2):
            save_disc(tree / name / f"{number}.png", 6 + 2 * place + number)
    (tree / "t.csv").write_text("path,mass\nred cell/0.png,5\ndebris/0.png,1\n1.png,9\n")
    with ht.open_events(tree, subfolders="samples") as events:
        assert events["subfolder_index"].tolist() == [0, 0, 1, 1, 2, 2] and not events.tasks
        np.testing.assert_array_equal(events["mass"], [1, *[np.nan] * 3, 5, np.nan])
    with ht.open_events(tree, subfolders="classes") as events:
        labels = events.labels("class")
        assert labels.classes == ["debris", "lymphocyte", "red cell"]
        labels.set([0], "red cell")
    with ht.open_events(tree, subfolders="classes") as events:
        assert events.labels("class").values.tolist() == [2, 0, 1, 1, 2, 2]
        assert "subfolder_index" not in events


def test_labels_stay_on_their_rows_when_a_table_is_edited(tmp_path):
    table = tmp_path / "cells.csv"
    table.write_text("area,mass\n1,0.1\n2,0.2\n2,0.2\n3,\n")
    with ht.open_events(table) as events:
        events.labels("good").set([0, 2, 3], [True, False, True])
        events.gates.put(ht.Gate.above("area", 1.5, "large"))
    table.write_text("mass;area;new\n;3;1\n0,9;7;1\n0,2;2;1\n0,2;2;1\n0,1;1;1\nTotal;15;5\n")
    with ht.open_events(table) as events:
        np.testing.assert_array_equal(events.labels("good").values, [1, np.nan, np.nan, 0, 1])
        assert [gate.contains(events).sum() for gate in events.gates] == [4]


def test_labels_outlast_an_edited_number_and_a_renamed_column(tmp_path):
    table, rows = tmp_path / "cells.csv", "a,0,1.5,7.1,.31\nb,1,2.5,8.2,.32\nc,2,3.5,9.3,.33\n"
    table.write_text("name,number,area,mass,phase\n" + rows)
    with ht.open_events(table) as events:
        events.labels("good").set([0, 2], [True, False])
    for text, expected in (
        ("name,number,size,mass,phase\n" + rows.replace("7.1", "7.7"), [1, np.nan, 0]),
        ("name,mass\nc,9.3\na,7.1\n", [0, 1]),
        ("name,number,area,mass,phase\na,0,1.6,5.5,.41\nc,2,3.6,6.5,.33\n", [np.nan] * 2),  # others
    ):
        table.write_text(text)
        with ht.open_events(table) as events:
            np.testing.assert_array_equal(events.labels("good").values, expected)


def test_fcs_files_are_samples_of_an_experiment(tmp_path):
    (tmp_path / "day").mkdir()
    for number in range(2):
        with (tmp_path / "day" / f"{number}.fcs").open("wb") as stream:
            flowio.create_fcs(stream, [1, 10, 2, 20 + number], ["FSC-A", "FL1-A"], ["", "CD4"])
    with ht.open_experiment(tmp_path / "study.holotomo") as study:
        first, second = study.add(tmp_path / "day")
        assert second.events["FL1-A"].tolist() == [10, 21]
        assert first.events.title_of("FL1-A") == "CD4 (FL1-A)"
    (tmp_path / "cut.fcs").write_bytes((tmp_path / "day" / "0.fcs").read_bytes()[:-12])
    with pytest.raises(ht.HolotomoError, match=r"cut\.fcs"):
        ht.open_events(tmp_path / "cut.fcs")


@pytest.mark.parametrize(
    ("text", "cells"),
    [
        ("0\n10\n20\n", False),
        ("frame,angle_deg\n0,0\n1,10\n", False),
        ("file,area\na.png,1\nb.png,2\n", True),
        ("file,area,mass,angle,deform\na.png,1,2,3,4\n", True),
    ],
)
def test_features_are_told_from_angles(tmp_path, text, cells):
    (tmp_path / "t.csv").write_text(text)
    assert lists_cells(tmp_path / "t.csv") is cells


@pytest.mark.parametrize(
    ("names", "order"),
    [
        ("c_10.png c_9.png c_100.png", [1, 0, 2]),
        ("c_11.png c_1.png", [1, 0]),
        ("c_01.png c_1.png", None),
        ("c_-1.png c_-2.png", None),
        ("c_0.5.png c_0.25.png", None),
        ("c_1.png c_2.tif", None),
        ("c.png c1.png", None),
    ],
)
def test_only_a_plain_counter_is_sorted_the_quick_way(tmp_path, names, order):
    paths = [tmp_path / name for name in names.split()]
    assert in_counted_order(paths) == (order and [paths[n] for n in order])


def test_an_fcs_file_is_compensated_with_its_spillover_matrix(tmp_path):
    dyes = np.array([[100.0, 0], [0, 200], [50, 80]])
    seen = np.c_[[1, 2, 3], dyes @ [[1, 0.25], [0.1, 1]]]
    for name, matrix in {"a": "2,PE,FITC,1,0.1,0.25,1", "b": "2,FITC,APC,1,0.1,0.25,1"}.items():
        with (tmp_path / f"{name}.fcs").open("wb") as stream:
            words = {"spillover": matrix}
            flowio.create_fcs(stream, seen.ravel(), ["FSC", "FITC", "PE"], metadata_dict=words)
    with ht.open_events(tmp_path / "a.fcs") as events:
        assert np.c_[events["FITC"], events["PE"]] == pytest.approx(dyes, abs=1e-4)
        assert events["PE_uncompensated"] == pytest.approx(seen[:, 2])
        assert (events.title_of("PE"), events.title_of("FSC")) == ("PE, compensated", "FSC")
    with ht.open_events(tmp_path / "b.fcs") as events:
        assert events["PE"] == pytest.approx(seen[:, 2])
        assert "not applied" in events.notes[0] and "APC" in events.notes[0]


def test_no_model_learns_from_the_answers_in_a_table(tmp_path):
    rng, kind = np.random.default_rng(0), np.arange(300) // 100
    measured = {"area": rng.normal(50, 9, 300), "width_px": rng.integers(10, 40, 300)}
    answers = {"y": kind, "dx": 10 + 10 * kind, "odd": np.where(kind, kind / 2, np.nan)}
    answers |= {"nr": 7 * np.arange(300), "probDoublet": kind / 3 + rng.random(300) / 9}
    answers |= {"Time": np.arange(300) / 7}
    pd.DataFrame(measured | answers).to_csv(tmp_path / "cells.csv", index=False)
    pd.DataFrame(measured).to_csv(tmp_path / "plain.csv", index=False)
    with (
        ht.open_events(tmp_path / "cells.csv") as one,
        ht.open_events(tmp_path / "plain.csv") as two,
    ):
        assert one.features == [*measured, *answers]
        seen, expected = (Table(each, None, no_progress)[np.arange(300)] for each in (one, two))
        assert seen.shape == (300, 2) and np.array_equal(seen, expected)
