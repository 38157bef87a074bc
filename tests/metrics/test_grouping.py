import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from snellen.metrics.grouping import (
    falling_rank,
    order_by_falling,
    pairs_with_equal_keys,
    place_in_run,
    spans,
    stable_order,
)

KEYS = st.lists(st.integers(0, 4), max_size=12).map(lambda keys: np.array(keys, int))


def test_equal_scores_share_a_rank():
    assert falling_rank(np.array([0.2, 0.9, 0.2, -0.0, 0.0])).tolist() == [1, 0, 1, 2, 2]


def test_places_and_spans():
    assert place_in_run(np.array([4, 4, 7, 7, 7])).tolist() == [0, 1, 0, 1, 2]
    assert spans(np.array([5, 9, 0]), np.array([2, 0, 3])).tolist() == [5, 6, 0, 1, 2]


@given(st.lists(st.tuples(*[st.sampled_from([0, 1, 2**31, 2**62])] * 3)))
def test_stable_order_is_a_stable_sort_however_wide_the_keys(rows):
    keys = np.array(rows, np.int64).reshape(-1, 3).T
    assert stable_order(*keys).tolist() == sorted(range(len(rows)), key=rows.__getitem__)


SCORES = st.floats(allow_nan=False) | st.integers(0, 5).map(lambda steps: 0.5 + steps * 2.0**-52)


@given(st.lists(st.tuples(st.sampled_from([0, 1, 2**30]) | st.just(2**50), SCORES)), st.booleans())
def test_ordering_by_score_is_exact_to_the_last_bit(rows, narrow):
    rows = [(group % 3 if narrow else group, score) for group, score in rows]
    groups, scores = np.array([row[0] for row in rows], int), np.array([row[1] for row in rows])
    expected = sorted(range(len(rows)), key=lambda row: (rows[row][0], -rows[row][1]))
    assert order_by_falling(groups, scores).tolist() == expected


@given(KEYS, KEYS, st.integers(1, 9))
def test_batches_hold_every_pair_once_and_never_split_a_left_row(left, right, batch):
    right.sort()
    batches = list(pairs_with_equal_keys(left, right, batch=batch))
    pairs = [pair for rows in batches for pair in zip(*rows, strict=True)]
    assert pairs == [(a, b) for a, b in np.ndindex(len(left), len(right)) if left[a] == right[b]]
    assert sum(len(set(rows)) for rows, _ in batches) == len({a for a, _ in pairs})
