import warnings

import scipy.linalg  # noqa: F401
from threadpoolctl import threadpool_info, threadpool_limits

from napari_holotomo.core.threads import one_blas_thread
from napari_holotomo.io.rtdc.reader import dclab_reading


def limits():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def test_the_limit_holds_until_the_last_of_two_overlapping_jobs_ends():
    with threadpool_limits(2, "blas"):
        before, first, second = limits(), one_blas_thread(), one_blas_thread()
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert 1 in limits()
        assert limits() == before


def test_dclab_stays_quiet_until_the_last_of_two_overlapping_reads_ends(tmp_path):
    before, first, second = list(warnings.filters), dclab_reading(tmp_path), dclab_reading(tmp_path)
    first.__enter__()
    with second:
        first.__exit__(None, None, None)
        warnings.warn("an error in tests, unless it is ignored", stacklevel=1)
    assert warnings.filters == before
