"""Real exports against pycocotools' numbers, and real files against needless warnings."""

import json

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


@pytest.mark.parametrize(
    ("truth", "found", "iou_type"),
    [
        ("val2017_50/instances", "val2017_50/results/detr_torch", "bbox"),
        ("val2017_50/instances", "val2017_50/results/yolov8n_seg", "segm"),
        ("val2014_100/instances", "val2014_100/fakebbox_results", "bbox"),
        ("keypoints/four_images_gt", "keypoints/four_images_results", "keypoints"),
    ],
)
def test_correct_files_get_no_warning(data, truth, found, iou_type):
    files = [data / f"coco/{name}.json.gz" for name in (truth, found)]
    assert snellen.score("coco", *files, iou_type=iou_type).warnings == ()
    assert snellen.check("coco", files[0]) == ()
