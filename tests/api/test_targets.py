"""An evaluator fed outputs and targets, as torchmetrics is."""

import gzip
import json
import pickle

import numpy as np
import pytest

import snellen
from tests.benchmarks.coco.scenes import (
    SIDE,
    codes,
    dataset,
    found,
    message,
    points,
    realistic,
    thing,
)

TRUTH, RESULTS = realistic()


def columns(records, **keys):
    box = np.array([one["bbox"] for one in records], float).reshape(-1, 4)
    made = {"boxes": np.hstack([box[:, :2], box[:, :2] + box[:, 2:]])}
    for name, key in {"labels": "category_id", **keys}.items():
        made[name] = np.array([one[key] for one in records])
    return made


def pairs(truth=TRUTH, results=RESULTS, ids=True):
    made = []
    for key in sorted(image["id"] for image in truth["images"]):
        objects, detections = (
            [one for one in rows if one["image_id"] == key]
            for rows in (truth["annotations"], results)
        )
        target = columns(objects, iscrowd="iscrowd", area="area")
        target |= {"image_id": np.array([key])} if ids else {}
        made.append((columns(detections, scores="score"), target))
    return made


def fed(images, *truth, benchmark="coco", **options):
    evaluator = snellen.Evaluator(benchmark, *truth, **options)
    for start in range(0, len(images), 8):
        evaluator.update(*map(list, zip(*images[start : start + 8], strict=True)))
    return evaluator


@pytest.mark.parametrize("ids", [True, False])
def test_detr_in_batches_equals_score(data, ids):
    folder = data / "coco" / "val2017_50"
    paths = folder / "instances.json.gz", folder / "results" / "detr_torch.json.gz"
    loaded = (json.loads(gzip.decompress(path.read_bytes())) for path in paths)
    result = fed(pairs(*loaded, ids=ids)).result()
    assert result.metrics == pytest.approx(snellen.score("coco", *paths).metrics, abs=1e-12)
    assert not result.warnings


@pytest.mark.parametrize("benchmark", ["coco", "voc", "lvis"])
def test_every_detection_benchmark_takes_targets(benchmark):
    expected = snellen.score(benchmark, TRUTH, RESULTS).metrics
    assert fed(pairs(), benchmark=benchmark).result().metrics == pytest.approx(expected)


def test_with_ids_a_samplers_repeats_count_once():
    images = pairs()
    assert fed(images + images[:3]).result().metrics == fed(images).result().metrics


def test_a_repeat_counts_once_whatever_batch_and_rank_it_came_in():
    masks = {"masks": np.ones((1, 4, 4), bool), "labels": [1]}
    empty = {"masks": np.ones((0, 4, 4), bool), "labels": []}
    images = [
        (masks | {"scores": [0.5]}, target | {"image_id": key})
        for key, target in enumerate([masks, empty, masks])
    ]
    others = (pickle.dumps(fed(part, iou_type="segm")) for part in (images[1:2], images[::-1]))
    merged = fed([*images, images[0]], iou_type="segm").merge(*map(pickle.loads, others))
    assert len(merged) == 3
    assert merged.result().to_dict() == fed(images, iou_type="segm").result().to_dict()


def test_the_detail_of_a_result_outlasts_its_evaluator_and_the_batch(tmp_path):
    images = pairs()
    evaluator = fed(images, TRUTH)
    result = evaluator.result()
    evaluator.reset()
    for output, _ in images:
        output["boxes"][:] = 0
    result.save(tmp_path / "epoch.snellen")
    ours, theirs = snellen.load(tmp_path / "epoch.snellen"), snellen.score("coco", TRUTH, RESULTS)
    for name in ("outcome", "target", "box"):
        columns = (one.evidence.tables["detections"][name] for one in (ours, theirs))
        np.testing.assert_allclose(*columns)


def test_one_id_for_different_targets_is_named():
    images = [(output, target | {"image_id": 0}) for output, target in pairs()]
    assert "its own id" in message(fed(images).result(), "conflicting_repeats")


