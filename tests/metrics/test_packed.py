import pickle

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from snellen.metrics.packed import PackedStrings

LISTS = st.lists(st.lists(st.text("0a\\", max_size=4), max_size=4), min_size=1, max_size=3)


@given(LISTS, st.data())
def test_packed_strings_act_as_the_array_of_them(lists, data):
    packed = PackedStrings.join([PackedStrings.of(strings) for strings in lists])
    plain = np.array([one for strings in lists for one in strings], object)
    rows = np.array(data.draw(st.lists(st.integers(0, 11))), int)
    rows = rows[rows < len(plain)]
    assert packed[rows].tolist() == [packed[row] for row in rows] == plain[rows].tolist()
    picked = pickle.loads(pickle.dumps(packed.take(rows)))
    assert picked.characters().tobytes().decode() == "".join(f"{one}0" for one in plain[rows])


def test_picked_rows_pickle_without_the_other_texts():
    packed = PackedStrings.join([PackedStrings.of(["a" * 10_000]), PackedStrings.of(["b"])])
    assert len(pickle.dumps(packed.take(slice(1, 2)))) < 1000
