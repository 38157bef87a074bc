"""What the labels alone show."""

import json

import pytest

import snellen
from tests.benchmarks.coco.scenes import codes, dataset, found, points, polygon, rle, thing
from tests.datasets.exports import CAT, YOLO, write

BOX, OTHER = (10, 10, 20, 20), (100, 100, 50, 50)
FINDINGS = {
    "duplicate_objects": [thing((10.3, 10, 20, 20))],  # IoU 0.97
    "outside_image": [thing((191, 50, 20, 20))],  # 45% inside
    "empty_shape": [thing((50, 50, 0, 20))],
    "area_mismatch": [thing((50, 50, 20, 20), area=40_000)],
    "mostly_crowds": [thing(OTHER, iscrowd=1), thing(OTHER, 2, iscrowd=1)],
}


def audit(truth, **options):
    return {notice.code: notice.message for notice in snellen.check("coco", truth, **options)}


@pytest.mark.parametrize("code", FINDINGS)
def test_a_finding_has_a_count_and_examples_and_score_warns_of_it(cli, tmp_path, code):
    truth, count = dataset(thing(BOX), *FINDINGS[code]), len(FINDINGS[code])
    (tmp_path / "truth.json").write_text(json.dumps(truth))
    outcome = cli("check", "coco", tmp_path / "truth.json", "--json")
    assert (outcome.status, outcome.codes) == (0, [code])
    assert f"{count} of {count + 1} objects" in audit(truth)[code]
    assert "(id 2 in image 1" in audit(truth)[code]
    assert code in codes(snellen.score("coco", truth, [found(BOX, 0.9)]))


def test_labels_just_short_of_each_finding_pass():
    things = [
        thing(BOX), thing((11, 10, 20, 20)), thing(BOX, 2), thing(BOX, image=2),  # IoU 0.90
        thing((189, 50, 20, 20)),  # 55% inside
        thing(OTHER, area=100),  # a thin mask
        thing(OTHER, 3, iscrowd=1),
    ]  # fmt: skip
    assert audit(dataset(*things, images=(1, 2))) == {}


def test_a_copy_is_found_behind_other_boxes_of_the_same_left_edge():
    column = [thing((10, top, 20, 5)) for top in (0, 10, 20, 30, 0)]
    assert "1 of 5 objects" in audit(dataset(*column))["duplicate_objects"]


def test_masks_are_audited_where_there_are_any():
    halves = [[[10, 10, 30, 10, 10, 30]], [[30, 30, 30, 10, 10, 30]]]  # of one box
    things = [thing(BOX, segmentation=half, area=200) for half in halves]
    assert audit(dataset(*things, thing(OTHER))) == {}
    for shape in ([[100, 100, 150, 150]], rle((0, 0, 0, 0))):
        assert list(audit(dataset(*things, thing(OTHER, segmentation=shape)))) == ["empty_shape"]
    assert list(audit(dataset(thing(OTHER, segmentation=polygon(OTHER), area=100)))) == [
        "area_mismatch"
    ]


def test_bad_masks_do_not_stop_the_audit_of_boxes():
    truth = dataset(thing(BOX, segmentation=[[1, 2, 3]]), thing(BOX))
    assert list(audit(truth)) == ["bad_mask", "duplicate_objects"]
    with pytest.raises(snellen.InputError):
        audit(truth, iou_type="segm")


def test_score_is_silent_on_an_area_that_moves_nothing():
    truth = dataset(thing(BOX, area=0, keypoints=points(BOX, 17)))  # small either way
    results = [found(BOX, 0.9, keypoints=points(BOX, 17))]
    assert list(audit(truth)) == ["area_mismatch"]
    assert codes(snellen.score("coco", truth, results)) == []
    assert "area_mismatch" in codes(snellen.score("coco", truth, results, iou_type="keypoints"))


def test_a_yolo_finding_names_the_image_and_the_row(tmp_path):
    truth = write(tmp_path, YOLO | {"labels/val/b.txt": f"{CAT}\n{CAT}"})
    assert "(b#2)" in audit(truth)["duplicate_objects"]


def test_other_benchmarks_still_need_predictions(cli, tmp_path):
    outcome = cli("check", "cirr", tmp_path, "--json")
    assert (outcome.status, outcome.codes) == (2, ["usage"])


@pytest.mark.parametrize("benchmark", ["coco", "voc"])
def test_labels_in_fractions_are_named_although_the_predictions_match_them(benchmark):
    box = (0.1, 0.2, 0.3, 0.4)
    assert list(audit(dataset(thing(box)))) == ["boxes_in_fractions"]
    result = snellen.score(benchmark, dataset(thing(box)), [found(box, 0.9)])
    assert codes(result) == ["boxes_in_fractions"]
    assert audit(dataset(thing((0, 0, 1, 1)))) == {}
