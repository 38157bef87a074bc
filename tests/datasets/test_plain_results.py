"""The short way through a results file gives what the general one gives, faults included."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings

import snellen
from snellen.datasets.coco_plain import plain_boxes, plain_masks
from tests.benchmarks.coco.scenes import dataset, found, polygon, rle, scenes, thing

A = (0, 0, 40, 40)
TRUTH = dataset(thing(A, segmentation=polygon(A)))
MASKED = found(A, 0.5, segmentation=rle(A))


def as_json(*values):
    return [json.dumps(value).encode() for value in values]


def test_columns_come_from_every_piece_whatever_the_order_of_keys():
    second = {"score": 1, "bbox": [1, 2, 3.5, 4], "note": [{}], "category_id": 7.0, "image_id": -3}
    read = plain_boxes(as_json([found(A, 0.5)] * 16, [], [second]))
    assert (read.image.tolist(), read.category[-2:].tolist()) == ([1] * 16 + [-3], [1, 7])
    assert (read.score[-2:].tolist(), read.box[-2:].tolist()) == ([0.5, 1], [[*A], [1, 2, 3.5, 4]])


@pytest.mark.parametrize(
    "change",
    [
        {"image_id": "007"},
        {"image_id": 2**53 + 1},
        {"image_id": 1.5},
        {"category_id": True},
        {"score": "0.5"},
        {"file_name": "a.jpg"},
        {"category_name": "cat"},
    ],
)
def test_anything_else_is_left_to_the_general_reader(change):
    pieces = as_json([MASKED], [MASKED | change])
    assert plain_boxes(pieces) is None and plain_masks(pieces) is None


@settings(max_examples=15)
@given(scenes("segm"))
def test_a_file_of_masks_leaves_the_evidence_that_its_records_leave(scene):
    read, loaded = (snellen.score("coco", *x, iou_type="segm") for x in (as_json(*scene), scene))
    assert (read.signature, read.metrics) == (loaded.signature, loaded.metrics)
    for name, table in pickle.loads(pickle.dumps(read.evidence)).tables.items():
        np.testing.assert_equal(dict(table), dict(loaded.evidence.tables[name]))


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"counts": rle(A)["counts"][:-1]}, "damaged RLE"),
        ({"counts": rle(A)["counts"].replace("0", "é")}, "damaged RLE"),
        ({"counts": ""}, "damaged RLE"),
        (rle(A, side=100), r"its mask has size \[100, 100\], its image \[200, 200\]"),
        ({"size": [-200, -200]}, r"its mask has size \[-200, -200\]"),
    ],
)
def test_a_bad_mask_among_plain_ones_is_named(change, said):
    results = [MASKED, MASKED | {"segmentation": rle(A) | change}, MASKED]
    with pytest.raises(snellen.InputError, match=f"record 2: .*{said}"):
        snellen.score("coco", *as_json(TRUTH, results), iou_type="segm")


def test_masks_read_by_forks_give_what_one_process_gives(tmp_path):
    boxes = [(x, 0, 40 + x % 7, 40) for x in range(0, 150, 3)]
    truth = dataset(*(thing(box, segmentation=polygon(box)) for box in boxes))
    rows = [found(box, box[0] / 150, segmentation=rle(box), note="x" * 400_000) for box in boxes]
    rows[20]["segmentation"] = polygon(boxes[20])  # so that one part takes the general way
    (tmp_path / "truth.json").write_text(json.dumps(truth))
    line = "-m snellen score coco truth.json results.json --iou-type segm --json -o saved.snellen"

    def run():
        (tmp_path / "results.json").write_text(json.dumps(rows))
        done = subprocess.run([sys.executable, *line.split()], cwd=tmp_path, capture_output=True)
        return json.loads(done.stdout)

    for _ in range(2):
        expected = snellen.score("coco", truth, rows, iou_type="segm")
        assert run()["metrics"] == expected.metrics
        saved = snellen.load(tmp_path / "saved.snellen")
        ours, theirs = (one.evidence.tables["detections"]["mask"] for one in (saved, expected))
        assert ours.tolist() == theirs.tolist()
        rows[20]["segmentation"] = rle(boxes[20])
    rows[-2]["segmentation"]["counts"] += "1"
    assert "record 49: has a damaged RLE" in run()["errors"][0]["message"]
