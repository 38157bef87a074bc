import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from snellen.engines.retrieval.cosine import CosineRanker, unit_rows
from snellen.engines.retrieval.scores import average_precision_at, credit_at, first_rank, gains_of


def images(*rows):
    return np.array(rows, np.int32)


def test_a_rank_counts_from_one_and_is_zero_for_an_unlisted_target():
    ranked = images([7, 3, 5], [2, 4, 5], [1, 2, 3])
    assert first_rank(ranked == images([7], [5], [9])).tolist() == [1, 3, 0]


def test_gains_are_looked_up_within_each_row():
    gains = gains_of(
        images([7, 3], [3, 7]), images(0, 1, 1), images(3, 7, 9), np.array([0.5, 0.2, 1.0])
    )
    assert gains.tolist() == [[0, 0.5], [0, 0.2]]


def test_credit_is_the_best_gain_so_far_and_never_negative():
    gains = np.array([[-1, 0.5, 0.2, 1.0]])
    assert credit_at(gains, [1, 2, 3, 4, 50]).tolist() == [[0, 0.5, 0.5, 1, 1]]


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_rows_of_any_magnitude_get_length_one(scale):
    assert unit_rows(np.array([[3.0, -4.0]]) * scale)[0] == pytest.approx([0.6, -0.8], abs=1e-8)


def test_dot_products_of_unit_rows_do_not_depend_on_the_order_of_adding():
    a, b = unit_rows(np.random.default_rng(0).normal(size=(2, 1000)))
    assert a @ b == a[::-1].copy() @ b[::-1].copy() == sum((a * b).tolist())


def test_the_angle_decides_and_the_banned_image_takes_no_place():
    # By angle from the query: 2 (banned), 3, 0, 1. By dot product, the long image 1 would win.
    gallery = np.array([[1.0, 1.0], [100.0, 900.0], [2.0, 0.0], [5.0, 1.0]])
    ranker = CosineRanker(np.array([[1.0, 0.0]]), 2, images(2), images([1, 0]))
    ranker.add(images(0, 1, 2, 3), gallery)
    assert ranker.nearest().images.tolist() == [[3, 0]]
    assert ranker.sorted_subsets(2).images.tolist() == [
        [0, 1]
    ]  # 1 is sorted, though it is not in the top


@given(
    seed=st.integers(0, 2**32 - 1),
    size=st.integers(6, 300),
    distinct=st.sampled_from([1, 4, 300]),
    block=st.sampled_from([1, 7, 100, 300]),
    depth=st.integers(1, 5),
)
def test_blocks_in_any_order_give_the_stable_sort_of_all_cosines(
    seed, size, distinct, block, depth
):
    rng = np.random.default_rng(seed)
    pool, choice = rng.normal(size=(distinct, 33)), rng.integers(distinct, size=size)
    queries, banned = rng.normal(size=(5, 33)), rng.integers(size, size=5, dtype=np.int32)
    subsets = np.array([rng.choice(size, 4, replace=False) for _ in queries], np.int32)
    ranker = CosineRanker(queries, depth, banned, subsets)
    for part in np.split(rng.permutation(size).astype(np.int32), range(block, size, block)):
        ranker.add(part, pool[choice[part]])
    cosines = (queries @ pool.T / np.linalg.norm(pool, axis=1))[:, choice]
    for row, order in enumerate(np.argsort(-cosines, kind="stable")):
        assert ranker.nearest().images[row].tolist() == order[order != banned[row]][:depth].tolist()
        assert ranker.sorted_subsets(4).images[row].tolist() == [
            i for i in order if i in subsets[row]
        ]


def test_average_precision_divides_by_the_most_hits_that_k_allows():
    right = np.array([[True, False, False, True, False]])
    assert average_precision_at(right, np.array([3]), 5) == pytest.approx((1 / 1 + 2 / 4) / 3)
    assert average_precision_at(right, np.array([3]), 2) == pytest.approx((1 / 1) / 2)


def test_a_tie_across_the_cut_is_seen():
    gallery = np.array([[1.0, 0.0], [1.0, 1.0], [2.0, 2.0], [0.0, 1.0]])
    ranker = CosineRanker(np.array([[1.0, 0.0]]), 2, None, None)
    ranker.add(images(0, 1, 2, 3), gallery)
    lists = ranker.nearest()
    assert (lists.images.tolist(), lists.tied.tolist()) == ([[0, 1]], [[False, True]])
    assert not lists.rest_on_order(np.array([[1, 0]]))  # the target is first by itself
    assert lists.rest_on_order(np.array([[0, 1]]))
    assert lists.rest_on_order(np.array([[0, 0]]))  # the target may be image 2
