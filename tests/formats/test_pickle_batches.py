import copy
import pickle

import pytest

from snellen import InputError
from snellen.core.source import Source
from snellen.formats import pickle_batches
from snellen.formats.pickle import read_pickle


@pytest.fixture(autouse=True)
def every_file_is_large(monkeypatch):
    monkeypatch.setattr(pickle_batches, "_LARGE", 0)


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


@pytest.mark.parametrize("protocol", [2, 4])
def test_a_key_that_each_record_spells_out_becomes_one_string(protocol):
    records = [{f"{verb}_agent": n for verb in ("ride", "hold")} for n in range(3000)]
    copies = []
    read(records, lambda batch: copies.extend(map(dict, batch)), protocol)
    assert copies == records
    assert len({id(key) for record in copies[1000:] for key in record}) == 2


def test_a_pickle_of_something_else_is_read_as_usual():
    assert read({"a": [1]}, pytest.fail) == {"a": [1]}


def test_names_are_still_refused():
    with pytest.raises(InputError, match="not data"):
        read([print], lambda batch: None)
