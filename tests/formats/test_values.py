import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from snellen.formats.values import as_array, as_bool, as_finite, as_float, as_floats, as_id, as_int
from tests.mutations import json_values


@pytest.mark.parametrize(
    "value", [12, 12.0, "12", "12.0", " 12.00 ", np.int32(12), np.float32(12), np.array([12])]
)
def test_every_spelling_of_twelve_is_one_value(value):
    assert (as_id(value), as_int(value), as_float(value)) == ("12", 12, 12.0)


def test_ids_keep_their_leading_zeros_and_other_text():
    assert [as_id(one) for one in ("007", "1.5", "1e3", b"cat")] == ["007", "1.5", "1e3", "cat"]


@pytest.mark.parametrize(
    "value", [None, True, np.True_, "", " ", 1.5, math.nan, [12], 2**128, 1e17]
)
def test_what_is_neither_an_id_nor_an_integer(value):
    assert (as_id(value), as_int(value)) == (None, None)


@pytest.mark.parametrize("value", [2**63, np.uint64(2**64 - 1), 2**128 - 1])
def test_a_hash_is_an_id_but_too_wide_for_an_integer(value):
    assert (as_id(value), as_int(value)) == (str(value), None)


def test_large_integers_are_exact_or_refused():
    assert as_int("9007199254740993.0") == as_int(2**53 + 1) == 9007199254740993
    assert as_int(float(2**53 + 1)) is None


@pytest.mark.parametrize(
    "value", ["1_000", "1,5", "٣", "0x1", "1 2", True, 10**400, "1" * 10**5 + "x"], ids=range(8)
)
def test_what_is_not_a_number(value):
    assert as_float(value) is None


def test_a_true_minus_sign_is_a_minus():
    assert (as_float("−1.5e−1"), as_int("−2")) == (-0.15, -2)


def test_only_as_float_takes_nan_and_infinity():
    assert (as_float("-Infinity"), as_finite("inf"), as_finite(math.nan)) == (-math.inf, None, None)


def test_booleans_as_people_write_them():
    assert [as_bool(one) for one in (True, "TRUE", 1, "1.0", np.True_)] == [True] * 5
    assert [as_bool(one) for one in ("false", 0.0, 2, "yes")] == [False, False, None, None]


def test_nested_numbers_become_a_new_array():
    given = np.ones(2)
    assert not np.shares_memory(as_floats(given), given)
    assert as_floats([[1, "2.5"], [0.1, " 4 "]]).tolist() == [[1, 2.5], [0.1, 4]]
    assert [as_floats(bad) for bad in ([1, None], [[1], [2, 3]], ["a"], [True], {})] == [None] * 5


def test_a_tensor_is_detached_moved_and_widened():
    class Tensor:
        dtype = "torch.bfloat16"

        def __init__(self, steps=()):
            self.steps = steps

        def __getattr__(self, step):
            return lambda: list(self.steps) if step == "numpy" else Tensor((*self.steps, step))

    assert as_array(Tensor()).tolist() == ["detach", "cpu", "float"]


@given(st.floats(allow_nan=False))
def test_a_float_as_text_is_the_same_float(number):
    assert as_float(repr(number)) == number


@given(json_values)
def test_any_value_converts_or_gives_none(value):
    kinds = {as_id: str, as_int: int, as_float: float, as_bool: bool, as_floats: np.ndarray}
    assert all(isinstance(convert(value), kind | None) for convert, kind in kinds.items())
