"""Names and other text, as spreadsheets and dclab read them from our files."""

import codecs
import csv
import json
from pathlib import Path

import dclab
import numpy as np
import pytest

from napari_holotomo import Gate, read_poly, write_poly
from napari_holotomo.io.tables.writer import write_columns, write_rows

CORNERS = ((10, 0.01), (50, 0.02), (30, 0.15))


def as_excel_reads(path, delimiter=","):
    data = path.read_bytes()
    text = data.decode("utf-8-sig" if data.startswith(codecs.BOM_UTF8) else "cp1252", "replace")
    return list(csv.reader(text.splitlines(), delimiter=delimiter))


@pytest.mark.parametrize("name", ["Größe", "細胞", "plain"])
def test_only_a_table_with_non_ascii_text_has_a_byte_order_mark(tmp_path, name):
    rows, columns = tmp_path / "rows.csv", tmp_path / "columns.csv"
    write_rows(rows, ["gate", "count"], [{"gate": "all", "count": 2}, {"gate": name, "count": 1}])
    write_columns(columns, {name: np.arange(2)})
    assert as_excel_reads(rows) == [["gate", "count"], ["all", "2"], [name, "1"]]
    assert as_excel_reads(columns) == [[name], ["0"], ["1"]]
    for path in (rows, columns):
        assert path.read_bytes().count(codecs.BOM_UTF8) == (name != "plain")


@pytest.mark.parametrize("delimiter", [",", ";"])
@pytest.mark.parametrize("text", ["=1+1", " @A1", "a;=1+1;", 'a;"+1";', "a\n=1", Path("=1+1")])
def test_text_never_starts_a_formula(tmp_path, text, delimiter):
    write_rows(tmp_path / "t.csv", ["n", str(text)], [{"n": 1, str(text): text}])
    cells = [cell for row in as_excel_reads(tmp_path / "t.csv", delimiter) for cell in row]
    assert not [cell for cell in cells if cell.lstrip(' "').startswith(tuple("=+-@"))]


def test_negative_numbers_stay_numbers(tmp_path):
    write_rows(tmp_path / "t.csv", "abc", [{"a": -1, "b": np.float32(-0.5), "c": np.int8(-2)}])
    assert as_excel_reads(tmp_path / "t.csv")[1] == ["-1", "-0.5", "-2"]


@pytest.mark.filterwarnings("ignore:PolygonFilter with unique_id")
@pytest.mark.parametrize(
    ("name", "in_dclab"),
    [
        ("größer 50 µm²", "grosser 50 um2"),
        ("CD8α⁺ Søren", "CD8a+ Soren"),
        ("細胞", "XiBao"),
    ],
)
def test_a_gate_file_is_ascii_and_gives_back_the_exact_name(tmp_path, name, in_dclab):
    write_poly(path := tmp_path / "g.poly", [Gate.polygon("area_um", "deform", CORNERS, name)])
    assert path.read_bytes().isascii()
    assert dclab.PolygonFilter(filename=path).name == in_dclab
    assert read_poly(path)[0].name == name
    path.write_text(path.read_text().replace(f"Name = {in_dclab}", "Name = renamed"))
    assert read_poly(path)[0].name == "renamed"


def test_a_gate_file_with_its_name_in_utf8_keeps_the_exact_name(tmp_path):
    gate = Gate.polygon("area_um", "deform", CORNERS, "Größe = 5")
    lines = [f"# napari-holotomo gates {json.dumps([gate.to_json()])}", "[Polygon 00000000]"]
    lines += ["X Axis = area_um", "Y Axis = deform", "Name = Größe : 5"]
    lines += [f"point{n:08d} = {x} {y}" for n, (x, y) in enumerate(CORNERS)]
    (tmp_path / "g.poly").write_text("\n".join(lines) + "\n", encoding="utf-8")
    assert read_poly(tmp_path / "g.poly")[0].name == "Größe = 5"
