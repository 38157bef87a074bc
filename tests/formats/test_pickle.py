"""The pickle reader gives plain data, runs nothing, and survives hostile files."""

import collections
import gzip
import pickle
import struct
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from snellen import InputError
from snellen.core.source import Source
from snellen.formats import pickle_scan
from snellen.formats.pickle import is_pickle, read_pickle
from tests.forms import source
from tests.paths import CASES, ROOT

PROTOCOLS = range(pickle.HIGHEST_PROTOCOL + 1)
NUMERIC = st.sampled_from(["?", "i1", "<i2", ">i4", "i8", "u1", "u8", "f2", "<f4", ">f4", "f8"])
plain_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False)
    | st.text()
    | st.binary(),
    lambda inner: (
        st.lists(inner)
        | st.lists(inner).map(tuple)
        | st.dictionaries(st.text() | st.tuples(st.integers(), st.text()), inner)
    ),
    max_leaves=12,
)


def refusal(data):
    with pytest.raises(InputError) as caught:
        read_pickle(source(data))
    return caught.value


@given(plain_values, st.sampled_from(PROTOCOLS))
def test_plain_data_comes_back_equal(value, protocol):
    data = pickle.dumps([value], protocol)
    assert is_pickle(data)
    assert read_pickle(source(data)) == [value]


@given(
    arrays.arrays(NUMERIC, arrays.array_shapes(min_side=0, max_side=3), elements=st.integers(0, 1)),
    st.sampled_from(PROTOCOLS),
    st.sampled_from([np.asarray, np.asfortranarray, lambda array: np.moveaxis(array, 0, -1)]),
)
def test_arrays_become_nested_lists(array, protocol, layout):
    assert read_pickle(source(pickle.dumps(layout(array), protocol))) == layout(array).tolist()


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_numpy_scalars_and_collections_become_plain(protocol):
    counts = collections.defaultdict(int, {(np.int64(0), np.int64(4)): np.float32(1.5)})
    value = [counts, np.str_("é.jpg"), collections.OrderedDict(a=1), collections.Counter("aa"), {3}]
    *read, members = read_pickle(source(pickle.dumps(value, protocol)))
    assert read == [{(0, 4): 1.5}, "é.jpg", {"a": 1}, {"a": 2}]
    assert list(members) == [3]


@pytest.mark.parametrize("protocol", [2, 4])
def test_tensors_are_read_without_torch(protocol):
    # Written by torch 2 from m = arange(12.).reshape(3, 4): views share m's storage.
    path = CASES / "pickles" / f"torch-protocol-{protocol}.pkl"
    assert read_pickle(Source.of(path, "pickle")) == {
        "row": [[4, 5, 6, 7]],
        "column": [1, 5, 9],
        "transposed": [[0, 4, 8], [1, 5, 9]],
        "scalar": 7,
        "half": [0, 1, 2, 3],
        "bfloat16": [8, 9, 10, 11],
        "bool": [False, False, True, True],
        "empty": [],
        "double": [0, 1, 2, 3],
    }


def test_python_2_strings_are_latin_1():
    scalar = (
        b"cnumpy.core.multiarray\nscalar\ncnumpy\ndtype\nU\x02f4K\x00K\x01\x87RU\x04\0\0\xc0?\x86R"
    )
    assert read_pickle(source(b"\x80\x02}U\x01\xe9" + scalar + b"s.")) == {"é": 1.5}
    assert read_pickle(source(b"(lp0\nS'\\xe9'\np1\na.")) == ["é"]


def test_an_opcode_across_a_frames_end_is_read_as_it_was_checked():
    frame = b"B" + struct.pack("<I", 200_000) + bytes(200_000) + b"]J\x01\0"
    data = b"\x80\x04\x95" + struct.pack("<Q", len(frame)) + frame + b"\0\0a."
    assert read_pickle(source(data)) == [1]


def test_gzip_is_read():
    assert read_pickle(source(gzip.compress(pickle.dumps([1])))) == [1]


