"""Dropping pictures, subfolders and tables of features."""

from napari_holotomo.gui.shell import own_cells
from napari_holotomo.gui.shell.opening import open_paths
from tests.events.test_own_cells import crops, save_disc  # noqa: F401
from tests.gui.test_state import loop  # noqa: F401


def drop(loop, *paths):  # noqa: F811
    open_paths(loop.workspace, paths)
    loop.wait()
    assert loop.workspace.events.opening.error == ""
    return loop.workspace.events.current


def test_a_table_opens_alone_or_joins_the_pictures(loop, crops, tmp_path):  # noqa: F811
    table = tmp_path / "features.csv"
    table.write_text("file,mass\ncell_1.png,5\ncell_0.png,4\n")
    assert drop(loop, table)["mass"].tolist() == [5, 4]
    assert "mass" not in drop(loop, crops)
    assert loop.workspace.shown_name == "crops, cell_0.png"
    assert drop(loop, table)["mass"][:2].tolist() == [4, 5]
    assert drop(loop, crops, table)["mass"][:2].tolist() == [4, 5]


def test_subfolders_are_asked_about_once(loop, tmp_path, monkeypatch):  # noqa: F811
    answers = ["samples", "classes"]
    monkeypatch.setattr(own_cells, "ask_about_subfolders", lambda *_: answers.pop())
    for number, name in enumerate(["sorted/a", "sorted/b", "days/1", "days/2"]):
        for more in range(2):
            save_disc(tmp_path / name / f"{more}.png", 6 + 2 * number + more, (40, 40 + more * 8))
    for _ in range(2):
        assert drop(loop, tmp_path / "sorted").labels("class").values.tolist() == [0, 0, 1, 1]
    drop(loop, tmp_path / "days")
    assert len(loop.workspace.events.samples) == 3 and not answers