def test_ranks_without_ids_merge_in_any_order_and_with_their_own_copies():
    images = [(output | {"scores": output["scores"].round(1)}, t) for output, t in pairs(ids=False)]
    ranks = pickle.dumps([fed(images[rank::2]) for rank in range(2)])
    one, other = (pickle.loads(ranks)[rank].merge(*pickle.loads(ranks)) for rank in range(2))
    assert len(one) == len(other) == 40
    assert one.result().to_dict() == other.result().to_dict()


def test_two_models_on_the_same_targets_compare():
    worse = [one | {"category_id": 9} if n % 3 else one for n, one in enumerate(RESULTS)]
    results = (fed(pairs(results=rows, ids=False)).result() for rows in (RESULTS, worse))
    assert snellen.compare(*results, resamples=50).comparisons[0].metrics["AP"].high < 0


def test_masks_are_sized_by_themselves():
    masks = np.zeros((2, SIDE, SIDE), bool)
    masks[0, :30, :30], masks[1, :30, :21] = True, True  # IoU 0.7, which meets 5 thresholds
    shared = {"labels": [1], "boxes": [[0, 0, 100, 100]]}
    images = [({**shared, "scores": [0.9], "masks": masks[1:]}, {**shared, "masks": masks[:1]})]
    metrics = fed(images, iou_type="segm").result().metrics
    assert (metrics["APs"], metrics["APl"]) == (pytest.approx(0.5), None)
    with pytest.raises(snellen.InputError, match="its mask has size"):
        fed([(images[0][0], {**shared, "masks": masks[:1, :50]})], iou_type="segm").result()


def test_poses():
    pose = {"labels": [1], "boxes": [[0, 0, 99, 99]], "area": [9000]}
    pose["keypoints"] = np.reshape(points((0, 0, 99, 99), 17), (1, 17, 3))
    assert fed([(pose | {"scores": [1]}, pose)], iou_type="keypoints").result().metrics["AP"] == 1


def test_box_format_describes_both_lists():
    box = {"labels": [1], "boxes": [[50, 50, 20, 20]]}
    assert fed([(box | {"scores": [1]}, box)], box_format="cxcywh").result().metrics["APs"] == 1


def test_labels_name_the_classes_and_voc_takes_difficult():
    target = {"labels": [1, 1], "boxes": [[0, 0, 9, 9], [50, 50, 70, 70]], "difficult": [0, 1]}
    images = [({"labels": [1], "boxes": [[0, 0, 9, 9]], "scores": [1]}, target)]
    result = fed(images, benchmark="voc", labels=["cat", "dog", "owl"]).result()
    assert result.classes == {"cat": None, "dog": 1, "owl": None}
    assert not result.warnings


def test_scalars_leave_out_what_is_undefined():
    scalars = snellen.score("coco", dataset(thing((0, 0, 9, 9))), [found((0, 0, 9, 9), 1)]).scalars(
        "val/"
    )
    assert scalars["val/APs"] == 1 and "val/APl" not in scalars
    assert {type(value) for value in scalars.values()} == {float}


def test_nothing_collected_gives_no_scalars():
    assert fed([]).result().scalars() == fed([], TRUTH).result(seen_only=True).scalars() == {}


def test_a_part_of_the_images_warns_unless_only_those_are_scored():
    evaluator = fed(pairs()[:38], TRUTH)
    assert "seen_only=True" in message(evaluator.result(), "images_without_predictions")
    seen = evaluator.result(seen_only=True)
    assert seen.metrics == fed(pairs()[:38]).result().metrics
    assert codes(seen) == ["seen_only"]


def test_an_image_that_came_without_detections_was_seen():
    truth = dataset(*(thing((0, 0, 9, 9), image=key) for key in (1, 2, 3)), images=(1, 2, 3))
    evaluator = fed(pairs(truth, [found((0, 0, 9, 9), 1)])[:2], truth)
    assert evaluator.result(seen_only=True).metrics["AR100"] == 0.5


GOOD = {"boxes": [[0, 0, 9, 9]], "labels": [1]}
OUTPUT = GOOD | {"scores": [0.5]}


