import numpy as np
import pytest

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.cytometry.formulas import Formula

COLUMNS = {
    "a": np.array([4, 0], np.uint8),
    "class": np.array([2.0, 0.0]),
    "size_µm": np.array([3.0, 1.0]),
    "dry mass [pg]": np.array([10.0, np.nan]),
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2 * a^2 + 1", [33, 1]),
        ("-a ** 2", [-16, 0]),
        ("= a − 05", [-1, -5]),
        ("a / class", [2, np.nan]),
        ("1 / a", [0.25, np.nan]),
        ("SQRT (a) × size_µm", [6, 0]),
        ("log10([dry mass [pg]]) * 1e-1", [0.1, np.nan]),
        ("max(a, 1) * pi", [4 * np.pi, np.pi]),
        ("a + 9^9^9^9", [np.nan, np.nan]),
        ("-" * 298 + "a", [4, 0]),
    ],
    ids=lambda value: str(value)[:20],
)
def test_values(text, expected):
    np.testing.assert_allclose(Formula(text).evaluate(COLUMNS), expected)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "cannot be read"),
        ("2 a", "cannot be read"),
        ("a.real", "cannot be read"),
        ("a # + 1", "cannot be read"),
        ("a > 1", "cannot be read"),
        ("'a'", "cannot be read"),
        ("print(a)", "as a function"),
        ("log(a)", "ln or log10"),
        ("1,5 * a", "with a point"),
        ("sqrt(a, a)", "one value"),
        ("1 + 2", "no feature"),
        ("a+" * 400 + "a", "at most"),
    ],
    ids=lambda value: value[:20],
)
def test_mistakes_are_named(text, cause):
    with pytest.raises(HolotomoError, match=cause):
        Formula(text)


def test_features_are_listed_and_checked():
    formula = Formula("b * [c d] / b + a")
    assert formula.features == ("b", "c d", "a")
    with pytest.raises(HolotomoError, match='"b" and "c d"'):
        formula.check(COLUMNS)
