import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from snellen.core.errors import InputError
from snellen.core.source import Source
from snellen.datasets.records import TfliteBoxes
from snellen.datasets.tflite_proto import encode_ground_truth, encode_metrics, read_ground_truth
from snellen.datasets.tflite_proto import recognise as looks_like_ground_truth
from snellen.formats.text import head_text

TEXT = """# one box
detection_results {
  objects {
    class_id: 7
    bounding_box { normalized_top: 0.25 normalized_bottom: 1
                   normalized_left: 0 normalized_right: 0.5 }
  }
  image_name: "é.jpg"
  image_id: 9
}
detection_results { image_name: "b.jpg" }
"""
BINARY = bytes.fromhex(
    "0a24 0a18 0807 1214 0d0000803e 150000803f 1d00000000 250000003f 1206c3a92e6a7067 1809"
    "0a07 1205622e6a7067"
)
FORMS = [BINARY, gzip.compress(BINARY), TEXT.encode(), TEXT.replace("\n", "\r\n").encode("utf-16")]


def read(content):
    return read_ground_truth(Source.of(content, "truth"))


@pytest.mark.parametrize("content", FORMS)
def test_every_form_reads_alike_and_writes_back(content):
    truth = read(content)
    assert (truth.names, truth.ids) == (["é.jpg", "b.jpg"], [9, None])
    assert (truth.class_id.tolist(), truth.corners.tolist()) == ([7], [[0, 0.25, 0.5, 1]])
    assert encode_ground_truth(truth) == BINARY


@given(
    st.lists(st.integers(0, 40), min_size=1, max_size=3),
    st.integers(0, 2**31 - 1),
    st.text(min_size=1),
)
def test_whatever_is_written_is_recognised_and_read_back(counts, class_id, name):
    boxes = sum(counts)
    truth = TfliteBoxes(
        [f"{place}{name}" for place in range(len(counts))],
        counts,
        np.arange(len(counts)).repeat(counts),
        np.full(boxes, class_id),
        np.random.default_rng(0).random((boxes, 4), np.float32),
        np.ones(boxes),
    )
    content = encode_ground_truth(truth)
    assert looks_like_ground_truth(head_text(Source.of(content, "truth")))
    assert encode_ground_truth(read(content)) == content


@pytest.mark.parametrize("head", ['\n{"images": []}', "[]", "image_id,x\n", ""])
def test_other_files_are_not_taken_for_a_proto(head):
    assert not looks_like_ground_truth(head)


def test_the_last_record_of_a_name_wins():
    truth = read((TEXT + 'detection_results { image_name: "é.jpg" }').encode())
    assert truth.names == ["é.jpg", "b.jpg"] and len(truth.class_id) == 0


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "holds no ground truth"),
        (BINARY[:-2], "cut short"),
        (b'{"images": []}', "not a whole ground-truth proto"),
        (encode_metrics([1], [1], None, None), "not a whole ground-truth proto"),
        (TEXT[:-4].encode(), "line 11"),
        (TEXT.replace("0.25", "nan").encode(), "image 'é.jpg': has a box that is not finite"),
        (TEXT.replace("class_id: 7", "").encode(), "record 1 ('é.jpg'): has an object without"),
        (TEXT.replace('image_name: "b.jpg"', "").encode(), "record 2: has no readable image_name"),
    ],
)
def test_damage_is_refused(content, words):
    with pytest.raises(InputError) as refusal:
        read(content)
    assert words in str(refusal.value)


@given(st.sampled_from(FORMS), st.integers(0, 250), st.integers(0, 9), st.binary(max_size=4))
def test_any_mutation_gives_boxes_or_an_input_error(content, at, cut, added):
    at %= len(content)
    try:
        truth = read(content[:at] + added + content[at + cut :])
    except InputError:
        return
    assert np.isfinite(truth.corners).all() and all(isinstance(one, str) for one in truth.names)


def test_the_originals_files_read_alike(data):
    binary = (data / "coco/val2017_50/ground_truth.pb").read_bytes()
    text = (data / "coco/val2017_50/ground_truth.pbtxt.gz").read_bytes()
    assert encode_ground_truth(read(binary)) == encode_ground_truth(read(text)) == binary
