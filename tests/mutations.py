"""Hypothesis strategies that damage a valid input, for fuzzing the readers."""

import copy

from hypothesis import strategies as st

_PIECES = [b"\0", b"\xff\xff\xff\xff", b'"', b"\\", b"[", b"]", b"{", b"}", b",", b":", b"\n", b"-"]
_SCALARS = st.sampled_from(
    [None, True, 0, -1, 1.5, 2**70, 1e308, float("nan"), float("inf"), "", "12.0", "é", "\ud83d"]
)
json_values = st.recursive(
    _SCALARS | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=4,
)


@st.composite
def damaged_bytes(draw, data):
    """`data` with a few stretches overwritten, inserted, removed or cut off."""
    data = bytearray(data)
    for _ in range(draw(st.integers(1, 3))):
        near_an_end = draw(st.integers(-160, 160))  # where formats keep their headers
        at = draw(st.sampled_from([near_an_end, draw(st.integers(0, len(data)))])) % (len(data) + 1)
        piece = draw(st.sampled_from(_PIECES) | st.binary(max_size=4))
        data[at : at + draw(st.sampled_from([len(piece), len(piece), 0, 7, len(data)]))] = piece
    return bytes(data)


@st.composite
def damaged_value(draw, value):
    """A copy of nested lists and dicts with one part, at any depth, replaced or removed."""
    top = [copy.deepcopy(value)]
    parent, key = top, 0
    while isinstance(parent[key], dict | list) and parent[key] and draw(st.integers(0, 5)):
        parent = parent[key]
        key = draw(
            st.sampled_from(list(parent) if isinstance(parent, dict) else range(len(parent)))
        )
    if parent is not top and draw(st.integers(0, 3)) == 0:
        del parent[key]
    else:
        parent[key] = draw(json_values)
    return top[0]
