import numpy as np
import pytest

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.cytometry.plan import SortPlan
from napari_holotomo.cytometry.plan_text import FIELDS, verdict


@pytest.mark.parametrize(("per_ml", "percent", "rate"), [(50e6, 26.4, 500), (20e6, 6.2, 200)])
def test_the_papers_figures(per_ml, percent, rate):
    plan = SortPlan(per_ml)
    assert round(100 * plan.p_multiple, 1) == percent
    assert plan.cells_per_s == pytest.approx(rate)
    assert plan.pulse_volume_nl == pytest.approx(0.08)


def test_the_papers_least_yield():
    assert verdict(SortPlan()) == "100,000 cells in 1 h need a yield of at least 37.0%."
    assert "gives 270,000. Sort for at least 3.7 h" in verdict(SortPlan(wanted_cells=1e6))


def test_chances_match_cells_scattered_through_the_sample():
    plan = SortPlan(30e6, sample_ul_per_s=0.02, pulse_ms=1.5)
    volume_ml = 0.02e-3 * 200  # 200 s of sample
    times_ms = np.sort(np.random.default_rng(0).uniform(0, 200e3, round(30e6 * volume_ml)))
    in_pulse = np.bincount((times_ms // 1.5).astype(int))
    assert np.mean(in_pulse > 1) == pytest.approx(plan.p_multiple, abs=0.005)
    gaps = np.diff(times_ms)
    company = np.minimum(gaps[1:], gaps[:-1]) < 0.75
    assert company.mean() == pytest.approx(plan.p_company, abs=0.005)


@pytest.mark.parametrize(
    ("field", "value", "texts"),
    [
        ("cells_per_ml", 5e7, ["50e6", "50,000,000", "50 million/mL", "5×10⁷", "5 x 10^7", "50M"]),
        ("cells_per_ml", 2.5e6, ["2,5 Mio", "2.500.000 cells/ml", " 2 500 000 "]),
        ("wanted_cells", 1e5, ["100,000", "100.000", "100k", "1e5", "10^5", "100'000 cells"]),
        ("sample_ul_per_s", 0.01, ["0.01", "0,010 µl/s", "0.6 uL/min", "10 nL/s", "36 µL / h"]),
        ("pulse_ms", 2, ["2", "2ms", "2000 µs", "0,002 s"]),
        ("duration_s", 5400, ["1.5h", "90 min", "1,5 hours", "5400 s"]),
    ],
)
def test_as_people_type_it(field, value, texts):
    parse, show = FIELDS[field]
    assert [parse(text) for text in [*texts, show(value)]] == [value] * (len(texts) + 1)


@pytest.mark.parametrize(
    ("field", "text"),
    [
        *[("cells_per_ml", text) for text in ("50", "-5e6", "nan", "1e999", "", "5e4/µl")],
        *[("duration_s", text) for text in ("60", "3,600 s", "0 h")],
        ("pulse_ms", "2 µm"),
    ],
)
def test_what_is_unclear_is_refused(field, text):
    with pytest.raises(HolotomoError):
        SortPlan(**{field: FIELDS[field][0](text)})
