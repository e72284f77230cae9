"""Any way of saving a table gives its values, and any text gives values or a message."""

import csv
import io

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from napari_holotomo import HolotomoError, read_poly
from napari_holotomo.io.tables.angles import read_angles
from napari_holotomo.io.tables.reader import read_table
from tests.io.test_poly import TEXT
from tests.properties.seeded import seeded

styles = st.fixed_dictionaries(
    {
        "marks": st.sampled_from([",.", ";.", ";,", "\t.", "\t,", "|."]),
        "newline": st.sampled_from(["\n", "\r\n", "\r"]),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
        "title": st.sampled_from(["", "Messung über Nacht\n\n", "# exported\n"]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    }
)


def save(path, rows, marks, newline, encoding, title, quoting):
    writer = csv.writer(
        text := io.StringIO(), delimiter=marks[0], quoting=quoting, lineterminator="\n"
    )
    for row in rows:
        writer.writerow(f"{v:.5f}".replace(".", marks[1]) if type(v) is float else v for v in row)
    path.write_bytes((title + text.getvalue()).replace("\n", newline).encode(encoding))
    return path


name = st.text('aä µ,;\t"#=<', max_size=5)


@seeded(150)
@given(
    rows=st.lists(st.tuples(name, st.floats(-1e4, 1e4), st.booleans()), min_size=1), style=styles
)
def test_scores_and_labels(folder, rows, style):
    path = save(folder / "a.csv", [("name", "Score", "truth"), *rows], **style)
    table = read_table(path, ["score", "truth"])
    np.testing.assert_allclose(table.numbers("score"), [row[1] for row in rows], atol=1e-5)
    assert table.labels("truth").tolist() == [row[2] for row in rows]


@seeded(100)
@given(degrees=st.lists(st.floats(-720, 720), min_size=2), numbered=st.booleans(), style=styles)
def test_angles(folder, degrees, numbered, style):
    rows = [("frame", "angle (°)"), *enumerate(degrees)]
    path = save(folder / "a.csv", [row[1 - numbered :] for row in rows], **style)
    np.testing.assert_allclose(np.degrees(read_angles(path)), degrees, atol=1e-5)


@seeded(150)
@given(text=st.text("01.,;\t\n\n \"'-e#%=", max_size=25))
def test_any_table_gives_a_value_a_row_or_a_message(folder, text):
    (path := folder / "any.csv").write_text(f"score,truth\n{text}", encoding="utf-8")
    try:
        table = read_table(path, ["score", "truth"])
        assert len(table.numbers("score")) == len(table.labels("truth")) == len(table.lines)
    except HolotomoError as error:
        assert "any.csv" in str(error)


@seeded(150)
@given(
    at=st.integers(0, len(TEXT)), lost=st.integers(0, 300), put=st.text("0.-e=[]\n #", max_size=3)
)
def test_any_damaged_poly_file_gives_polygons_or_a_message(folder, at, lost, put):
    (path := folder / "any.poly").write_text(TEXT[:at] + put + TEXT[at + lost :], encoding="utf-8")
    try:
        assert all(np.isfinite(gate.outline()).all() for gate in read_poly(path))
    except HolotomoError as error:
        assert "any.poly" in str(error)
