"""Both protocols against the values that their official evaluators give."""

import gzip
import json

import numpy as np
import pytest

import snellen
from tests.paths import CASES

FOLDERS = sorted(path for path in (CASES / "tflite").iterdir() if path.is_dir())
REAL = [
    "fake_bbox",
    "fake_segm",
    "keypoints_four_images",
    "keypoints_one_image",
    "ssd_bbox",
    "yolo_bbox",
    "yolo_segm",
    "yolo_segm_without_bbox",
]


def assert_coco(result, expected):
    stats = {name: None if value == -1 else value for name, value in expected["stats"].items()}
    assert list(result.metrics) == list(stats)
    assert result.metrics == pytest.approx(stats, abs=1e-12)
    names = result.evidence.constants
    by_id = dict(zip(map(str, names["class_ids"]), names["class_names"], strict=True))
    for key, value in expected.get("ap_per_category", {}).items():
        assert result.classes[by_id[key]] == pytest.approx(
            None if value == -1 else value, abs=1e-12
        )


def assert_tflite(result, expected):
    """The goldens are the shortest decimals of float32 values, and we give those very values."""
    values = [expected["map"], *(expected["ap"] or [None] * 10)]
    assert list(result.metrics) == ["mAP", *(f"AP{t}" for t in range(50, 100, 5))]
    assert list(result.metrics.values()) == [v and float(np.float32(v)) for v in values]
    assert len(result.evidence) == expected["num_runs"]
    if "num_gt_boxes" in expected:
        assert len(result.evidence.tables["objects"]["label"]) == expected["num_gt_boxes"]
        assert (
            sum(v is not None for v in result.classes.values()) == expected["num_classes_counted"]
        )


def check(truth, results, expected):
    assert_coco(
        snellen.score("coco", truth, results, iou_type=expected["coco"]["iou_type"]),
        expected["coco"],
    )
    for key, keep in (("tflite", False), ("tflite_keep_empty_images", True)):
        if key in expected:
            result = snellen.score(
                "coco", truth, results, protocol="tflite", keep_empty_images=keep
            )
            assert_tflite(result, expected[key])


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda path: path.name)
def test_generated_case(folder):
    expected = json.loads((folder / "expected.json").read_text())
    check(folder / "instances.json", folder / "results.json", expected)


@pytest.mark.parametrize("name", REAL)
def test_real_case(data, name):
    root = data / "coco"
    expected = json.loads((root / "expected" / f"{name}.json").read_text())
    results = root / expected["results"]
    if name.endswith("without_bbox"):
        rows = json.loads(gzip.decompress(results.read_bytes()))
        results = [{key: row[key] for key in row if key != "bbox"} for row in rows]
    check(root / expected["ground_truth"], results, expected)
