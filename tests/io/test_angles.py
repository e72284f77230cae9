import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_holotomo import (
    HolotomoError,
    Optics,
    PhaseMaps,
    measure,
    read_angles,
    reconstruct_tomogram,
)

DEGREES = np.array([-10.5, 31.25, 80.5, 118.75, 170.5, 200.25, 262.5, 301.5, 344.75])
RADIANS = np.radians(DEGREES)


def lines(form, values=DEGREES, head=""):
    return head + "".join(form.format(i=i, v=value) + "\n" for i, value in enumerate(values))


SAVED = {
    "radians": lines("{v:.18e}", RADIANS),
    "degrees": lines("{v}"),
    "comment": lines("{v}", RADIANS, "# rotational positions [rad]\n"),
    "title": lines("{v}", RADIANS, "A 360° scan at 37 °C\n\nangle\n"),
    "numbered title": lines("{v}", head="Cell 3\n"),
    "decimal comma": lines("{v}").replace(".", ","),
    "quoted decimal comma": lines('{i},"{v}"', head="n,Winkel\n").replace(".", ","),
    "semicolons": lines("{i};{v};", head="sep=;\nBild;Winkel (°);\n;;\n").replace(".", ","),
    "pandas": lines("{i},{v}", RADIANS, ",0\n").replace(",0\n", ",theta\n", 1),
    "unnamed columns": lines("  {i}   {v}"),
    "with times": lines("{i}.5\t{v}", head="time (s)\tangleDeg\n"),
    "numpy header": lines("{i}.5 {v}", head="# time angle [deg]\n"),
    "units in cells": lines("{v} °").replace("-", "−"),
    "one row": ", ".join(map(str, DEGREES)),
    "one row of radians": " ".join(map(str, RADIANS)),
    "named row": "angle;" + ";".join(map(str, DEGREES)),
    "list": str(DEGREES.tolist()),
    "both units": "deg,rad\n" + "".join(f"{d},{np.radians(d)}\n" for d in DEGREES),
}


@pytest.mark.parametrize("name", SAVED)
def test_angles_as_people_save_them(name, tmp_path):
    (tmp_path / "a.csv").write_text(SAVED[name], encoding="utf-8")
    np.testing.assert_allclose(read_angles(tmp_path / "a.csv"), RADIANS)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_windows_text(encoding, tmp_path):
    (tmp_path / "a.txt").write_text("Angle (°)\n0\n1\n2\n\n", encoding=encoding, newline="\r\n")
    np.testing.assert_allclose(read_angles(tmp_path / "a.txt"), np.radians([0, 1, 2]))


def test_several_turns_in_radians_and_npy(tmp_path):
    turns = np.linspace(0, 8 * np.pi, 200)
    np.save(tmp_path / "a.npy", turns)
    np.testing.assert_array_equal(read_angles(tmp_path / "a.npy"), turns)


@pytest.mark.parametrize(("unit", "step"), [("deg", 137.508), ("deg", 61.85), ("rad", 2.39996)])
def test_a_stated_unit_holds_over_many_turns(unit, step, tmp_path):
    (tmp_path / "a.csv").write_text(lines("{v}", step * np.arange(72), f"angle ({unit})\n"))
    angles = read_angles(tmp_path / "a.csv")
    np.testing.assert_allclose(angles[1], np.radians(step) if unit == "deg" else step)
    y, x = np.indices((48, 48)) - 23.5
    balls = [(0, 16), (7, 5)]  # distance from the axis, and radius
    phase = [
        sum(np.sqrt((r**2 - (x - at * np.cos(a)) ** 2 - y**2).clip(0)) for at, r in balls) / 10
        for a in angles
    ]
    tomogram = reconstruct_tomogram(PhaseMaps(phase, Optics(532, 0.3, 1.335)), angles)
    assert measure(tomogram).equivalent_radius_um == pytest.approx(16 * 0.3, rel=0.02)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no numbers"),
        ("0\n5\n10\n15\n20\n", "radians or degrees"),
        ("radians\n0\n90\n180\n", "like degrees"),
        ("0,0\n1,45\n2,90\n", "decimal comma"),
        ("0.1,3.5\n0.2,4.5\n0.4,7.5\n", "which column"),
        (lines("{i}", range(140), "frame\n"), "which column"),
        (lines("{i},", range(140), "frame,angle\n"), "Line 2 has an empty cell"),
        ("angle\nNaN\n1.5\n3\n", 'Line 2 has "NaN"'),
        ("#DIV/0!\n1.5\n3\n", "Line 1 has"),
        ("angle\n(0.4)\n1.5\n3\n", "Line 2 has"),
        ("0.5\n1.5\nlost\n3\n", 'Line 3 has "lost"'),
        ("angle (deg)\nabout 0\n8\n16\n", 'Line 2 has "about 0"'),
        ("about 3.25\n15.75\n28.25\n", 'Line 1 has "about 3.25"'),
        ('angle (deg)\n""\n8\n16\n', "Line 2 has an empty cell"),
        ('0\n""\n100\n150\n', "Line 2 has an empty cell"),
        ("0 rad\n90 deg\n", "mixes"),
        ("PK\3\4\0\0\0binary", "Save it as CSV"),
    ],
)
def test_doubt_gets_a_message(text, message, tmp_path):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(HolotomoError, match=message) as error:
        read_angles(tmp_path / "a.csv")
    assert "a.csv" in str(error.value)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(text=st.text('0123456789.,;\t\n\n "-e#°ad', max_size=30))
def test_any_text_gives_finite_angles_or_a_message(text, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text(text, encoding="utf-8")
    try:
        assert np.isfinite(read_angles(path)).all()
    except HolotomoError as error:
        assert "any.csv" in str(error)
