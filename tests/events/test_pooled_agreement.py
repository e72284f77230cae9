import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

import napari_holotomo as ht
from napari_holotomo.events.agreement import shared_opinion_rows
from tests.events.files import write_rtdc


def test_samples_share_a_second_opinion_and_are_pooled_by_class_name(tmp_path):
    paths = [write_rtdc(tmp_path / f"{seed}.rtdc", seed=seed) for seed in (0, 1)]
    with ht.open_events(paths[0]) as one, ht.open_events(paths[1]) as other:
        one.labels("type", classes=["a", "b", "c"]).set(range(6), np.array([0, 0, 1, 1, 2, 2]))
        other.labels("type", classes=["c", "b", "a"]).set(range(3), np.array([0, 1, 2]))
        for count, sizes in ((6, [4, 2]), (100, [6, 3]), (None, [6, 3])):
            assert list(map(len, shared_opinion_rows([one, other], "type", "B", count))) == sizes

        one.labels("type", by="B").set(range(4), np.array([0, 0, 1, 1]))
        other.labels("type", by="B").set(range(3), np.array([0, 2, 2]))
        result = ht.agreement([one, other], "type")
        assert result.kappa == pytest.approx(cohen_kappa_score(list("aabbcba"), list("aabbcaa")))
        assert result.count == 7 and result.disputed.tolist() == [len(one) + 1]
