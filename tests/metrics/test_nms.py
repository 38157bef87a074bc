import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from snellen.metrics.nms import suppress
from snellen.metrics.overlap import iou


def kept(spans, scores, classes=None, threshold=0.3, limit=100):
    """Boxes of height 1, given by where they start and end."""
    corners = np.array([[start, 0, end, 1] for start, end in spans], np.float32).reshape(-1, 4)
    classes = np.array(classes or [0] * len(spans))
    return suppress(corners, np.float32(scores), classes, iou=threshold, limit=limit).tolist()


def test_a_suppressed_box_suppresses_no_other():
    assert kept([(0, 2), (1, 3), (2, 4)], [0.7, 0.8, 0.9]) == [2, 0]  # neighbours overlap by 1/3


def test_classes_do_not_meet():
    assert kept([(0, 2), (0, 2)], [0.9, 0.8], classes=[0, 1]) == [0, 1]


def test_an_overlap_at_the_threshold_stays():
    assert kept([(0, 2), (0, 1)], [0.9, 0.8], threshold=0.5) == [0, 1]


def test_the_earlier_row_wins_a_tie():
    assert kept([(0, 2), (0, 2)], [0.5, 0.5]) == [0]


def test_nothing_gives_nothing():
    assert kept([], []) == []


@given(st.integers(0, 2**32), st.integers(1, 700), st.integers(1, 400))
def test_blocks_equal_one_box_at_a_time(seed, count, limit):
    random = np.random.default_rng(seed)
    starts = random.uniform(0, 30, (count, 2))
    corners = np.float32(np.hstack([starts, starts + random.uniform(0, 12, (count, 2))]))
    scores, classes = np.float32(random.integers(20, size=count)), random.integers(2, size=count)
    clash = (iou(corners[:, None], corners) > 0.4) & (classes[:, None] == classes)
    expected = []
    for row in np.argsort(-scores, kind="stable").tolist():
        if not clash[row, expected].any():
            expected.append(row)
    assert suppress(corners, scores, classes, iou=0.4, limit=limit).tolist() == expected[:limit]
