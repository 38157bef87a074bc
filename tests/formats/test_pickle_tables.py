"""A pickle read with tables holds the same values as one read without."""

import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from snellen import InputError
from snellen.core.source import Source
from snellen.formats.pickle import read_pickle
from snellen.formats.pickle_tables import PickledRows
from tests.mutations import damaged_bytes


def read(data, tables=True):
    return read_pickle(Source("file.pkl", data=data), tables=tables)


def expanded(records):
    return [
        {key: one.dicts() if isinstance(one, PickledRows) else one for key, one in record.items()}
        for record in records
    ]


def images(count, length=3):
    return [
        {"boxes": [{"box": [i / 2, j / 4, 9.0, 9.5], "id": j} for j in range(length)], "n": str(i)}
        for i in range(count)
    ]


@pytest.mark.parametrize("protocol", [4, 5])
def test_lists_become_tables_across_frames_and_later_references_still_hold(protocol):
    late = ["shared"]
    records = [*images(3000), {"a": late}, {"b": late}]
    found = read(pickle.dumps(records, protocol))
    assert sum(isinstance(record.get("boxes"), PickledRows) for record in found) > 2900
    assert expanded(found) == records


numbers = st.integers(0, 3) | st.integers() | st.floats(allow_nan=False)


@given(st.lists(st.lists(st.fixed_dictionaries({"a": numbers, "b": st.floats(0, 1)}))))
def test_tables_hold_what_was_pickled(lists):
    records = [{"rows": rows} for rows in lists]
    assert expanded(read(pickle.dumps(records, 4))) == records


def test_a_list_that_is_pickled_in_batches_is_whole():
    records = images(1) + images(2, length=1001) + images(2, length=2500)
    assert expanded(read(pickle.dumps(records, 4))) == records


@pytest.mark.parametrize("part", [lambda row: row, lambda row: row["box"]])
def test_a_dict_or_box_that_is_used_again_is_not_lost(part):
    records = images(4)
    records.append({"again": part(records[2]["boxes"][1])})
    assert read(pickle.dumps(records, 4)) == records


def test_bytes_that_look_like_a_table_stay_bytes():
    records = [*images(4), {"inner": pickle.dumps(images(4), 4) + bytes(300)}]
    assert read(pickle.dumps(records, 4)) == records


def test_a_file_cannot_name_what_only_the_lifted_pickle_may():
    data = pickle.dumps(images(4), 4)[:-1] + b"csnellen\ngap\na."
    with pytest.raises(InputError, match=r"snellen\.gap"):
        read(data)


@given(damaged_bytes(pickle.dumps(images(4), 4)))
def test_a_damaged_file_is_refused_with_tables_or_without(data):
    def refused(tables):
        try:
            read(data, tables)
        except InputError:
            return True
        return False

    assert refused(True) <= refused(False)
