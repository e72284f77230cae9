import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from napari_holotomo.learning.detector.instances import (
    Instance,
    agreement,
    instances_of,
    iou,
    labels_of,
    without_duplicates,
)


def square(left, score=1.0, top=10, side=10):
    return Instance.within(np.ones((side, side), bool), (top, left), (100, 1000), score)


def test_iou_of_boxes_and_of_masks():
    assert iou(square(10), square(15), "boxes") == iou(square(10), square(15)) == 50 / 150
    lower = Instance(10, 10, np.tril(np.ones((10, 10), bool)))
    upper = Instance(10, 10, lower.mask.T)
    assert iou(lower, upper, "boxes") == 1
    assert iou(lower, upper) == 10 / 100
    assert iou(square(10), square(20)) == 0


def test_a_repeated_mask_is_dropped_but_not_an_overlapping_cell():
    cell, again, neighbour = square(10), square(11, 0.95), square(14, 0.9)
    assert without_duplicates([cell, again, neighbour]) == [cell, neighbour]


def test_ap_of_a_case_worked_by_hand():
    truth = [[square(10), square(30), square(50)], [square(10)]]
    found = [
        # Right; the same cell again; right (IoU 7/13); too far off (IoU 6/14).
        [square(10, 0.9), square(11, 0.8), square(33, 0.6), square(54, 0.3)],
        [square(80, 0.7), square(10, 0.4)],  # nothing there; right
    ]
    # In order: yes no no yes yes no. Precision at the hits is 1, 2/4 and 3/5, whose envelope is
    # 1, 3/5 and 3/5, and each hit is a quarter of the recall.
    result = agreement(found, truth)
    assert result.ap == pytest.approx((1 + 0.6 + 0.6) / 4)
    assert (result.precision, result.recall, result.cells) == (0.5, 0.5, 4)


def test_ap_is_scikit_learns_where_precision_only_falls():
    right = [1, 1, 1, 1, 0, 1, 0, 1, 0, 0]
    scores = [0.9, 0.9, 0.8, 0.7, 0.7, 0.5, 0.5, 0.2, 0.2, 0.2]
    found = [square(20 * n + 5, score) for n, score in enumerate(scores)]
    truth = [cell for cell, is_right in zip(found, right, strict=True) if is_right]
    for order in (found, found[::-1]):
        assert agreement([order], [truth]).ap == pytest.approx(
            average_precision_score(right, scores)
        )


def test_cells_at_the_edge_count_neither_way():
    truth = [square(-3), square(30), square(60, top=-5)]
    found = [square(-2, 0.9), square(90, 0.8, top=95), square(30, 0.7)]
    result = agreement([found], [truth])
    assert (result.ap, result.precision, result.cells) == (1, 1, 1)
    assert agreement([[]], [truth]).ap == 0
    assert np.isnan(agreement([found], [[]]).ap)


def test_one_colour_may_be_used_for_several_cells():
    labels = labels_of([square(10), square(18), square(50)], (100, 1000))
    labels[labels == 3], labels[90, 90] = 1, 2
    boxes = [cell.box for cell in instances_of(labels, least_area=2)]
    assert boxes == [(10, 10, 20, 20), (10, 50, 20, 60), (10, 20, 20, 28)]


def test_resampling_keeps_a_mask_in_place():
    large = square(20).resampled((100, 1000), (300, 3000))
    assert large.box == (30, 60, 60, 90)
    assert large.resampled((300, 3000), (100, 1000)).box == square(20).box
    assert square(0).resampled((100, 1000), (350, 3500)).at_edge
