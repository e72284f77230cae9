import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_holotomo import HolotomoError, Optics
from napari_holotomo.core.units import (
    parse_duration_s,
    parse_length_um,
    parse_optics,
    parse_signed_number,
    parse_wavelength_nm,
)


@pytest.mark.parametrize(
    "text",
    ["532nm", " 532 NM", "532", 532, "0,532 µm", "0.532μm", ".532 um", "5.32e-7 m", "532\xa0nm"],
)
def test_wavelength_as_typed(text):
    assert parse_wavelength_nm(text) == 532


@pytest.mark.parametrize("text", ["0.11", "110nm", "0,11 microns", "0.11 µm/px", "0.00011mm"])
def test_length_as_typed(text):
    assert parse_length_um(text) == 0.11


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ({"wavelength": "532 m"}, '"532 m" is not plausible'),
        ({"wavelength": "0.532"}, "not plausible"),
        ({"wavelength": "1,064nm"}, "not plausible"),
        ({"wavelength": "green"}, "cannot be read"),
        ({"wavelength": "nan"}, "cannot be read"),
        ({"wavelength": "532 kg"}, "unknown unit"),
        ({"pixel_size": "65"}, "needs a unit"),
        ({"pixel_size": "-1um"}, "above zero"),
        ({"medium_index": "1335"}, "not plausible"),
        ({"camera_pixel": "4.5um"}, "go together"),
        ({"camera_pixel": "4.5um", "magnification": 0}, "above zero"),
        ({"pixel_size": "0.1", "camera_pixel": "4.5um", "magnification": "40"}, "not both"),
    ],
)
def test_mistakes(typed, message):
    with pytest.raises(HolotomoError, match=message):
        parse_optics(**typed)


def test_camera_pixel_and_magnification():
    assert parse_optics("", None, "1,0", "4,5 µm", "40×") == Optics(None, 0.1125, 1.0)


@settings(derandomize=True, deadline=None)
@given(st.text("0123456789.,eE-+ nµmux٣²", max_size=9))
def test_any_text_gives_a_plausible_wavelength_or_a_message(text):
    try:
        assert 150 <= parse_wavelength_nm(text) <= 12_000
    except HolotomoError as error:
        assert "wavelength" in str(error)


@pytest.mark.parametrize("text", ["120", "2m", "2 min", "2,0 minutes", "120 sec", "1.2e8 µs"])
def test_a_duration_as_people_type_it(text):
    assert parse_duration_s(text, "time", "8s", "s") == 120


def test_a_typed_number_may_have_a_sign_and_a_decimal_comma():
    texts = ["\N{MINUS SIGN}1,5", " 0,125 ", "1500", "1,5e3", "1.500"]
    assert [parse_signed_number(text, "limit", "2") for text in texts] == [
        -1.5,
        0.125,
        1500,
        1500,
        1.5,
    ]


@pytest.mark.parametrize("text", ["1,500", "-12,000", "1e999", "nan", "3 µm", ""])
def test_an_unclear_number_is_refused(text):
    with pytest.raises(HolotomoError):
        parse_signed_number(text, "limit", "2")
