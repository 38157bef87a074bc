"""Real exports against pycocotools' numbers, and real files against needless warnings."""

import json
import re

import pytest

import snellen
from tests.datasets.exports import picture, write


def assert_metrics(result, expected):
    assert result.metrics == pytest.approx(
        {k: None if v == -1 else v for k, v in expected.items()}, abs=1e-9
    )


@pytest.mark.parametrize("truth", ["instances.json", "cvat.xml", "darknet.zip", "pascal_voc.zip"])
def test_one_data_set_in_four_layouts(data, tmp_path, truth):
    folder, options, key = data / "voc", {}, "coco"
    if truth == "darknet.zip":
        images = json.loads((folder / "instances.json").read_text())["images"]
        write(tmp_path, {one["file_name"]: picture(one["width"], one["height"]) for one in images})
        options, key = {"image_folder": tmp_path}, "coco_from_darknet"
    expected = json.loads((folder / "expected.json").read_text())[key]
    for found, more in (
        ("detections_corners.zip", {"labels": folder / "voc.names"}),
        ("detections_dataset.json", {}),
    ):
        assert_metrics(
            snellen.score("coco", folder / truth, folder / found, **options, **more), expected
        )


def test_a_roboflow_export_with_ultralytics_predictions(data):
    folder = data / "yolo"
    result = snellen.score("coco", folder / "dataset.zip", folder / "predictions.json.gz")
    assert_metrics(result, json.loads((folder / "expected.json").read_text()))
    assert [notice.code for notice in result.warnings] == ["classes_counted"]


def test_indices_in_another_order_are_found_out(data):
    result = snellen.score("coco", data / "voc/cvat.xml", data / "voc/detections_corners.zip")
    (notice,) = result.warnings
    assert "14 is person" in notice.message
    assert "--labels" in notice.message


DETR = ("detr_torch", "detr_onnx_fp32", "detr_onnx_int8")
VAL = "coco/val2017_50/instances"


@pytest.mark.parametrize(
    ("benchmark", "truth", "found", "iou_type"),
    [
        *(("coco", VAL, f"coco/val2017_50/results/{name}", "bbox") for name in DETR),
        ("coco", VAL, "coco/val2017_50/results/ssd_mobilenet_v1", "bbox"),
        ("coco", VAL, "coco/val2017_50/results/yolov8n_seg", "bbox"),
        ("coco", VAL, "coco/val2017_50/results/yolov8n_seg", "segm"),
        ("coco", "coco/val2014_100/instances", "coco/val2014_100/fakebbox_results", "bbox"),
        ("coco", "coco/val2014_100/instances", "coco/val2014_100/fakesegm_results", "segm"),
        *(
            ("coco", f"coco/keypoints/{name}_gt", f"coco/keypoints/{name}_results", "keypoints")
            for name in ("one_image", "four_images")
        ),
        ("coco", "voc/instances", "voc/results", "bbox"),
        ("voc", "voc/instances", "voc/results", "bbox"),
    ],
)
def test_correct_files_get_no_warning(data, benchmark, truth, found, iou_type):
    files = [next(data.glob(f"{name}.json*")) for name in (truth, found)]
    assert snellen.score(benchmark, *files, iou_type=iou_type).warnings == ()


@pytest.mark.parametrize(
    "truth",
    [
        f"{VAL}.json.gz",
        "coco/val2014_100/instances.json.gz",
        "coco/keypoints/four_images_gt.json.gz",
        "voc/instances.json",
        "voc/cvat.xml",
        "yolo/dataset.zip",
    ],
)
def test_correct_labels_pass_the_audit(data, truth):
    assert snellen.check("coco", data / truth) == ()


@pytest.mark.parametrize(
    "case",
    [
        "all-scores-equal",
        "area-is-whole-image",
        "boxes-in-input-pixels",
        "cap-cuts-silently",
        "classes-in-other-order",
        "cvat-masks-are-crowds",
        "keypoint-area-zero",
        "numeric-stems-as-ids",
        "pred-own-id-tables",
        "two-point-polygon",
    ],
)
def test_situations_from_bug_reports(data, cli, monkeypatch, case):
    monkeypatch.chdir(folder := data / "reports" / case)
    given = json.loads((folder / "case.json").read_text())
    outcome, expected = cli(*given["args"], "--json"), given["expect"]
    assert outcome.status == expected["exit"]
    for name, value in expected.get("metrics", {}).items():
        assert outcome.json["metrics"][name] == pytest.approx(value, abs=1e-12)
    said = outcome.json.get("warnings", []) + outcome.json.get("errors", [])
    assert re.search(expected.get("mentions", ""), " ".join(one["message"] for one in said))
