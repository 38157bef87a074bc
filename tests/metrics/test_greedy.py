"""Greedy choices, against values worked by hand and a plain loop."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from snellen.metrics.greedy import assign_in_turn, best_partner, first_to_choose, suppress_in_turn


def test_the_first_to_choose_wins_and_no_choice_never_does():
    assert first_to_choose(np.array([-1, 4, 2, 4, -1])).tolist() == [
        False,
        True,
        True,
        False,
        False,
    ]


def test_the_best_partner_is_the_first_on_a_tie():
    left, right = np.array([0, 0, 0, 3]), np.array([5, 6, 7, 5])
    chosen = best_partner(left, right, np.array([0.5, 0.9, 0.9, 0.1]))
    assert [rows.tolist() for rows in chosen] == [[0, 3], [6, 5]]


@given(st.sets(st.tuples(st.integers(0, 4), st.integers(0, 5))))
def test_claims_equal_a_loop(links):
    expected = []
    for claimant in range(5):
        free = {wish for who, wish in links if who == claimant} - set(expected)
        expected.append(min(free, default=-1))
    claimants, wishes = np.array(list(links), np.intp).reshape(-1, 2).T
    assert assign_in_turn(claimants, wishes, np.arange(5)).tolist() == expected


def test_a_suppressed_row_suppresses_nothing():
    # 0 covers 1, and 1 covers 2.
    kept = suppress_in_turn(np.array([1, 0]), np.array([2, 1]), np.arange(3))
    assert kept.tolist() == [True, False, True]
