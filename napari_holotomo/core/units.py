"""Parse optics, times and numbers as people type them, such as 532nm or "0,532 µm"."""

import math
import re
import unicodedata

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.optics import Optics

_QUANTITY = re.compile(r"([+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d+)?)\s*(\D*)")
_MICROMETRES = {
    name: size
    for size, symbols, prefix in [
        (1e-3, ["nm"], "nano"),
        (1.0, ["um", "μm", "micron", "microns"], "micro"),
        (1e3, ["mm"], "milli"),
        (1e4, ["cm"], "centi"),
        (1e6, ["m"], ""),
    ]
    for name in [*symbols, *(prefix + word for word in ("meter", "meters", "metre", "metres"))]
}
SECONDS = {
    **dict.fromkeys(("us", "μs"), 1e-6),
    "ms": 1e-3,
    **dict.fromkeys(("s", "sec", "second", "seconds"), 1.0),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hour", "hours"), 3600.0),
}
_UNCLEAR_COMMA = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}(?![\de])")  # 1,500 may be 1.5 or 1500
# From here up, a bare pixel size could as well be meant in nanometres.
_LARGEST_BARE_UM = 20.0

TypedValue = str | float | None


def micrometres_per(unit: str) -> float | None:
    """The size of a unit of length, or None if it is not one that we know."""
    return _MICROMETRES.get(_normalise(unit))


def parse_wavelength_nm(text: str | float) -> float:
    """A wavelength such as "532nm" or "0,532 µm". A bare number is in nanometres."""
    value, unit = _value_and_unit(text, "wavelength", "532 nm")
    nanometres = _round_off(value * 1e3 * _unit_size_um(unit or "nm", text, "wavelength"))
    try:
        Optics(wavelength_nm=nanometres)
    except HolotomoError:
        raise HolotomoError(
            f'A wavelength of "{text}" is not plausible. Check its unit; green light is 532 nm.'
        ) from None
    return nanometres


def parse_length_um(text: str | float, what: str = "pixel size") -> float:
    """A length such as "0.11um" or "110 nm". A small bare number is in micrometres."""
    value, unit = _value_and_unit(text, what, "0.11 µm")
    if not unit and value >= _LARGEST_BARE_UM:
        raise HolotomoError(f'The {what} "{text}" needs a unit: {value:g} nm or {value:g} µm.')
    return _round_off(value * _unit_size_um(unit or "um", text, what))


def parse_focus_um(text: str) -> float:
    """A distance with a sign and a unit, such as "1.6mm" or "-12,5 µm"."""
    match = _QUANTITY.fullmatch(_normalise(text).replace("\N{MINUS SIGN}", "-"))
    value = float(match[1].replace(",", ".")) if match else math.nan
    if not match or not math.isfinite(value) or (value and not match[2]):
        raise HolotomoError(
            f'The focus "{text}" needs a number and a unit, such as 1.6mm or -12um.'
        )
    return _round_off(value * _unit_size_um(match[2] or "um", text, "focus"))


def parse_duration_s(text: str, what: str, example: str, default_unit: str = "") -> float:
    """A time such as "8s" or "1,5 hours". A bare number is in `default_unit`, if there is one."""
    value, unit = _value_and_unit(text, what, example)
    refuse_unclear_comma(text, what)
    if (seconds := SECONDS.get(unit.replace(" ", "") or default_unit)) is None:
        fault = "has an unknown unit" if unit else "needs a unit"
        raise HolotomoError(f'The {what} "{text}" {fault}. Type it like this: {example}.')
    return _round_off(value * seconds)


def parse_signed_number(text: str, what: str, example: str) -> float:
    """Any finite number without a unit, with a decimal point or comma."""
    match = _QUANTITY.fullmatch(_normalise(text).replace("\N{MINUS SIGN}", "-"))
    if not match or match[2] or not math.isfinite(value := float(match[1].replace(",", "."))):
        raise HolotomoError(f'The {what} "{text}" is not a number. Type one, such as {example}.')
    refuse_unclear_comma(match[1], what)
    return value


