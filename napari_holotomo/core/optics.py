"""The microscope's optics, and the conversion of phase to dry mass."""

import math
from dataclasses import asdict, dataclass, replace

from napari_holotomo.core.errors import HolotomoError

DEFAULT_ALPHA_ML_PER_G = 0.2  # refractive-index increment of a nucleated cell; equals fL/pg

# name: (words, unit, least, most). The limits catch mixed-up units, not unusual microscopes.
_QUANTITIES = {
    "wavelength_nm": ("wavelength", " nm", 150.0, 12_000.0),
    "pixel_size_um": ("pixel size", " µm", 0.005, 100.0),
    "medium_index": ("medium index", "", 1.0, 2.5),
}


@dataclass(frozen=True)
class Optics:
    """The wavelength, the pixel size and the medium of a measurement.

    None means that a value is not known. It is never replaced by a guess.

    Parameters
    ----------
    wavelength_nm
        The wavelength in vacuum, from 150 to 12,000 nm.
    pixel_size_um
        The pixel size at the sample, from 0.005 to 100 µm. This is the camera's pixel size
        divided by the magnification.
    medium_index
        The refractive index of the medium around the cells, from 1 to 2.5.

    Raises
    ------
    HolotomoError
        If a value is not a number, or lies outside its range.

    Examples
    --------
    >>> ht.Optics(wavelength_nm=532, pixel_size_um=0.1).missing()
    ['medium index']
    """

    wavelength_nm: float | None = None
    pixel_size_um: float | None = None
    medium_index: float | None = None

    def __post_init__(self) -> None:
        for name, (words, unit, least, most) in _QUANTITIES.items():
            given = getattr(self, name)
            if given is None:
                continue
            try:
                value = float(given)
            except (TypeError, ValueError):
                raise HolotomoError(f"{name} must be a number, not {given!r}.") from None
            if not least <= value <= most:
                raise HolotomoError(
                    f"A {words} of {value:g}{unit} is not plausible. Check the value and its "
                    f"unit: it must lie between {least:g} and {most:g}{unit}."
                )
            object.__setattr__(self, name, value)

    def missing(self, *names: str) -> list[str]:
        """List the unknown quantities among `names` (default: all), in words."""
        return [_QUANTITIES[n][0] for n in names or _QUANTITIES if getattr(self, n) is None]

    def require(self, purpose: str, *names: str) -> tuple[float, ...]:
        """Return the values of `names` (default: all).

        If one is unknown, raise a `HolotomoError` that says that `purpose` needs it.
        """
        if missing := self.missing(*names):
            raise HolotomoError(
                f"{purpose} needs the {' and the '.join(missing)}. "
                f"Give {'it' if len(missing) == 1 else 'them'} with the optics."
            )
        return tuple(getattr(self, name) for name in names or _QUANTITIES)

    def over(self, other: "Optics") -> "Optics":
        """Return these optics, with unknown values taken from `other`."""
        return replace(other, **{k: v for k, v in asdict(self).items() if v is not None})


def check_alpha(alpha_ml_per_g: float) -> float:
    """Return the refractive-index increment, or raise an error if it is not plausible."""
    if not 0.02 <= alpha_ml_per_g <= 1.0:
        raise HolotomoError(
            f"A refractive-index increment α of {alpha_ml_per_g:g} mL/g is not plausible. "
            "Give it in mL/g: cells have about 0.2."
        )
    return float(alpha_ml_per_g)


def dry_mass_pg(phase_sum_rad: float, optics: Optics, alpha_ml_per_g: float) -> float:
    """Convert a phase that is summed over a map's pixels to dry mass."""
    wavelength_nm, pixel_um = optics.require("Dry mass", "wavelength_nm", "pixel_size_um")
    path_um3 = phase_sum_rad * wavelength_nm * 1e-3 / (2 * math.pi) * pixel_um**2
    return path_um3 / check_alpha(alpha_ml_per_g)
