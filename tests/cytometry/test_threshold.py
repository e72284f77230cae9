from fractions import Fraction

import numpy as np
import pytest
from scipy.stats import binomtest, mannwhitneyu

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.cytometry.score_axis import score_axis
from napari_holotomo.cytometry.threshold import threshold_curve

SHARES = [None, Fraction(1, 2), Fraction(1, 10)]


def tied_cases(count=80):
    for seed in range(count):
        rng = np.random.default_rng(seed)
        size = rng.integers(2, 40)
        truth = np.append([0, 1], rng.choice([0, 1, np.nan], size))
        levels = rng.normal(size=rng.integers(1, 12)).astype(rng.choice(["f4", "f8"]))
        yield rng.choice(levels, size + 2), truth


def counted(scores, truth, threshold, share, low):
    """Concentration and yield as exact fractions, one event at a time."""
    pairs = zip(scores.tolist(), truth, strict=True)
    chosen = [t for s, t in pairs if (s < threshold if low else s > threshold)]
    found, false = (Fraction(chosen.count(k), list(truth).count(k)) for k in (1, 0))
    if share is None:
        share = Fraction(list(truth).count(1), list(truth).count(1) + list(truth).count(0))
    weight = share * found + (1 - share) * false
    return (share * found / weight if weight else None), found


@pytest.mark.parametrize("low", [False, True])
@pytest.mark.parametrize("share", SHARES)
def test_curves_equal_a_brute_force_count(share, low):
    for scores, truth in tied_cases():
        curve = threshold_curve(scores, truth, share and float(share), low=low)
        assert curve.threshold.tolist() == sorted(set(scores[~np.isnan(truth)].tolist()))
        assert curve.unlabelled == np.isnan(truth).sum()
        for row, threshold in enumerate(curve.threshold.tolist()):
            purity, found = counted(scores, truth, threshold, share, low)
            purity = np.nan if purity is None else float(purity)
            assert curve.yield_[row] == float(found)
            assert curve.concentration[row] == pytest.approx(purity, abs=1e-15, nan_ok=True)
            short = curve.rounded(threshold)
            assert counted(scores, truth, short, share, low)[1] == found
            assert curve.at(short).false_positives == curve.false_positives[row]


@pytest.mark.parametrize("low", [False, True])
@pytest.mark.parametrize("share", SHARES)
def test_goals_equal_an_exact_search_also_on_their_boundaries(share, low):
    for scores, truth in tied_cases(30):
        curve = threshold_curve(scores, truth, share and float(share), low=low)
        cuts = [-np.inf, *scores.tolist(), np.inf]
        sorts = {counted(scores, truth, cut, share, low) for cut in cuts} - {(None, 0)}
        for goal in {Fraction(2, 5), Fraction(4, 5), *(x for sort in sorts for x in sort)}:
            answer = curve.purest(float(goal))
            best = max(sort for sort in sorts if sort[1] >= goal)
            assert counted(scores, truth, answer.threshold, share, low) == best
            if enough := [sort[::-1] for sort in sorts if sort[0] >= goal]:
                answer = curve.best_yield(float(goal))
                assert counted(scores, truth, answer.threshold, share, low)[::-1] == max(enough)
            else:
                with pytest.raises(HolotomoError, match="No threshold reaches"):
                    curve.best_yield(float(goal))


def test_turning_and_auc():
    for scores, truth in tied_cases(30):
        high, low = (threshold_curve(scores, truth, low=side) for side in (False, True))
        for curve, other in ((high, low), (low, high)):
            np.testing.assert_equal(curve.turned().table(), other.table())
        wins = mannwhitneyu(scores[truth == 1], scores[truth == 0]).statistic
        assert high.auc == pytest.approx(wins / high.targets / high.others)
        assert low.auc == pytest.approx(1 - high.auc)


def test_intervals_are_wilsons():
    sort = threshold_curve([1, 2, 3, 4, 5, 6, 7], [1, 0, 1, 0, 1, 1, 1]).at(3)
    for ours, counts in ((sort.concentration_interval, (3, 4)), (sort.yield_interval, (3, 5))):
        assert ours == pytest.approx(tuple(binomtest(*counts).proportion_ci(method="wilson")))


@pytest.mark.parametrize(
    ("targets", "others", "found", "false", "share"),
    [(30, 30, 0.7, 0.2, 0.05), (200, 50, 0.4, 0.03, 0.5), (20, 2000, 0.9, 0.01, 0.3)],
)
def test_reweighted_intervals_cover_the_truth(targets, others, found, false, share):
    rng = np.random.default_rng(0)
    truth = np.repeat([1, 0], [targets, others])
    true = share * found / (share * found + (1 - share) * false)
    covered = []
    for _ in range(1500):
        scores = rng.random(len(truth)) < np.where(truth, found, false)
        low, high = threshold_curve(scores, truth, share).at(0.5).concentration_interval
        covered.append(low <= true <= high)
    assert 0.93 < np.mean(covered) < 0.98


@pytest.mark.parametrize("log", [False, True])
def test_histograms_count_every_event_and_ignore_outliers(log):
    rng = np.random.default_rng(0)
    scores, truth = np.append(rng.lognormal(size=9998), [1e30, -5]), rng.random(10_000) < 0.3
    for low in (False, True):
        axis = score_axis(threshold_curve(scores, truth, low=low), log)
        assert axis.edges[-1] < 100
        for counts, values in ((axis.targets, scores[truth]), (axis.others, scores[~truth])):
            assert counts.tolist() == np.histogram(values, [-1e99, *axis.edges, 1e99])[0].tolist()


@pytest.mark.parametrize(
    ("scores", "truth", "share", "message"),
    [
        ([1, 2], [1, 1], None, "only one class: 2 targets"),
        ([1, 2], [np.nan, np.nan], None, "No event is labelled"),
        ([1, np.nan, 3], [1, 0, 0], None, "NaN.* for 1 of .* event 1"),
        ([1, 2], [1, 2], None, "not 2"),
        ([1, 2], [1], None, "2 scores and 1 labels"),
        ([1, 2], [1, 0], 35, "between 0 and 1"),
    ],
)
def test_bad_input_names_its_cause(scores, truth, share, message):
    with pytest.raises(HolotomoError, match=message):
        threshold_curve(scores, truth, share)


def test_undefined_scores_can_be_left_out():
    curve = threshold_curve([1, np.nan, 3, np.nan], [0, 1, 1, np.nan], skip_undefined=True)
    assert (curve.targets, curve.others, curve.undefined, curve.unlabelled) == (1, 1, 1, 1)
    with pytest.raises(HolotomoError, match="one class with a defined"):
        threshold_curve([1, np.nan], [0, 1], skip_undefined=True)
