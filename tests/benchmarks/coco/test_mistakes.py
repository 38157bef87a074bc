"""A file in the wrong convention is scored as it stands, and the convention is named."""

import json
import re

import pytest

import snellen
from snellen.core.source import Source
from snellen.datasets.coco_classes import COCO_IDS
from snellen.formats.json import read_json
from tests.benchmarks.coco.scenes import SIDE, codes, dataset, found, message, realistic, thing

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


@pytest.mark.parametrize("protocol", ["coco", "tflite"])
@pytest.mark.parametrize(
    ("flags", "scale", "words"),
    [
        ("", 1, "boxes as y, x, height, width. "),
        ("--normalised", 1, "boxes as y, x, height, width and normalised"),
        ("--box-format cxcywh", 1, "boxes as centre y, centre x, height, width. "),
        ("", 3.2, "boxes as y, x, height, width and boxes in pixels of the model's input"),
    ],
)
def test_boxes_with_y_first_are_named_with_the_score_they_would_get(protocol, flags, scale, words):
    truth, results = realistic()
    clean = next(iter(snellen.score("coco", truth, results, protocol=protocol).metrics.values()))
    for row in results:
        x, y, width, height = (side * scale for side in BOXES[flags](*row["bbox"]))
        row["bbox"] = [y, x, height, width]
    (notice,) = snellen.score("coco", truth, results, protocol=protocol).warnings
    assert words in notice.message
    assert f"{clean:.4f}" in notice.message
    assert "swap x with y and width with height" in notice.message
    assert re.findall(r"add (--.*?) and", notice.message) == [flags] * bool(flags)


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
    shifted = [row | {"image_id": row["image_id"] % 40 + 1} for row in results]
    result = snellen.score("coco", truth, shifted)
    assert codes(result) == ["near_zero"]
    assert "each image id" in message(result, "near_zero")


def test_boxes_of_a_larger_input_are_near_zero_and_the_input_is_named():
    truth, results = realistic()
    scaled = [row | {"bbox": [side * 3.2 for side in row["bbox"]]} for row in results]
    result = snellen.score("coco", truth, scaled)
    assert codes(result) == ["near_zero"]
    assert "stretched to 640 x 640" in message(result, "near_zero")


def letterboxed(box, width, height, stride=320):
    scale = 320 / max(width, height)
    left, top = ((320 - side * scale) % stride / 2 for side in (width, height))
    return [box[0] * scale + left, box[1] * scale + top, box[2] * scale, box[3] * scale]


INPUTS = {
    "stretched to 416 x 256": lambda box, w, h: [
        v * s for v, s in zip(box, [416 / w, 256 / h] * 2, strict=True)
    ],
    "letterboxed to 320 x 320": letterboxed,
    "letterboxed to 320, and padded": lambda *given: letterboxed(*given, stride=32),
    "longer side of 320": lambda box, w, h: [side * 320 / max(w, h) for side in box],
    "shorter side of 320": lambda box, w, h: [side * 320 / min(w, h) for side in box],
    "padded to a square": lambda *given: [side / 320 for side in letterboxed(*given)],
}


@pytest.mark.parametrize("corners", [False, True])
@pytest.mark.parametrize("words", INPUTS)
def test_boxes_left_in_the_models_input_are_named_with_the_score_they_would_get(words, corners):
    truth, results = realistic()
    for image in truth["images"]:
        image["width" if image["id"] % 2 else "height"] = SIDE + 45 + 5 * image["id"]
    clean = snellen.score("coco", truth, results).metrics["AP"]
    for row in results:
        image = truth["images"][row["image_id"] - 1]
        box = INPUTS[words](row["bbox"], image["width"], image["height"])
        row["bbox"] = BOXES["--box-format xyxy" * corners](*box)
    (notice,) = snellen.score("coco", truth, results).warnings
    assert words in notice.message
    assert f"scores AP {clean:.4f}" in notice.message
    assert ("--box-format xyxy" in notice.message, "rescale" in notice.message) == (corners, True)


@pytest.mark.parametrize("order", [{1: 2, 2: 3, 3: 4, 4: 1}, {1: 2, 2: 1}])
def test_classes_in_another_order_get_no_offset_that_mends_only_some(order):
    truth, results = realistic(images=80, categories=range(1, 5 if len(order) == 4 else 9))
    clean = snellen.score("coco", truth, results).metrics["AP"]
    results = [
        row | {"category_id": order.get(row["category_id"], row["category_id"])} for row in results
    ]
    text = message(snellen.score("coco", truth, results), "likely_misread")
    assert all(f"{given} is class {true}" in text for true, given in order.items())
    assert (f"scores AP {clean:.4f}" in text, "--labels" in text, "--class" in text) == (
        True,
        True,
        False,
    )


def test_a_misreading_is_found_although_the_score_is_far_from_zero():
    # Near the origin, a box's width is almost its right edge, so corners half fit as they stand.
    boxes = [(10 + image, 15, 100, 100) for image in range(1, 13)]
    truth = dataset(*(thing(box, image=n) for n, box in enumerate(boxes, 1)), images=range(1, 13))
    results = [
        found(BOXES["--box-format xyxy"](*box), 1 / n, image=n) for n, box in enumerate(boxes, 1)
    ]
    result = snellen.score("coco", truth, results)
    assert result.metrics["AP50"] == pytest.approx(1)
    assert "add --box-format xyxy" in message(result, "likely_misread")


@pytest.mark.parametrize("seed", range(20))
def test_a_small_sample_is_not_fitted_by_chance(seed):
    result = snellen.score("coco", *realistic(seed, images=3 + seed, categories=range(1, 9)))
    assert "Read that way" not in " ".join(notice.message for notice in result.warnings)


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


def test_numeric_stems_that_are_the_ids_of_other_images_are_named():
    truth, results = realistic()
    clean, ids = snellen.score("coco", truth, results), [one["id"] for one in truth["images"]]
    stems = dict(zip(ids, ids[1:] + ids[:1], strict=True))
    for image in truth["images"]:
        image["file_name"] = f"{stems[image['id']]}.jpg"
    results = [one | {"image_id": stems[one["image_id"]]} for one in results]
    text = message(snellen.score("coco", truth, results), "likely_misread")
    assert f"{clean.metrics['AP']:.4f}" in text and "file_name" in text
    named = [one | {"file_name": f"{one['image_id']}.jpg"} for one in results]
    assert snellen.score("coco", truth, named).metrics == clean.metrics


def real(data, results):
    paths = (next(data.glob(f"coco/val2017_50/{name}.json*")) for name in ("instances", results))
    return (read_json(Source.of(path, "")) for path in paths)


def test_a_model_that_confuses_a_few_animals_is_told_only_of_its_offset(data):
    truth, results = real(data, "results/ssd_mobilenet_v1")
    results = [one | {"category_id": one["category_id"] - 1} for one in results]
    text = message(snellen.score("coco", truth, results), "likely_misread")
    assert text.endswith("add --class-offset 1.")


def test_two_common_classes_of_eighty_that_changed_places_are_named(data):
    truth, results = real(data, "results/detr_torch")
    swap = {1: 3, 3: 1}
    results = [x | {"category_id": swap.get(x["category_id"], x["category_id"])} for x in results]
    assert "3 is person, 1 is car" in message(
        snellen.score("coco", truth, results), "likely_misread"
    )
