import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_holotomo import HolotomoError, Optics
from napari_holotomo.core.units import parse_length_um, parse_optics, parse_wavelength_nm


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
