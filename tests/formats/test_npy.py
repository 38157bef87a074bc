import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from snellen.core.source import Source
from snellen.formats.npy import open_npz, read_npy
from tests.formats.refusals import refused
from tests.forms import source, zipped, zipped_by_macos

dtypes = st.sampled_from(["?", "u1", "<i4", ">i8", "<f2", ">f4", "<f8", "S3", "<U2", ">U2"])


def npy(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


def with_header(text):
    return b"\x93NUMPY\x01\0" + len(text).to_bytes(2, "little") + text.encode()


@given(
    dtypes.flatmap(lambda dtype: hnp.arrays(dtype, hnp.array_shapes(min_dims=0, min_side=0))),
    st.sampled_from("CF"),
    st.sampled_from([(1, 0), (2, 0), (3, 0)]),
)
def test_what_numpy_writes_reads_back_whole_and_in_blocks(array, order, version):
    data = npy(np.array(array, order=order), version)
    read = read_npy(source(data))
    assert (read.dtype, read.shape, read.tobytes()) == (array.dtype, array.shape, array.tobytes())
    with open_npz(source(zipped({"x.npy": data})), ("x",)) as arrays:
        assert arrays["x"].read().tobytes() == array.tobytes()
        if array.ndim:
            blocks = list(arrays["x"].blocks(2))
            assert b"".join(block.tobytes() for block in blocks) == array.tobytes()
            assert all(len(block) <= 2 for block in blocks)


def test_arrays_may_lie_in_a_folder_or_in_a_zip_of_it(tmp_path):
    np.save(tmp_path / "x.npy", np.arange(3))
    for stored in (Source.of(tmp_path, ""), source(zipped_by_macos({"x.npy": npy(np.arange(3))}))):
        with open_npz(stored, ("x",)) as arrays:
            assert arrays["x"].read().tolist() == [0, 1, 2]


def test_other_arrays_are_not_looked_at_and_a_missing_one_is_named():
    stored = source(zipped({"x.npy": npy(np.arange(3)), "notes.npy": npy(np.array([{}]))}))
    with open_npz(stored, ("x",)) as arrays:
        assert arrays["x"].shape == (3,)
    assert "named y, but holds ['notes', 'x']" in refused(open_npz(stored, ("x", "y")).__enter__)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (npy(np.array([{}])), "pickled Python objects"),
        (npy(np.zeros(1, "i4,i4")), "values of type"),
        (npy(np.zeros(1, complex)), "values of type '<c16'"),
        (npy(np.arange(3))[:-1], "(3,) does not fit its 23 bytes"),
        (npy(np.array(["a"]))[:-4] + b"\xff" * 4, "not Unicode"),
        (with_header("print('never run')"), "header cannot be read"),
        (with_header("{'descr': '<i3', 'fortran_order': False, 'shape': ()}"), "cannot be read"),
        (with_header("{'descr': '<U0', 'fortran_order': False, 'shape': (9,)}"), "of type"),
        (with_header("{'descr': '<i4', 'fortran_order': False, 'shape': (-1, 0)}"), "(-1, 0)"),
        (with_header("(" * 5000), "header cannot be read"),
        (b"[1, 2, 3]", "does not start as one"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_its_cause(data, cause):
    assert cause in refused(read_npy, source(data))