@pytest.mark.parametrize(
    ("outputs", "targets", "said"),
    [
        ([OUTPUT], None, "has no targets"),
        ([OUTPUT], [GOOD, GOOD], "1 outputs for 2 targets"),
        ([GOOD], [OUTPUT], "outputs first"),
        ([OUTPUT], GOOD, "not a list of dicts"),
        ([OUTPUT], [{"boxes": GOOD["boxes"]}], "has no labels"),
        ([OUTPUT], [GOOD | {"labels": [1, 2]}], "<targets>: image 0 of the batch: boxes"),
        ([OUTPUT], [GOOD | {"boxes": [[0, 0, 9, np.nan]]}], "NaN"),
        ([OUTPUT], [GOOD | {"boxes": [[50, 50, 9, 9]]}], "box_format"),
        ([OUTPUT], [GOOD | {"iscrowd": [0, 0]}], "one number for each object"),
        ([OUTPUT], [GOOD | {"image_id": [1, 2]}], "image_id is"),
        ([OUTPUT, OUTPUT | {"labels": [0.5]}], [GOOD] * 2, "image 1 of the batch row 0: labels"),
        ([OUTPUT] * 2, [GOOD, GOOD | {"area": [np.inf]}], "image 1 of the batch: area"),
        ([OUTPUT] * 2, [GOOD, GOOD | {"boxes": [[9, 9, 0, 0]]}], "image 1 of the batch: has a box"),
        ([OUTPUT] * 2, [GOOD, GOOD | {"image_id": 1}], "only some targets"),
    ],
)
def test_a_bad_batch_is_refused_and_leaves_nothing(outputs, targets, said):
    evaluator = snellen.Evaluator("coco")
    with pytest.raises(snellen.InputError, match=said):
        evaluator.update(outputs, targets)
    assert len(evaluator) == 0


def test_a_truth_file_needs_ids_and_other_benchmarks_need_a_truth():
    with pytest.raises(snellen.InputError, match="has no image_id"):
        fed(pairs(ids=False), TRUTH)
    with pytest.raises(snellen.InputError, match="give its truth"):
        snellen.Evaluator("cirr")


def test_a_misreading_is_not_answered_with_an_option_that_targets_refuse():
    images = [(output | {"labels": output["labels"] + 1}, target) for output, target in pairs()]
    text = message(fed(images).result(), "likely_misread")
    assert "one too high" in text and "--class-offset" not in text


def test_what_else_a_target_holds_is_passed_over(tmp_path):
    images = [(output, target | {"file_name": tmp_path}) for output, target in pairs()]
    assert fed(images).result().metrics == fed(pairs()).result().metrics


def test_both_lists_in_fractions_are_named():
    images = [[one | {"boxes": one["boxes"] / SIDE} for one in pair] for pair in pairs()]
    assert "boxes_in_fractions" in codes(fed(images, benchmark="voc").result())


@pytest.mark.parametrize("box_format", ["xywh", "cxcywh"])
def test_corners_under_another_box_format_are_named(box_format):
    result = fed(pairs(), box_format=box_format).result()
    assert "drop box_format" in message(result, "likely_misread")


def test_large_objects_are_not_taken_for_corners():
    boxes = [(20 + n, 50 - n, 140 - n, 120 + n) for n in range(30)]  # each side exceeds x and y
    targets = [{"boxes": [box], "labels": [1]} for box in boxes]
    images = [(one | {"scores": [1 / n]}, one) for n, one in enumerate(targets, 1)]
    assert codes(fed(images, box_format="xywh").result()) == []


@pytest.mark.parametrize(
    ("iou_type", "shapes", "said"),
    [
        ("segm", {"masks": np.linspace(-9, 9, 16).reshape(1, 4, 4)}, "masks > 0"),
        ("keypoints", {"keypoints": np.ones((1, 6, 2))}, r"has shape \(1, 6, 2\)"),
        ("keypoints", {"keypoints": np.ones((1, 3, 17))}, r"has shape \(1, 3, 17\)"),
    ],
)
def test_shapes_that_would_be_misread_are_refused(iou_type, shapes, said):
    target = shapes | {"labels": [1]}
    with pytest.raises(snellen.InputError, match=said):
        fed([(target | {"scores": [0.9]}, target)], iou_type=iou_type)
