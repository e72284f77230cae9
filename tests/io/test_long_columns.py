import csv

import numpy as np

from napari_holotomo.io.tables.writer import write_columns


def cells_of(path):
    with path.open(encoding="utf-8-sig", newline="") as stream:
        names, *rows = csv.reader(stream)
    return dict(zip(names, zip(*rows, strict=True), strict=True))


def test_every_number_reads_back_exactly(tmp_path):
    bits = np.random.default_rng(0).integers(0, 2**64, 9001, np.uint64)
    doubles = bits.view(float).copy()
    doubles[:6] = np.nan, np.inf, -np.inf, 0, 5e-324, 0.1
    columns = {
        "double": doubles,
        "single": bits.view(np.float32)[::2],
        "unsigned": bits,
        "signed": bits.view(np.int64).astype(">i8"),
        "flag": bits % 2 == 0,
    }
    with np.errstate(invalid="ignore"):  # random bits hold signalling NaN
        write_columns(tmp_path / "a.csv", columns)
        expected = {name: values.tolist() for name, values in columns.items()}
    cells = cells_of(tmp_path / "a.csv")
    assert cells["double"][:4] == ("", "inf", "-inf", "0.0")
    for name in ("double", "single"):
        np.testing.assert_array_equal([float(c or "nan") for c in cells[name]], expected[name])
    for name in ("unsigned", "signed", "flag"):
        assert list(map(int, cells[name])) == expected[name]


def test_text_beside_numbers_stays_text(tmp_path):
    names = ["null", "nan", 'a,"b"],[', "=1+1", "two\nlines", "100%b", "µ", ""]
    columns = {"value": np.full(8, np.nan), "name": np.array(names, object), "n": np.arange(8)}
    write_columns(tmp_path / "a.csv", columns)
    cells = cells_of(tmp_path / "a.csv")
    assert list(cells["name"]) == [*names[:3], "'=1+1", "two lines", *names[5:]]
    assert cells["value"] == ("",) * 8 and cells["n"] == tuple("01234567")
    assert (tmp_path / "a.csv").read_bytes().startswith(b"\xef\xbb\xbfvalue,")
