"""Young's modulus and isoelasticity lines, by dclab."""

from functools import cache
from typing import Any

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.threads import one_blas_thread
from napari_holotomo.events.base import Events
from napari_holotomo.io.rtdc.library import get_emodulus, viscosity
from napari_holotomo.io.rtdc.library import isoelastics as dclab_isoelastics
from napari_holotomo.io.rtdc.reader import dclab_reading

MEDIA = tuple(viscosity.SAME_MEDIA)
_TABLE = "LE-2D-FEM-19"
_VISCOSITY_MODEL = "buyukurganci-2022"
_PLAUSIBLE_C = (4, 50)  # instruments write 0 or -1 where a sensor is missing or fails
_all_isoelastics = cache(dclab_isoelastics.get_default)  # which reads seven files


def checked_settings(medium: str | None, temperature_c: float | None) -> dict[str, Any]:
    """Validate the user's settings. For None, the file's own value is used."""
    if medium is not None and medium.lower() not in viscosity.KNOWN_MEDIA:
        raise HolotomoError(f"The viscosity of {medium!r} is unknown. Choose {', '.join(MEDIA)}.")
    if temperature_c is not None and not _plausible(temperature_c):
        raise HolotomoError(f"A temperature of {temperature_c:g} is not plausible. Give it in °C.")
    return {"medium": medium, "temperature_c": temperature_c}


def settings_in_use(
    dataset: Any, settings: dict[str, Any] | None, exported: dict[str, Any] | None
) -> dict[str, Any]:
    """What is used: the user's `settings`, or those that the file was `exported` with, or its own.

    `temperature_c` is None where it is unknown, or where each event has its own.
    `stored` says that the values are the file's, however they were calculated.
    """
    setup, given = dataset.config["setup"], settings or exported or {}
    medium = given.get("medium") or setup.get("medium")
    temperature_c = given.get("temperature_c")
    stated_c = setup.get("temperature", 0)
    if temperature_c is None and _plausible(stated_c) and not _plausible(_sensor_c(dataset)).any():
        temperature_c = float(stated_c)
    if str(medium).lower() not in viscosity.KNOWN_MEDIA:
        medium = None
    used = {"medium": medium, "temperature_c": temperature_c}
    stored = "emodulus" in (*dataset.features_innate, *dataset.features_basin) and not (
        settings and can_calculate(dataset, used)
    )
    return used | {"table": None if stored else _TABLE, "stored": stored}


def can_calculate(dataset: Any, used: dict[str, Any]) -> bool:
    return bool(
        all(value > 0 for value in _instrument(dataset).values())
        and _in_channel(dataset)
        and "area_um" in dataset
        and "deform" in dataset
        and used["medium"]
        and _mean_temperature_c(dataset, used) is not None
    )


def why_absent(dataset: Any, used: dict[str, Any]) -> str:
    """Why `can_calculate` is false, for the user."""
    if not _in_channel(dataset):
        return "It was measured in the reservoir, so it has no Young's modulus."
    if not can_calculate(dataset, {"medium": MEDIA[0], "temperature_c": _PLAUSIBLE_C[0]}):
        return (
            "It has no Young's modulus. The file must hold the area and the deformation, and "
            "state the channel width, the flow rate and the pixel size."
        )
    absent = ["medium"] if not used["medium"] else []
    if _mean_temperature_c(dataset, used) is None:
        absent.append("temperature")
    return f"Young's modulus needs its {' and '.join(absent)}, which the file does not state."


def sensor_failures(dataset: Any, used: dict[str, Any]) -> int:
    """How many events get no modulus because their temperature cannot be right."""
    if used["stored"] or used["temperature_c"] is not None or not can_calculate(dataset, used):
        return 0
    return int(np.count_nonzero(~_plausible(_sensor_c(dataset))))


def modulus_kpa(
    events: Events, dataset: Any, used: dict[str, Any], rows: np.ndarray | slice = slice(None)
) -> np.ndarray:
    """NaN outside dclab's look-up table, and where the sensor failed."""
    area_um, deform = events["area_um"][rows], events["deform"][rows]
    known, temperature_c = _neighbours_together(area_um, deform), used["temperature_c"]
    if temperature_c is None:
        sensor_c = events["temp"][rows]
        known = known[_plausible(sensor_c)[known]]
        temperature_c = sensor_c[known]
    values = np.full(len(area_um), np.nan)
    if not len(known):
        return values
    # The look-up table needs thousands of tiny solves, which threads slow many times over.
    with one_blas_thread(), dclab_reading(events.path):
        values[known] = get_emodulus(
            area_um=area_um[known],
            deform=deform[known],
            medium=used["medium"].lower(),
            temperature=temperature_c,
            lut_data=_TABLE,
            visc_model=_VISCOSITY_MODEL,
            **_instrument(dataset),
        )
    return values


def isoelastics(
    dataset: Any, used: dict[str, Any], x: str, y: str
) -> list[tuple[float | None, np.ndarray]]:
    """The lines for a plot of deformation against area or volume; none for other plots."""
    width_um, flow, pixel_um = _instrument(dataset).values()
    if (
        {x, y} not in ({"area_um", "deform"}, {"volume", "deform"})
        or not _in_channel(dataset)
        or not width_um > 0
    ):
        return []
    viscosity_mpa_s, medium = None, used["medium"]
    if flow and medium and (temperature_c := _mean_temperature_c(dataset, used)) is not None:
        viscosity_mpa_s = viscosity.get_viscosity(
            medium.lower(), width_um, flow, temperature_c, _VISCOSITY_MODEL
        )
    lines = _all_isoelastics().get(
        x,
        y,
        width_um,
        lut_identifier=_TABLE,
        flow_rate=flow or None,
        viscosity=viscosity_mpa_s,
        add_px_err=bool(pixel_um),
        px_um=pixel_um,
    )
    return [(None if viscosity_mpa_s is None else float(line[0, 2]), line[:, :2]) for line in lines]


def _neighbours_together(area_um: np.ndarray, deform: np.ndarray) -> np.ndarray:
    """An order of the events. SciPy walks through the look-up table from each to the next."""
    with np.errstate(invalid="ignore", over="ignore"):
        steps = [values.clip(0, 255).astype(np.uint8) for values in (deform * 1000, area_um / 2)]
    return np.lexsort(steps)


def _instrument(dataset: Any) -> dict[str, float]:
    """By the names that dclab's functions take; 0 where the file does not say."""
    setup = dataset.config["setup"]
    return {
        "channel_width": setup.get("channel width", 0),
        "flow_rate": setup.get("flow rate", 0),
        "px_um": dataset.config["imaging"].get("pixel size", 0),
    }


def _in_channel(dataset: Any) -> bool:
    return bool(dataset.config["setup"].get("chip region", "channel") == "channel")


def _sensor_c(dataset: Any) -> np.ndarray:
    return np.asarray(dataset["temp"])[: len(dataset)] if "temp" in dataset else np.empty(0)


def _mean_temperature_c(dataset: Any, used: dict[str, Any]) -> float | None:
    if used["temperature_c"] is not None:
        return float(used["temperature_c"])
    readings = _sensor_c(dataset)
    readings = readings[_plausible(readings)]
    return float(readings.mean()) if len(readings) else None


def _plausible(temperature_c: float | np.ndarray) -> np.ndarray:
    return np.logical_and(temperature_c >= _PLAUSIBLE_C[0], temperature_c <= _PLAUSIBLE_C[1])
