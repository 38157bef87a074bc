from dataclasses import replace

import numpy as np
import pytest

from snellen.core.errors import InputError
from snellen.core.evidence import Evidence
from snellen.core.signature import Setup, fingerprint

WHOLE = Evidence(
    Setup("toy", "plain", {"as_published": "no"}, "abc"),
    {"id": np.array(["a", "b", "c"]), "position": np.array([0, 4, 9])},
    {"rows": {"sample": np.array([0, 0, 2, 2, 2]), "value": np.arange(5)}},
)


def part(*keep):
    return WHOLE.select(np.array(keep, bool))


def test_selecting_renumbers_the_rows():
    rows = part(0, 1, 1).tables["rows"]
    assert (rows["sample"].tolist(), rows["value"].tolist()) == ([1, 1, 1], [2, 3, 4])


def test_merging_restores_the_order_and_counts_a_repeat_once():
    merged = Evidence.merge([part(0, 0, 1), part(0, 0, 0), part(1, 1, 1)])
    assert merged.ids == ["a", "b", "c"]
    for name, column in WHOLE.tables["rows"].items():
        assert merged.tables["rows"][name].tolist() == column.tolist()


def test_unlike_shards_are_refused_with_the_difference():
    other = replace(WHOLE, setup=replace(WHOLE.setup, options={}))
    with pytest.raises(InputError, match=r"as-published \(no against the default\)"):
        Evidence.merge([WHOLE, other])


def test_the_signature_is_one_line():
    expected = "toy|protocol:plain|as-published:no|truth:abc|n:3|snellen:1.2"
    assert WHOLE.setup.signature(3, "1.2") == expected


def test_a_fingerprint_depends_on_content_and_not_on_storage():
    assert fingerprint(np.int8([1, 2]), np.array(["a"])) == fingerprint(np.int64([1, 2]), ["a"])
    assert fingerprint(b"ab", b"c") != fingerprint(b"a", b"bc")


def test_another_protocol_is_the_one_difference_named():
    ours = Setup("coco", "coco", {"iou_type": "bbox"}, "abc")
    theirs = Setup("coco", "tflite", {}, "def")
    assert ours.differences(theirs) == ["protocol (coco against tflite)"]
