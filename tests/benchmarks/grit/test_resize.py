import numpy as np

from snellen.benchmarks.grit.resize import resize_mask


def test_the_same_size_changes_nothing():
    mask = np.random.RandomState(0).rand(7, 9) < 0.5
    assert np.array_equal(resize_mask(mask, 7, 9), mask)


def test_halving_keeps_a_pixel_where_two_of_four_are_set():
    mask = np.array([[1, 0, 1, 1, 1, 0], [0, 0, 0, 0, 1, 0]], bool)
    assert resize_mask(mask, 1, 3).tolist() == [[False, True, True]]


def test_each_row_is_truncated_before_the_two_are_added():
    # A share of exactly a half, made of 3/8 and 1/8, is 1 + 0 quarters: a float resize keeps it.
    assert not resize_mask(np.eye(2, dtype=bool), 4, 1)[1, 0]
