import numpy as np
import pytest
from statsmodels.stats import multivariate

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.inline.recognition.statistics import (
    Moments,
    intercorrelation,
    two_sample_tests,
)


def compare(a, b):
    return two_sample_tests(Moments.of(a), Moments.of(b))


@pytest.mark.parametrize(("size", "counts"), [(2, (10, 10)), (16, (50, 50)), (16, (20, 200))])
def test_both_tests_match_statsmodels(size, counts):
    rng = np.random.default_rng(0)
    mix = rng.normal(size=(size, size)) * np.logspace(-6, 6, size)
    a = rng.normal(size=(4, counts[0], size)) @ mix
    b = rng.normal(0.1, 1.1, size=(4, counts[1], size)) @ mix
    ours = compare(a, b)
    unit = np.abs(mix).max(0)  # statsmodels takes plain determinants
    for n, (x, y) in enumerate(zip(a / unit, b / unit, strict=True)):
        box = multivariate.test_cov_oneway([np.cov(x.T), np.cov(y.T)], counts)
        hotelling = multivariate.test_mvmean_2indep(x, y)
        assert ours.box_m[n] == pytest.approx(box.statistic_chi2, rel=1e-7)
        assert ours.box_p[n] == pytest.approx(box.pvalue_chi2, rel=1e-6)
        assert ours.hotelling_t2[n] == pytest.approx(hotelling.t2, rel=1e-7)
        assert ours.hotelling_p[n] == pytest.approx(hotelling.pvalue, rel=1e-6)


@pytest.mark.parametrize(("size", "count"), [(2, 50), (16, 50), (16, 100)])
def test_gaussian_samples_are_rejected_at_about_the_level(size, count):
    tests = compare(*np.random.default_rng(1).normal(size=(2, 2000, count, size)))
    assert np.mean(tests.box_p < 0.05) == pytest.approx(0.05, abs=0.02)
    assert np.mean(tests.hotelling_p < 0.05) == pytest.approx(0.05, abs=0.015)


def test_collinear_and_constant_variables_change_nothing():
    rng = np.random.default_rng(2)
    a, b = rng.normal(size=(2, 5, 60, 3))
    mix = np.c_[rng.normal(size=(3, 6)), np.zeros(3)]
    plain, padded = compare(a, b), compare(a @ mix + 0.1, b @ mix + 0.1)
    assert (padded.variables == 3).all()
    assert padded.box_p == pytest.approx(plain.box_p)
    assert padded.hotelling_p == pytest.approx(plain.hotelling_p)


def test_samples_without_spread_get_an_answer():
    varied, flat = np.random.default_rng(3).normal(size=(30, 4)), np.ones((30, 4))
    same, apart, unlike = compare(flat, flat), compare(flat, 2 * flat), compare(flat, varied)
    assert (same.box_p, same.hotelling_p) == (1, 1)
    assert (apart.box_p, apart.hotelling_p) == (1, 0)
    assert unlike.box_p == 0 and np.isfinite(unlike.hotelling_t2)
    assert intercorrelation(Moments.of(flat).covariance) == 0


def test_samples_that_cannot_be_tested_get_a_message():
    with pytest.raises(HolotomoError, match="more than 16"):
        compare(*np.random.default_rng(4).normal(size=(2, 16, 16)))
    with pytest.raises(HolotomoError, match="finite"):
        Moments.of(np.full((20, 2), np.nan))


def test_the_intercorrelation_is_the_papers_formula():
    rng = np.random.default_rng(5)
    sample = rng.normal(size=(80, 16)) @ rng.normal(size=(16, 16))
    eigenvalues = np.linalg.eigvalsh(np.corrcoef(sample.T))
    expected = np.sqrt(((eigenvalues**2).sum() - 16) / (16 * 15))
    assert intercorrelation(np.cov(sample.T)) == pytest.approx(expected)
    assert intercorrelation(np.ones((16, 16))) == pytest.approx(1)
