import json
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from snellen.core.context import Context
from snellen.core.errors import InputError
from snellen.core.source import Source
from snellen.datasets.coco_classes import COCO_IDS, COCO_NAMES
from snellen.datasets.labels import LabelFile, count_lines, read_labels
from snellen.runners.detection.classes import by_labels

FORMS = [
    b"???\ncat\n???\nhot dog\n",
    b"\xef\xbb\xbf???\r\n cat \r\n???\r\nhot dog\r\n\r\n",
    b"???\r\r\ncat\r\r\n???\r\r\nhot dog",
    "???\ncat\n???\nhot dog".encode("utf-16"),
    b"1  cat\n\n3: hot dog\n",
    b"names:\n  1: cat\n  3: hot dog\n",
    b'["???", "cat", "???", "hot dog"]',
    b'{"names": {"1": "cat", "3": "hot dog"}}',
    b"item {\n name: '/m/1'\n id: 1\n display_name: \"cat\"\n}\nitem { id: 3 name: 'hot dog' }",
]


def ids(lines, categories=None, count=None, offset=None):
    """Each class index's id (None if it is left out), and the warnings."""
    context = Context()
    classes = by_labels(LabelFile("labels", lines), count, offset, categories or {}, context)
    pairs = zip(classes.ids.tolist(), classes.kept, strict=True)
    return [key if kept else None for key, kept in pairs], [one.code for one in context.warnings]


@pytest.mark.parametrize("content", FORMS)
def test_every_form_of_label_file_reads_alike(content):
    assert read_labels(Source.of(content, "labels")).lines == ["???", "cat", "???", "hot dog"]


@pytest.mark.parametrize("content", [b"", b"???\n", b"1 a\n1 b", b"{}", b"nc: 2\nnames: [a]"])
def test_useless_label_files_are_refused(content):
    with pytest.raises(InputError):
        read_labels(Source.of(content, "labels"))


@given(st.sampled_from(FORMS), st.integers(0, 40), st.integers(0, 5), st.binary(max_size=4))
def test_damaged_labels_give_names_or_an_input_error(content, at, cut, added):
    try:
        labels = read_labels(Source.of(content[:at] + added + content[at + cut :], "labels"))
    except InputError:
        return
    assert labels.named


def test_the_originals_count_includes_blank_lines():
    assert count_lines(Source.of(b"a\n\nb\n\n", "labels")) == 4


def test_without_a_truth_ids_count_from_one():
    assert ids(["background", "a", "???", "b"]) == ids(["a", "???", "b"]) == ([1, None, 3], [])
    assert ids(["a", "b"], offset=0) == ([0, 1], [])


def test_a_head_with_only_the_named_classes_skips_the_placeholders():
    assert ids(["???", "a", "???", "b"], count=2) == ([1, 3], [])


def test_cocos_80_names_get_cocos_ids():
    darknet = [name.replace("couch", "sofa").replace(" ", "_") for name in COCO_NAMES]
    assert ids(darknet, count=80) == (list(COCO_IDS), [])
    assert ids(darknet)[1] == ["labels_without_gaps"]  # an SSD does not say how many it has


def test_names_beat_line_numbers():
    assert ids(["Hot_Dog", "sofa"], {0: "couch", 7: "hot dog"}) == ([7, 0], [])


def test_names_that_differ_only_in_case_stay_apart():
    assert ids(["a", "A"], {5: "A", 6: "a"}) == ([6, 5], [])


@pytest.mark.parametrize("name", ["none", "Void", "+"])
def test_a_class_of_the_truth_is_not_taken_for_a_placeholder(name):
    categories = {0: "helmet", 1: name.lower(), 2: "-", 3: "vest"}
    assert ids(["helmet", name, "vest"], categories) == ([0, 1, 3], [])
    assert ids([name, "helmet", "vest"], categories, count=3) == ([1, 0, 3], [])
    assert ids(["helmet", "???", "vest"], categories) == ([0, None, 3], [])


@pytest.mark.parametrize(
    ("first", "warned"), [("none", ["background_or_class"]), ("background", [])]
)
def test_a_first_line_that_may_be_a_class_is_pointed_out(first, warned):
    categories = {0: first, 1: "helmet", 2: "vest"}
    assert ids([first, "helmet", "vest"], categories) == ([1, 2], warned)
    assert ids([first, "helmet", "vest"], categories, offset=0) == ([0, 1, 2], [])


def test_names_that_are_the_truths_own_ids_are_matched():
    assert ids(["0", "1", "2"], {0: "0", 1: "1", 2: "2"}) == ([0, 1, 2], [])
    assert ids(["1", "10", "2"], {1: "1", 2: "2", 10: "10"}) == ([1, 10, 2], [])


def test_a_truth_without_names_is_matched_by_number():
    nameless = {1: "1", 2: "2", 3: "3"}
    assert ids(["a", "b", "c"], nameless) == ids(["0", "1", "2"], nameless) == ([1, 2, 3], [])


def test_a_label_that_the_truth_lacks_is_not_scored_as_another_class():
    assert ids(["cat", "bird"], {2: "dog", 9: "cat"}) == ([9, None], ["labels_left_out"])
    assert ids(["cat", "bird"], {1: "cat", 2: "dog"}) == ([1, None], ["labels_left_out"])


def test_line_numbers_stand_in_for_names_with_a_warning():
    assert ids(["chat", "chien"], {1: "cat", 2: "dog"}) == ([1, 2], ["labels_by_number"])
    assert ids(["a", "b", "telly"], {1: "a", 2: "b", 3: "tv"}) == ([1, 2, 3], ["labels_by_number"])


def test_a_blank_line_holds_a_place_with_a_warning():
    assert ids(["a", "b", "", "c"]) == ([1, 2, 3, 4], ["blank_labels"])


def test_a_class_beyond_the_labels_stops_the_run(scene):
    scene.labels.write_text("???\ncat\n")
    outcome = scene.run()
    assert outcome.codes == ["bad_labels"] and "labels.txt: on 001.png" in outcome.err


def test_labels_inside_the_model_are_the_default(scene):
    arguments = ["run", "tflite", scene.model, scene.images, "-o", scene.output]
    assert "--labels" in scene.cli(*arguments).err
    with zipfile.ZipFile(scene.model, "a") as archive:
        archive.writestr("metadata.json", json.dumps({"names": {"0": "dog", "1": "cat"}}))
    assert scene.cli(*arguments, "--truth", scene.truth).status == 0
    assert [row["category_id"] for row in scene.rows[:2]] == [2, 1]