def refuse_unclear_comma(text: str, what: str) -> None:
    if _UNCLEAR_COMMA.match(_normalise(text)):
        raise HolotomoError(
            f'The comma in the {what} "{text}" may mark decimals or thousands. Use a point for '
            "decimals, and nothing for thousands."
        )


def parse_number(text: str | float, what: str, example: str, units: tuple[str, ...] = ()) -> float:
    """A positive number with a decimal point or comma, and perhaps one of `units`."""
    value, unit = _value_and_unit(text, what, example)
    if unit and unit not in units:
        raise HolotomoError(f'The {what} "{text}" cannot be read. Type it like this: {example}.')
    return value


def parse_optics(
    wavelength: TypedValue = None,
    pixel_size: TypedValue = None,
    medium_index: TypedValue = None,
    camera_pixel: TypedValue = None,
    magnification: TypedValue = None,
) -> Optics:
    """Make `Optics` from numbers or typed text.

    A decimal comma is accepted. Whatever is None or blank stays unknown.

    Parameters
    ----------
    wavelength
        Such as "532 nm" or "0,532 µm". A number without a unit is in nm.
    pixel_size
        The pixel size at the sample, such as "110 nm". A number without a unit is in µm, and
        must be below 20.
    medium_index
        The medium's refractive index, such as "1.335".
    camera_pixel
        The pixel size on the sensor. Give it with `magnification`, in place of `pixel_size`.
    magnification
        Such as 40 or "40x".

    Returns
    -------
    Optics
        The values in nm and µm.

    Raises
    ------
    HolotomoError
        If a value cannot be read or is not plausible, if the pixel size is given in both ways,
        or if only one of `camera_pixel` and `magnification` is given.
    """
    wavelength, pixel_size, medium_index, camera_pixel, magnification = (
        "" if typed is None else str(typed).strip()
        for typed in (wavelength, pixel_size, medium_index, camera_pixel, magnification)
    )
    pixel_um = parse_length_um(pixel_size) if pixel_size else None
    if camera_pixel or magnification:
        if pixel_size:
            raise HolotomoError(
                "Give either the pixel size, or the camera pixel and the magnification, not both."
            )
        if not (camera_pixel and magnification):
            raise HolotomoError(
                "The camera pixel and the magnification go together. Give both, or the pixel "
                "size at the sample."
            )
        factor = parse_number(magnification.lstrip("xX×"), "magnification", "40", ("x", "×"))
        pixel_um = _round_off(parse_length_um(camera_pixel, "camera pixel") / factor)
    return Optics(
        parse_wavelength_nm(wavelength) if wavelength else None,
        pixel_um,
        parse_number(medium_index, "medium index", "1.335") if medium_index else None,
    )


def typed_optics(optics: Optics, digits: int = 12) -> dict[str, str]:
    """The optics as a user would type them, by their argument names in `parse_optics`."""
    values = {
        "wavelength": (optics.wavelength_nm, " nm"),
        "pixel_size": (optics.pixel_size_um, " µm"),
        "medium_index": (optics.medium_index, ""),
    }
    return {name: f"{v:.{digits}g}{unit}" for name, (v, unit) in values.items() if v is not None}


def _normalise(text: str) -> str:
    # NFKC folds the micro sign into Greek mu, and no-break spaces into spaces.
    return unicodedata.normalize("NFKC", text).strip().lower()


def _value_and_unit(text: str | float, what: str, example: str) -> tuple[float, str]:
    match = _QUANTITY.fullmatch(_normalise(str(text)))
    if not match:
        raise HolotomoError(f'The {what} "{text}" cannot be read. Type it like this: {example}.')
    value = float(match[1].replace(",", "."))
    if not 0 < value < math.inf:
        raise HolotomoError(f'The {what} "{text}" must be above zero, such as {example}.')
    return value, re.sub(r"\s*(/|per)\s*(px|pixel)$", "", match[2])


def _unit_size_um(unit: str, text: str | float, what: str) -> float:
    if (scale := micrometres_per(unit)) is None:
        raise HolotomoError(f'The {what} "{text}" has an unknown unit. Use nm, µm (um), mm or m.')
    return scale


def _round_off(value: float) -> float:
    """Drop the rounding error of a change of unit, so that 0.532 µm is 532 nm exactly."""
    return float(f"{value:.12g}")
