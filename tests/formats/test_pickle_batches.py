import copy
import pickle

import pytest

from snellen import InputError
from snellen.core.source import Source
from snellen.formats.pickle import read_pickle


def read(value, take, protocol=4):
    return read_pickle(Source("file", data=pickle.dumps(value, protocol)), take=take)


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_batches_hold_every_record_and_are_emptied_afterwards(protocol):
    shared = [0.5]
    records = [{"id": n, "own": [n, n], "shared": shared} for n in range(4001)]
    copies, kept = [], []

    def take(batch):
        copies.extend(copy.deepcopy(batch))
        kept.append((batch[0], batch[0]["own"], batch[0]["shared"]))

    read(records, take, protocol)
    assert copies == records
    assert len(kept) == 5
    assert kept[0] == ({}, [], [0.5])


def test_a_pickle_of_something_else_is_read_as_usual():
    assert read({"a": [1]}, pytest.fail) == {"a": [1]}


def test_names_are_still_refused():
    with pytest.raises(InputError, match="not data"):
        read([print], lambda batch: None)
