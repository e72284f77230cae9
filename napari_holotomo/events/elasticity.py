"""Young's modulus and isoelasticity lines, by dclab."""

from typing import Any

import numpy as np
from dclab import isoelastics as dclab_isoelastics
from dclab.features.emodulus import viscosity

from napari_holotomo.errors import HolotomoError

MEDIA = tuple(viscosity.SAME_MEDIA)
_TABLE = "LE-2D-FEM-19"
_VISCOSITY_MODEL = "buyukurganci-2022"
_PLAUSIBLE_C = (4, 50)  # instruments write 0 or -1 where they have no sensor


def checked(medium: str, temperature_c: float | None) -> dict[str, Any]:
    """The user's settings. Without a temperature, the file's own is used."""
    if medium.lower() not in viscosity.KNOWN_MEDIA:
        raise HolotomoError(f"The viscosity of {medium!r} is unknown. Choose {', '.join(MEDIA)}.")
    if temperature_c is not None and not _plausible(temperature_c):
        raise HolotomoError(f"A temperature of {temperature_c:g} is not plausible. Give it in °C.")
    return {"medium": medium, "temperature_c": temperature_c}


def configure(dataset: Any, settings: dict[str, Any] | None) -> dict[str, Any]:
    """Let dclab offer `emodulus` if medium and temperature are known, and return what is used.

    `temperature_c` is None where it is unknown, or where each event has its own.
    """
    setup, calculation = dataset.config["setup"], dataset.config["calculation"]
    medium = (settings or {}).get("medium") or setup.get("medium")
    temperature_c = (settings or {}).get("temperature_c")
    per_event = temperature_c is None and "temp" in dataset and _plausible(dataset["temp"][0])
    if temperature_c is None and not per_event and _plausible(setup.get("temperature", 0)):
        temperature_c = float(setup["temperature"])
    calculation.clear()
    if str(medium).lower() not in viscosity.KNOWN_MEDIA:
        medium = None
    elif per_event or temperature_c is not None:
        calculation["emodulus lut"] = _TABLE
        calculation["emodulus viscosity model"] = _VISCOSITY_MODEL
        calculation["emodulus medium"] = medium
        if temperature_c is not None:
            calculation["emodulus temperature"] = temperature_c
    return {"medium": medium, "temperature_c": temperature_c, "table": _TABLE}


def isoelastics(dataset: Any, x: str, y: str) -> list[tuple[float | None, np.ndarray]]:
    """The lines for a plot of deformation against area or volume; none for other plots."""
    setup, calculation = dataset.config["setup"], dataset.config["calculation"]
    width_um, flow = setup.get("channel width"), setup.get("flow rate")
    if (
        {x, y} not in ({"area_um", "deform"}, {"volume", "deform"})
        or setup.get("chip region", "channel") != "channel"
        or not width_um
    ):
        return []
    thickness = None
    if flow and "emodulus medium" in calculation:
        temperature_c = calculation.get("emodulus temperature") or np.nanmean(dataset["temp"])
        medium = calculation["emodulus medium"]
        thickness = viscosity.get_viscosity(medium, width_um, flow, temperature_c, _VISCOSITY_MODEL)
    pixel_um = dataset.config["imaging"].get("pixel size")
    lines = dclab_isoelastics.get_default().get(
        x,
        y,
        width_um,
        lut_identifier=_TABLE,
        flow_rate=flow or None,
        viscosity=thickness,
        add_px_err=bool(pixel_um),
        px_um=pixel_um,
    )
    return [(None if thickness is None else float(line[0, 2]), line[:, :2]) for line in lines]


def _plausible(temperature_c: float) -> bool:
    return bool(_PLAUSIBLE_C[0] <= temperature_c <= _PLAUSIBLE_C[1])
