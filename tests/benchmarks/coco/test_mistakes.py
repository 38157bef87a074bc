"""A file in the wrong convention is scored as it stands, and the convention is named."""

import json
import re

import pytest

import snellen
from snellen.datasets.coco_classes import COCO_IDS
from tests.benchmarks.coco.scenes import SIDE, codes, message, realistic

BOXES = {
    "": lambda x, y, w, h: [x, y, w, h],
    "--box-format xyxy": lambda x, y, w, h: [x, y, x + w, y + h],
    "--box-format yxyx": lambda x, y, w, h: [y, x, y + h, x + w],
    "--box-format cxcywh": lambda x, y, w, h: [x + w / 2, y + h / 2, w, h],
    "--normalised": lambda *box: [side / SIDE for side in box],
    "--box-format xyxy --normalised": lambda x, y, w, h: [v / SIDE for v in (x, y, x + w, y + h)],
}
CLASSES = {
    "": lambda key: key,
    "--class-offset 1": lambda key: key - 1,
    "--class-offset -1": lambda key: key + 1,
    "--class-ids coco80": COCO_IDS.index,
    "--class-ids coco80 --class-offset -1": lambda key: COCO_IDS.index(key) + 1,
}
MISTAKES = [(b, c) for b in BOXES for c in CLASSES if bool(b) != bool(c)]


@pytest.mark.parametrize("protocol", ["coco", "tflite"])
@pytest.mark.parametrize(
    ("boxes", "classes"), [*MISTAKES, ("--box-format xyxy", "--class-ids coco80")]
)
def test_the_named_options_give_the_promised_score(cli, tmp_path, protocol, boxes, classes):
    truth, results = realistic(categories=COCO_IDS[::4])
    clean = next(iter(snellen.score("coco", truth, results, protocol=protocol).metrics.values()))
    for row in results:
        row.update(
            bbox=BOXES[boxes](*row["bbox"]), category_id=CLASSES[classes](row["category_id"])
        )
    (tmp_path / "truth.json").write_text(json.dumps(truth))
    (tmp_path / "results.json").write_text(json.dumps(results))
    line = ["score", "coco", tmp_path / "truth.json", tmp_path / "results.json"]
    line += ["--protocol", protocol, "--json"]

    given = cli(*line).json
    (text,) = (one["message"] for one in given["warnings"] if one["code"] == "likely_misread")
    assert next(iter(given["metrics"].values())) < clean / 2
    assert f"{clean:.4f}" in text
    flags = " ".join(re.findall(r"add (--[^,.]+)", text))
    assert flags == f"{boxes} {classes}".strip()
    mended = cli(*line, *flags.split())
    assert next(iter(mended.json["metrics"].values())) == pytest.approx(clean)
    assert mended.json["signature"] == given["signature"]
    assert "likely_misread" not in mended.codes


def test_coco_ids_against_a_truth_without_gaps():
    truth, results = realistic(images=120, categories=range(80))
    clean = snellen.score("coco", truth, results).metrics
    results = [row | {"category_id": COCO_IDS[row["category_id"]]} for row in results]
    assert "--class-ids coco91" in message(snellen.score("coco", truth, results), "likely_misread")
    assert snellen.score("coco", truth, results, class_ids="coco91").metrics == clean


def test_a_wrong_option_is_named_too():
    result = snellen.score("coco", *realistic(), normalised=True)
    assert "drop --normalised" in message(result, "likely_misread")


def test_a_mediocre_model_is_not_accused():
    assert codes(snellen.score("coco", *realistic())) == []


def test_a_score_that_nothing_explains_says_what_else_to_check():
    truth, results = realistic()
    scaled = [row | {"bbox": [side * 3.2 for side in row["bbox"]]} for row in results]
    assert codes(snellen.score("coco", truth, scaled)) == ["near_zero"]


def test_results_for_a_part_of_the_images_are_named_as_such():
    truth, results = realistic()
    result = snellen.score("coco", truth, [row for row in results if row["image_id"] <= 4])
    assert codes(result) == ["images_without_predictions"]
    assert "36 of the 40 images" in result.warnings[0].message


@pytest.mark.parametrize("flags", ["", "--box-format xyxy", "--normalised"])
def test_check_sees_misread_boxes_from_a_test_splits_image_list(cli, tmp_path, flags):
    truth, results = realistic()
    del truth["annotations"]
    files = tmp_path / "image_info.json", tmp_path / "results.json"
    files[0].write_text(json.dumps(truth))
    files[1].write_text(json.dumps([row | {"bbox": BOXES[flags](*row["bbox"])} for row in results]))
    warnings = cli("check", "coco", *files, "--json").json["warnings"]
    assert [flags in one["message"] for one in warnings] == [True] * bool(flags)
    assert cli("check", "coco", *files, *flags.split(), "--json").json["warnings"] == []
    assert cli("score", "coco", *files, "--json").json["errors"][0]["code"] == "not_coco"


def test_images_that_were_written_twice_are_named():
    truth, results = realistic()
    tied = [row | {"score": 0.5, "category_id": 1} for row in results]
    assert "repeated_detections" not in codes(snellen.score("coco", truth, tied))
    padding = [row for row in results if row["image_id"] in (2, 5)]
    result = snellen.score("coco", truth, results + padding)
    assert "(2, 5)" in message(result, "repeated_detections")
