"""Parse and format the values of a sort's plan, such as "50 million" or "0,01 µL/s"."""

import re
import unicodedata
from collections.abc import Callable

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.units import SECONDS, parse_duration_s, refuse_unclear_comma
from napari_holotomo.cytometry.plan import SortPlan

_QUANTITY = re.compile(r"((?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d+)?) ?(\D*)")
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:([,. '’_])\d{3})(?:\1\d{3})*")
_FLOWS = {
    f"{volume}/{time}": microlitres / SECONDS[time]
    for volume, microlitres in (("nl", 1e-3), ("ul", 1.0), ("μl", 1.0), ("ml", 1e3))
    for time in ("s", "sec", "min", "h", "hr")
}
_MULTIPLES = {"": 1.0, "k": 1e3, "thousand": 1e3, "m": 1e6, "mio": 1e6, "million": 1e6}
_MIN_CELLS_PER_ML = 1000  # whoever types 20 means 20 million, or 20 per microlitre


def parse_count(text: str, what: str = "number of cells") -> float:
    """Parse a number of cells. It is whole, so 100,000 and 100.000 mean the same."""
    plain = _normalise(re.sub(r"10([⁰¹²³⁴-⁹]+)", r"10^\1", text))
    plain = re.sub(r" ?(cells)? ?((/|per|a) ?ml)?$", "", plain)
    if _GROUPED.fullmatch(plain):
        plain = re.sub(r"\D", "", plain)
    plain = re.sub(r" ?[x×*·] ?10\^", "e", re.sub(r"^10\^", "1e", plain))
    return _parse_quantity(plain, text, what, _MULTIPLES, "100,000 or 20 million or 20e6")


def parse_concentration(text: str) -> float:
    if (per_ml := parse_count(text, "concentration")) < _MIN_CELLS_PER_ML:
        raise HolotomoError(
            f'A concentration of "{text}" cells a mL is not plausible. Type it in full, such as '
            "20e6 or 20 million."
        )
    return per_ml


def parse_flow_ul_per_s(text: str) -> float:
    return _parse_quantity(_normalise(text), text, "flow rate", _FLOWS | {"": 1.0}, "0.01 µL/s")


def count_text(count: float) -> str:
    if count >= 1e6:
        return f"{count / 1e6:.10g} million"
    return f"{count:,.0f}" if count == round(count) else f"{count:.1f}"


def time_text(seconds: float) -> str:
    for unit in ("h", "min"):
        if seconds % SECONDS[unit] == 0:
            return f"{seconds / SECONDS[unit]:g} {unit}"
    return f"{seconds:.10g} s"


# For each of SortPlan's fields but the shares: how it is read, and how it is shown.
FIELDS: dict[str, tuple[Callable[[str], float], Callable[[float], str]]] = {
    "cells_per_ml": (parse_concentration, count_text),
    "sample_ul_per_s": (parse_flow_ul_per_s, "{:.6g} µL/s".format),
    "sheath_ul_per_s": (parse_flow_ul_per_s, "{:.6g} µL/s".format),
    "pulse_ms": (
        lambda text: 1000 * parse_duration_s(text, "pulse length", "2 ms", "ms"),
        "{:.6g} ms".format,
    ),
    "wanted_cells": (parse_count, count_text),
    "duration_s": (lambda text: parse_duration_s(text, "time", "1 h or 45 min"), time_text),
}


def percent_text(fraction: float) -> str:
    return f"{fraction:.1%}" if fraction >= 0.001 else f"{100 * fraction:.2g}%"


RESULT_TIPS = {
    "Cells a second": "All cells that pass the camera",
    "Sortable targets a second": "Targets that are not lost to aggregates",
    "Several cells in a pulse": "The chance that a pulse's volume holds two cells or more",
    "A sorted cell has company": "The chance that a pulse fired for one cell takes another along",
    "Sample used": "Over the whole sort",
}


def results_text(plan: SortPlan) -> dict[str, str]:
    texts = (
        *map(_rounded, (plan.cells_per_s, plan.targets_per_s)),
        *map(percent_text, (plan.p_multiple, plan.p_company)),
        f"{_rounded(plan.sample_ul)} µL",
    )
    return dict(zip(RESULT_TIPS, texts, strict=True))


def verdict(plan: SortPlan) -> str:
    """Say what yield the plan needs, or why it cannot be met."""
    job = f"{count_text(plan.wanted_cells)} cells in {time_text(plan.duration_s)}"
    if plan.feasible:
        return f"{job} need a yield of at least {percent_text(plan.min_yield)}."
    hours = plan.wanted_cells / plan.targets_per_s / 3600
    needed = f"{_rounded(hours)} h" if hours >= 1.5 else f"{_rounded(60 * hours)} min"
    return (
        f"{job} are out of reach: a yield of 100% gives {plan.most_cells:,.0f}. Sort for at "
        f"least {needed}, or raise the concentration."
    )


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _normalise(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).lower().split())


def _parse_quantity(
    plain: str, typed: str, what: str, units: dict[str, float], example: str
) -> float:
    match = _QUANTITY.fullmatch(plain)
    if not match or (unit := match[2].replace(" ", "")) not in units:
        raise HolotomoError(f'The {what} "{typed}" cannot be read. Type it like this: {example}.')
    if "," in match[1]:  # in a count, commas between thousands have gone by now
        refuse_unclear_comma(typed, what)
    return float(f"{float(match[1].replace(',', '.')) * units[unit]:.12g}")
