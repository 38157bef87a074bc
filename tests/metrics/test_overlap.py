import numpy as np
import pytest

from snellen.engines.detection.matching import GreedyMatcher
from snellen.engines.detection.similarity import Overlaps
from snellen.metrics.keypoints import oks
from snellen.metrics.overlap import iou


def test_iou_with_and_without_inclusive_pixels():
    a, b = np.array([0.0, 0, 4, 4]), np.array([[2.0, 0, 6, 4]])
    assert iou(a, b) == pytest.approx(8 / 24)
    assert iou(a, b, pad=1) == pytest.approx(15 / 35)


@pytest.mark.parametrize("box", [[4, 4, 0, 0], [1, 1, 1, 1], [np.nan] * 4])
def test_a_degenerate_box_overlaps_nothing_not_even_itself(box):
    boxes = np.array([box], float)
    assert iou(boxes, boxes) == 0


def test_oks_averages_over_labelled_points_only():
    true = np.array([[0.0, 0, 2], [0, 0, 1], [0, 0, 0]])
    predicted = np.array([[0.0, 0, 0], [2, 0, 0], [99, 99, 0]])
    # The second point: exp(-2² / (8 * 0.5² * 2)) = 1 / e.
    assert oks(predicted, true, np.array(2.0), np.full(3, 0.5)) == pytest.approx((1 + 1 / np.e) / 2)


def test_each_setting_takes_its_own_best_free_object():
    # Bit 0 needs overlap 0.5 and bit 1 needs 0.8. Detection 0 reaches object 0 only under bit 0,
    # so detection 1 must settle for object 1 there, and gets its favourite under bit 1.
    matcher = GreedyMatcher(np.zeros(2, int), np.array([3, 3], np.uint64), np.zeros(2, bool))
    pairs = Overlaps(
        np.array([0, 1, 1]), np.array([0, 0, 1]), np.array([0.6, 0.9, 0.7])
    ).by_preference()
    matcher.offer(pairs, np.where(pairs.overlap >= 0.8, 3, 1).astype(np.uint64))
    assert (matcher.hit.tolist(), matcher.partner.tolist()) == ([1, 3], [0, 1])
