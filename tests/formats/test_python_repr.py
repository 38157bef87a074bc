"""Printed Python is read as data, and never run."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from snellen import InputError
from snellen.formats.python_repr import parse_repr
from tests.mutations import damaged_bytes

values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63)
    | st.floats(allow_nan=False)
    | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=10,
)
NUMPY = (
    "{'a': [np.float32(1.5), np.int64(-3)], 'b': array([1., 2.5e+03], dtype=float32), 'c': (1,)}"
)


@given(values)
def test_what_python_prints_is_read_back(value):
    assert parse_repr("file", repr(value)) == value


def test_numpy_wrappers_are_dropped():
    assert parse_repr("file", NUMPY) == {"a": [1.5, -3], "b": [1, 2500], "c": [1]}
    assert parse_repr("file", repr([np.str_("x"), np.eye(2)])) == ["x", [[1, 0], [0, 1]]]
    assert math.isnan(parse_repr("file", "np.float32(nan)"))


def test_text_that_looks_like_code_stays_text():
    names = ["np.float32(1.) nan.jpg", "it's (None)}", 'a "b" \\ é']
    assert parse_repr("file", repr(names)) == names


def test_a_file_of_many_stretches_is_joined():
    records = [{"n": n} for n in range(12_000)]
    assert parse_repr("file", repr({"preds": records})) == {"preds": records}


@pytest.mark.parametrize(
    "text", ["__import__('os').getcwd()", "{'a': 1 + 1}", "{'a': 'b", "", "[\0]"]
)
def test_anything_else_is_refused(text):
    with pytest.raises(InputError, match="nothing was run"):
        parse_repr("file", text)


@given(damaged_bytes(NUMPY.encode()))
def test_damaged_text_ends_in_a_value_or_an_input_error(data):
    try:
        parse_repr("file", data.decode("latin1"))
    except InputError as error:
        assert error.code == "bad_repr"
