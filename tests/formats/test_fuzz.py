"""Whatever is done to a file, its reader gives a value or an `InputError`."""

import contextlib
import io
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from snellen.core.errors import InputError
from snellen.formats.csv import read_sheet
from snellen.formats.files import read_bytes
from snellen.formats.images import open_image
from snellen.formats.json import encode_json, read_records
from snellen.formats.npy import open_npz, read_npy
from snellen.formats.text import head_text
from snellen.formats.tree import open_tree
from tests.forms import ENCODINGS, PACKINGS, source, zipped_by_macos
from tests.mutations import damaged_bytes

JSON = json.dumps({"id": "é🙂", "box": [1, 2.5e3], "more": {"a": None}}).encode()
CSV = 'Title\nid;score\n1;"0,5"\né;2\n'.encode()
FORMS = [bytes, *ENCODINGS.values(), *PACKINGS.values()]


def written(write):
    stream = io.BytesIO()
    write(stream)
    return stream.getvalue()


def read_every_member(given):
    with open_tree(given) as tree:
        return [read_bytes(tree.file(name)) for name in tree.names]


def read_array(given):
    with open_npz(given, ("x",)) as arrays:
        return [block.tolist() for block in arrays["x"].blocks(2)]


def read_table(given):
    sheet = read_sheet(given, lambda keys: "id" in keys, "an id column")
    return [sheet.numerals(column) for column in sheet.columns]


IMAGES = [
    written(lambda stream, kind=kind: Image.new("RGB", (9, 7), "teal").save(stream, kind))
    for kind in ("JPEG", "PNG", "BMP", "WEBP", "GIF", "TIFF", "PPM")
]
READERS = {
    "json": (lambda given: encode_json(read_records(given).rows), [form(JSON) for form in FORMS]),
    "json lines": (read_records, [JSON + b"\n" + JSON]),
    "head": (head_text, [form(JSON) for form in FORMS]),
    "csv": (read_table, [CSV] * 8 + [form(CSV) for form in FORMS]),
    "zip": (read_every_member, [zipped_by_macos({"a.gz": PACKINGS["gzip"](JSON), "b/c": CSV})]),
    "npy": (
        lambda given: read_npy(given).tolist(),
        [written(lambda stream, x=x: np.save(stream, x)) for x in (np.eye(2), ["é", "b"])],
    ),
    "npz": (read_array, [written(lambda stream: np.savez_compressed(stream, x=np.eye(3)))]),
    "image": (lambda given: open_image(given, max_pixels=10**6).tobytes(), IMAGES),
}


@pytest.mark.filterwarnings("ignore::UserWarning")  # Pillow's, about damaged metadata
@pytest.mark.parametrize("kind", READERS)
@settings(max_examples=max(200, settings().max_examples))
@given(st.data())
def test_any_damage_ends_in_a_value_or_an_input_error(kind, data):
    read, samples = READERS[kind]
    damaged = data.draw(st.sampled_from(samples).flatmap(damaged_bytes))
    with contextlib.suppress(InputError):
        assert read(source(damaged)) is not None
