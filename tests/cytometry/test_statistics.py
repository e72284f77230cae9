import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

import napari_holotomo as ht
from napari_holotomo.cytometry.statistics.groups import Group
from napari_holotomo.cytometry.statistics.replicate_tests import (
    PARTLY_PAIRED,
    estimate_effect,
    holm,
)
from tests.benchmarks.comparisons import simulated_means
from tests.cytometry.lme4.designs import P_VALUES, design


def compare(cells, **more):
    return ht.compare_conditions(cells.feature, cells.group, cells.repetition, "c", **more)


def replicate_means(cells):
    return cells.groupby(["repetition", "group"]).feature.mean().unstack()


def test_mixed_model_matches_lme4():
    lme4 = pd.read_csv(P_VALUES)
    ours = np.array([compare(design(seed)).p_value_lmm for seed in lme4.seed])
    np.testing.assert_allclose(ours, lme4.p_value_restarted, rtol=0.005)
    converged = np.isclose(lme4.p_value, lme4.p_value_restarted, rtol=0.005, atol=0)
    assert converged.sum() >= 50 and lme4.singular[converged].sum() >= 20
    np.testing.assert_allclose(ours[converged], lme4.p_value[converged], rtol=0.02)


@pytest.mark.parametrize("seed", [0, 4])
def test_the_unit_of_the_feature_does_not_matter(seed):
    cells = design(seed)
    plain, scaled = compare(cells), compare(cells.assign(feature=cells.feature * 1e-9 + 1e-6))
    assert scaled.p_value == pytest.approx(plain.p_value, rel=1e-4)
    assert scaled.p_value_lmm == pytest.approx(plain.p_value_lmm, rel=1e-4)


@pytest.mark.parametrize("seed", [1, 11])
def test_paired_and_unpaired_designs_match_scipy(seed):
    cells = design(seed)
    means, result = replicate_means(cells), compare(cells)
    if seed == 1:
        expected = stats.ttest_rel(means.t, means.c)
    else:
        expected = stats.ttest_ind(means.t.dropna(), means.c.dropna(), equal_var=False)
    assert result.effect == pytest.approx(means.t.mean() - means.c.mean())
    assert result.p_value == pytest.approx(expected.pvalue)
    assert result.interval == pytest.approx(tuple(expected.confidence_interval()))


@pytest.mark.parametrize("sizes", [(3, 0, 0), (6, 0, 0), (0, 3, 3), (0, 6, 6), (3, 1, 0)])
def test_level(sizes):
    rng = np.random.default_rng(0)
    p_values = [estimate_effect(simulated_means(rng, *sizes)).p_value for _ in range(2000)]
    assert 0.03 <= np.mean(np.less(p_values, 0.05)) <= 0.07


def test_an_unpaired_donor_far_from_the_others_leaves_the_paired_test():
    means = np.array([[10, 12], [200, 203], [400, 404], [900, np.nan]])
    result = estimate_effect(means)
    assert result.test == PARTLY_PAIRED
    assert result.effect == pytest.approx(3, abs=0.01)
    assert result.p_value == pytest.approx(stats.ttest_1samp([2, 3, 4], 0).pvalue, rel=0.02)


def test_several_conditions_are_corrected():
    cells = design(1)
    other = cells[cells.group == "t"].assign(group="u", feature=lambda t: t.feature + 0.02)
    both = pd.concat([cells, other])
    results = [compare(both, treatment=name) for name in "tu"]
    expected = multipletests([each.p_value_uncorrected for each in results], method="holm")[1]
    assert [each.p_value for each in results] == pytest.approx(expected)
    assert results[0].p_value_uncorrected == pytest.approx(compare(cells).p_value)
    with pytest.raises(ht.HolotomoError, match='"t", "u"'):
        compare(both)
    np.testing.assert_allclose(holm([0.04, np.nan, 0.03, 0.9]), [0.09, np.nan, 0.09, 0.9])


def test_one_replicate_gives_an_effect_but_no_test():
    result = ht.compare_conditions([1, 2, 4, 5, np.inf], list("ccttt"), [1] * 5, "c")
    assert result.effect == 3
    assert np.isnan([result.p_value, result.p_value_lmm, *result.interval]).all()
    assert "No test is possible with only one replicate" in result.note


def test_no_spread_gives_no_test():
    result = ht.compare_conditions([0.1] * 6, list("ctctct"), [1, 1, 2, 2, 3, 3], "c")
    assert result.effect == 0 and np.isnan(result.p_value) and "No test" in result.note


def test_an_empty_sample_is_named():
    cells = design(0)
    cells.feature = cells.feature.mask((cells.group == "t") & (cells.repetition == 0))
    assert "0 (t)" in compare(cells).note


def test_shares():
    cells = design(3).assign(feature=lambda table: table.feature > 0.05)
    means, result = replicate_means(cells), compare(cells)
    assert result.p_value == pytest.approx(stats.ttest_rel(means.t, means.c).pvalue)
    assert np.isnan(result.p_value_lmm)


@pytest.mark.parametrize(
    ("conditions", "replicates", "cause"),
    [("ct", [1], "each cell"), ("ab", [1, 1], '"a", "b"'), ("ct", [1, None], "no replicate")],
)
def test_mistakes(conditions, replicates, cause):
    with pytest.raises(ht.HolotomoError, match=cause):
        ht.compare_conditions([1, 2], list(conditions), replicates, "c")


@pytest.mark.parametrize("count", [200, 201])
def test_reservoir_correction_matches_dclab(count):
    from dclab.lme4.wrapr import bootstrapped_median_distributions

    rng = np.random.default_rng(1)
    channel, reservoir = rng.gamma(4, 0.02, count), rng.gamma(4, 0.005, count)
    theirs = np.subtract(*bootstrapped_median_distributions(channel, reservoir))
    ours = Group.less_reservoir(channel, reservoir)
    assert ours.count == len(theirs)
    assert ours.mean == pytest.approx(theirs.mean(), abs=0.15 * theirs.std())
    assert np.sqrt(ours.squares / ours.count) == pytest.approx(theirs.std(), rel=0.1)


def test_reservoir_correction_removes_a_change_at_rest():
    cells = design(0)
    cells.feature += 0.05 * (cells.group == "t")
    both = pd.concat([cells, cells.assign(feature=cells.feature - 0.03)])
    result = compare(both, reservoir=np.arange(len(both)) >= len(cells))
    assert abs(result.effect) < 1e-3