@pytest.mark.parametrize(
    "template",
    [
        b"cpathlib\nPath\n(V%b\ntR.",
        b"\x80\x04\x8c\x02os\x8c\x05mkdir\x93V%b\n\x85R.",
        b"(V%b\nios\nmkdir\n.",
    ],
)
def test_a_name_off_the_list_is_refused_and_nothing_runs(template, tmp_path):
    error = refusal(template % bytes(tmp_path / "made"))
    assert error.code == "unsafe_pickle"
    assert not (tmp_path / "made").exists()


def test_a_named_module_is_not_imported():
    assert "'this.s'" in str(refusal(b"cthis\ns\n."))
    assert "this" not in sys.modules


def test_an_upload_is_never_unpickled():
    with pytest.raises(InputError, match="snellen submit"):
        read_pickle(Source("upload", data=pickle.dumps([]), upload=True))


def array_state(shape, data):
    class Forged:
        def __reduce__(self):
            build, arguments, _ = np.zeros(1).__reduce__()
            return build, arguments, (1, shape, np.dtype("f8"), False, data)

    return Forged()


SHARED = bytes(8000)
HOSTILE = {
    "a vast memo index": (b"\x80\x02]r" + struct.pack("<I", 2**31) + b".", "memo index"),
    "a vast memo index as text": (b"(lp4000000000\n.", "memo index"),
    "a vast length": (b"\x80\x04\x8e" + struct.pack("<Q", 2**60) + b".", "bytes"),
    "a key nested a great way": (b"\x80\x02})" + b"\x85" * 20_000 + b"Ns.", "a key is a tuple"),
    "a key that doubles": (b"\x80\x02})" + b"2\x86" * 80 + b"Ns.", "a key is a tuple"),
    "a key kept by a BUILD": (b"\x80\x02})" + b"2\x86Nb" * 80 + b"Ns.", "a key is a tuple"),
    "a tuple grown through calls": (
        b"\x80\x02cnumpy\ndtype\nq\x00)q\x01"
        + b"h\x00X\x02\0\0\0f4h\x01h\x01\x87q\x01R" * 80
        + b".",
        "nested tuples",
    ),
    "a changed function": (b"\x80\x02cnumpy\ndtype\n}b.", "change a function"),
    "a called type": (b"\x80\x02cnumpy\nndarray\nJ\xff\xff\xff\x7f\x85R.", "only be named"),
    "an extension code": (b"\x80\x02\x82\x01.", "outside the file"),
    "objects in an array": (pickle.dumps(np.array([None])), "other than numbers"),
    "fields in an array": (pickle.dumps(np.zeros(1, "f4,f4")), "other than numbers"),
    "a shape beyond its data": (pickle.dumps(array_state((9,), bytes(8))), "does not fit"),
    "a billion empty rows": (pickle.dumps(array_state((10**9, 0), b"")), "far larger"),
    "one buffer many times": (
        pickle.dumps([array_state((1000,), SHARED) for _ in range(2000)]),
        "far larger",
    ),
    "a file cut short": (pickle.dumps(list(range(9)))[:-1], "cut short"),
    "two pickles in a file": (pickle.dumps([1]) * 2, "after its first pickle"),
}


@pytest.mark.parametrize("name", HOSTILE)
def test_hostile_files_are_refused_with_the_cause(name):
    data, cause = HOSTILE[name]
    assert cause in str(refusal(data))


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_a_detectors_file_is_checked_without_following_the_stack(protocol, monkeypatch):
    monkeypatch.delattr(pickle_scan, "_follow_stack")
    monkeypatch.setattr(pickle_scan, "_WORTH_SAMPLING", 0)
    records = [{"id": n % 200, "score": n / 7} for n in range(300)]
    records += [{"bbox": np.ones(4, "f4"), "id": np.int64(1), "box": (1.0, 2.0, 3.0, 4.0)}] * 2
    data = pickle.dumps(records, protocol)
    assert pickle_scan.check_opcodes(data) == len(data)
    with pytest.raises(pickle.UnpicklingError, match="memo index"):
        pickle_scan.check_opcodes(data[:-1] + b"}(h\x01r\xff\xff\xff\x7fu.")


def test_fuzzed_files_end_in_a_result_or_an_input_error():
    command = [sys.executable, "-m", "tests.formats.pickle_fuzz", "0", "3000"]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600)
    assert run.returncode == 0, run.stdout + run.stderr
    read, refused = map(int, run.stdout.split())
    assert min(read, refused) > 100
