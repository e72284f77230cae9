import pytest

from napari_holotomo import Gate, HolotomoError, read_poly, write_poly

TEXT = """[Polygon 00000003]
X Axis = area_um
Y Axis = deform
Name = größer µ
Inverted = True
point00000000 = 1.000000000000000e+01 1.000000000000000e-02
point00000001 = 5.000000000000000e+01 2.000000000000000e-02
point00000002 = 3.000000000000000e+01 1.500000000000000e-01
"""
CORNERS = ((10, 0.01), (50, 0.02), (30, 0.15))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", " \n\n"])
def test_files_as_editors_save_them(tmp_path, encoding, newline):
    text = (TEXT + TEXT.replace("größer µ", "a = b").replace("True", "False")).rstrip()
    (tmp_path / "g.poly").write_bytes(text.replace("\n", newline).encode(encoding))
    first, second = read_poly(tmp_path / "g.poly")
    assert (first.name, first.inverted, first.points) == ("größer µ", True, CORNERS)
    assert (second.name, second.inverted, second.parent) == ("a = b", False, None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no polygon"),
        ("event,label\n1,0\n", "no polygon"),
        (TEXT[:-6], "cut off"),
        (TEXT[:-2], "cut off"),
        (TEXT[:-24], "Line 8"),
        (TEXT.rsplit("point", 1)[0], "at least 3"),
        (TEXT.replace("5.0", "5,0"), "Line 7"),
        (TEXT.replace("point00000001", "point00000000"), "repeated"),
        (TEXT.replace("Y Axis = deform\n", ""), "both its axes"),
        (TEXT.replace("True", "true"), "True or False"),
        (TEXT.replace("5.000000000000000e+01", "nan"), "not a number"),
        ("# napari-holotomo gates [{\n" + TEXT, "first line"),
        ('# napari-holotomo gates [{"version": 99}]\n' + TEXT, "newer"),
    ],
)
def test_damaged_files_name_their_cause(tmp_path, text, cause):
    (tmp_path / "g.poly").write_text(text, encoding="utf-8")
    with pytest.raises(HolotomoError, match=rf"g\.poly.*{cause}"):
        read_poly(tmp_path / "g.poly")


def test_other_files_are_refused(tmp_path):
    (tmp_path / "g.poly").write_bytes(bytes(range(256)) * 4)
    for path, cause in ((tmp_path / "g.poly", "DCscope"), (tmp_path / "no.poly", "no such file")):
        with pytest.raises(HolotomoError, match=cause):
            read_poly(path)


def test_nesting_survives_and_an_edited_polygon_wins(tmp_path):
    path = tmp_path / "g.poly"
    outer = Gate.range("area_um", 10, 50, "outer")
    gates = [outer, Gate.polygon("area_um", "deform", CORNERS, parent=outer.id)]
    write_poly(path, gates)
    with pytest.raises(HolotomoError, match="exists"):
        write_poly(path, gates)
    first, second = read_poly(path)
    assert (first.shape, second.parent) == ("range", first.id)
    path.write_text(path.read_text().replace("point00000000 = 1.0", "point00000000 = 2.0", 1))
    assert read_poly(path)[0].points[0] == (20, 10)
