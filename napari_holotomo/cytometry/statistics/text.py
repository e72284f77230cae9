"""Comparisons in words, for the dock, the command, the figure and the report."""

import math
from collections.abc import Sequence

from napari_holotomo.cytometry.statistics.comparison import Comparison

MISSING = "–"
HEADINGS = ("Condition", "Replicates", "Effect", "95% interval", "p", "p as in DCscope")
MIXED_MODEL_CAUTION = "DCscope's mixed model gives too small a p-value with few replicates."


def number_text(value: float, digits: int = 3, sign: str = "") -> str:
    """With `digits` significant digits, but large numbers are written out."""
    if not math.isfinite(value):
        return MISSING
    if 10 ** (digits - 1) <= abs(value) < 1e9:
        return f"{value:{sign},.0f}"
    return f"{value:{sign}#.{digits}g}".removesuffix(".") if value else "0"


def p_value_text(p_value: float) -> str:
    """Never rounded to 0.05 from below or above, as readers decide by that number."""
    if not math.isfinite(p_value):
        return MISSING
    if p_value < 1e-4:
        return "< 0.0001"
    return f"{p_value:#.{4 if 0.0495 <= p_value <= 0.0505 else 2}g}"


def p_statement(result: Comparison) -> str:
    if not result.test:
        return "no test"
    text = p_value_text(result.p_value)
    return f"p {text}" if result.p_value < 1e-4 else f"p = {text}"


def interval_text(result: Comparison) -> str:
    return " to ".join(map(number_text, result.interval)) if result.test else MISSING


def table_row(result: Comparison) -> list[str]:
    """The cells under `HEADINGS`."""
    return [
        str(result.condition),
        "{1} against {0}".format(*result.replicates),
        number_text(result.effect, sign="+"),
        interval_text(result),
        p_value_text(result.p_value),
        p_value_text(result.p_value_lmm),
    ]


def sentence(result: Comparison) -> str:
    start = f"{result.condition} against {result.reference}: {number_text(result.effect, sign='+')}"
    if not result.test:
        return start
    return f"{start} (95% interval {interval_text(result)}), {p_statement(result)}"


def tests_text(results: Sequence[Comparison]) -> str:
    """Such as "Test: paired t-test, with the replicate as the unit." It is "" without a test."""
    tests = dict.fromkeys(result.test for result in results if result.test)
    if not tests:
        return ""
    text = f"Test: {' or '.join(tests)}, with the replicate as the unit."
    if (count := results[0].comparisons) > 1:
        text += f" Each p is corrected for {count} comparisons (Holm)."
    return text
