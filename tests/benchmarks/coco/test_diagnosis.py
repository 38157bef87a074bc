"""TIDE's error types, thresholds and the marks of a report."""

import csv
import importlib.util
import json
import sys
from unittest.mock import MagicMock

import pytest

import snellen
from snellen.engines.detection.diagnosis import ERROR_TYPES
from tests.benchmarks.coco.scenes import dataset, found, points, realistic, rle, thing
from tests.conftest import unavailable
from tests.marks import counts

A, B, C, D = ((x, 0, 40, 40) for x in (0, 50, 100, 150))
EMPTY = (0, 150, 40, 40)
TRUTH = dataset(thing(A), thing(B), thing(C), thing(D))
RESULTS = [
    found(EMPTY, 0.9),  # background
    found(A, 0.8),  # right
    found(A, 0.7),  # duplicate
    found(B, 0.6, category=2),  # wrong class
    found((100, 0, 10, 40), 0.5),  # on C at IoU 0.25: poor location
    found((150, 0, 10, 40), 0.4, category=2),  # on D at IoU 0.25, another class: both. D is missed
]


def test_each_type_is_counted_once():
    metrics = snellen.diagnose("coco", TRUTH, RESULTS).metrics
    for kind in ("tp", "cls", "loc", "both", "dupe", "bkg", "miss"):
        assert metrics[f"errors.{kind}"] == 1


def test_each_fix_gives_the_ap_that_can_be_worked_out():
    # Class 1 ranks miss, hit, miss, miss, against 4 objects. Recall 1/4 reaches 26 levels.
    levels = {
        "none": 26 / 2,
        "bkg": 26,
        "dupe": 26 / 2,
        "both": 26 / 2,
        "cls": 51 / 2,  # a second hit at rank 4
        "loc": 51 / 2,
        "miss": 34 / 2,  # 3 objects: recall 1/3
        "fp": 26,
        "fn": 101 / 2,
    }
    metrics = snellen.diagnose("coco", TRUTH, RESULTS).metrics
    assert {name: metrics[f"fix.{name}"] * 101 for name in levels} == pytest.approx(levels)


def test_precision_and_recall_at_a_threshold_and_the_best_one():
    metrics = snellen.diagnose("coco", TRUTH, RESULTS, score_threshold=0.7).metrics
    assert (metrics["precision"], metrics["recall"]) == pytest.approx((1 / 3, 1 / 4))
    assert (metrics["best_threshold"], metrics["best_f1"]) == pytest.approx((0.8, 2 / (2 + 4)))


@pytest.mark.parametrize("options", [{}, {"protocol": "tflite"}])
def test_no_fix_is_the_official_ap50(options):
    metrics = snellen.diagnose(
        "coco", *realistic(images=4, categories=range(30)), **options
    ).metrics
    assert metrics["fix.none"] == metrics["AP50"]


@pytest.fixture
def tidecv(monkeypatch):
    if importlib.util.find_spec("tidecv") is None:
        unavailable("needs tidecv: pip install --no-deps tidecv")
    # It needs these only for its downloads and plots.
    for name in ("appdirs", "cv2", "matplotlib", "matplotlib.pyplot", "tidecv.plotting"):
        monkeypatch.setitem(sys.modules, name, MagicMock())
    return importlib.import_module("tidecv")


@pytest.mark.parametrize("seed", range(3))
def test_agrees_with_tidecv(tidecv, seed):
    truth, results = realistic(seed, images=100)
    labels, detections = tidecv.Data("truth"), tidecv.Data("results")
    for row in truth["annotations"]:
        labels.add_ground_truth(row["image_id"], row["category_id"], row["bbox"])
    for row in results:
        detections.add_detection(row["image_id"], row["category_id"], row["score"], row["bbox"])
    run = tidecv.TIDE().evaluate(labels, detections, mode=tidecv.TIDE.BOX)
    ours = snellen.diagnose("coco", truth, results).metrics

    for kind, errors in run.error_dict.items():
        assert ours[f"errors.{kind.short_name.lower()}"] == len(errors) > 0
    names = {"falsepos": "fp", "falseneg": "fn"}
    for kind, gain in (run.fix_main_errors() | run.fix_special_errors()).items():
        name = names.get(kind.short_name.lower(), kind.short_name.lower())
        # Its recall levels are rounded differently from COCO's, which can move one level of 101.
        assert 100 * (ours[f"fix.{name}"] - ours["fix.none"]) == pytest.approx(gain, abs=0.05)


def test_the_command_shows_bars_and_confusions_and_exports_every_outcome(cli, tmp_path):
    (tmp_path / "truth.json").write_text(json.dumps(TRUTH))
    (tmp_path / "results.json").write_text(json.dumps(RESULTS))
    rows = tmp_path / "rows.csv"
    outcome = cli(
        "diagnose", "coco", tmp_path / "truth.json", tmp_path / "results.json", "--csv", rows
    )
    assert "█" in outcome.out and "Confused classes" in outcome.out
    exported = list(csv.DictReader(rows.read_text().splitlines()))
    assert [row["type"] for row in exported] == ["bkg", "tp", "dupe", "loc", "cls", "both", "miss"]
    assert (exported[3]["iou"], exported[4]["object_class"]) == ("0.25", "class 1")


@pytest.mark.parametrize("iou_type", ["bbox", "segm", "keypoints"])
def test_a_saved_result_opens_the_pair_behind_an_error(tmp_path, iou_type):
    shapes = {"segmentation": rle(A), "keypoints": points(A, 17)}
    scene = dataset(thing(A, **shapes)), [found(A, 0.75, category=2, **shapes)]
    snellen.score("coco", *scene, iou_type=iou_type).save(tmp_path / "result")
    result = snellen.load(tmp_path / "result")
    assert counts(result, 0.75) == {"Wrong class": 1, "Nearly found": 1}
    assert counts(result, 0.76) == {"Missed": 1}
    opened = result.rules.inspection(result.evidence)
    (picture,) = opened.example(0).pictures
    assert (picture.image, opened.tags) == ("000001.jpg", ["class 1 taken for class 2"])
    assert opened.marks["box"][:2].tolist() == [[0, 0, 40, 40]] * 2
    assert opened.marks.get("mask", [None])[0] == (rle(A)["counts"] if iou_type == "segm" else None)
    assert ("keypoints" in opened.marks) == (iou_type == "keypoints")


@pytest.mark.parametrize("threshold", [0.3, 0.5, 0.655, 0.9])
def test_the_marks_at_a_threshold_are_the_diagnosis_of_the_detections_that_reach_it(threshold):
    truth, results = realistic(0)
    kept = [one for one in results if one["score"] >= threshold]
    expected = snellen.diagnose("coco", truth, kept).metrics
    marks = counts(snellen.score("coco", truth, results), threshold)
    assert marks["Hit"] == marks["Found"] == expected["errors.tp"]
    for name, (title, _) in ERROR_TYPES.items():
        assert marks.get(title, 0) == expected[f"errors.{name}"]


def test_a_result_keeps_the_mask_of_every_detection():
    results = [found(A, score / 20, segmentation=rle(A)) for score in range(1, 16)]
    result = snellen.score("coco", dataset(thing(A, segmentation=rle(A))), results, iou_type="segm")
    assert result.evidence.tables["detections"]["mask"].tolist() == [rle(A)["counts"]] * 15
