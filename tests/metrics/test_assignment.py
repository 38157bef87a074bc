from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from snellen.metrics.assignment import assigned_similarities


def test_the_best_sum_beats_the_best_single_pair():
    assert assigned_similarities(np.array([[0.9, 0.8], [0.7, 0.0]])).tolist() == [0.8, 0.7]


def test_pairs_without_similarity_are_no_pairs():
    assert assigned_similarities(np.array([[0.9, 0.0], [0.0, 0.0]])).tolist() == [0.9]
    assert assigned_similarities(np.zeros((1, 1))).size == 0
    assert assigned_similarities(np.zeros((0, 3))).size == 0


@given(st.integers(1, 4), st.integers(0, 999), st.sampled_from([0.0, 1.0]))
def test_the_sum_is_the_greatest_of_all_pairings(rows, seed, offset):
    similarity = np.random.RandomState(seed).uniform(-0.5, 1, (rows, 4)).clip(0)
    best = max(similarity[range(rows), order].sum() for order in permutations(range(4), rows))
    assert assigned_similarities(similarity, offset=offset).sum() == pytest.approx(best)
