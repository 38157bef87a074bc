"""Each rule, on a value that a reader can work out."""

import pytest

import snellen
from tests.benchmarks.coco.scenes import codes, dataset, found, message, points, rle, thing

A, B, FAR = (0, 0, 40, 40), (100, 100, 40, 40), (150, 0, 40, 40)


def metrics(truth, results, **options):
    return snellen.score("coco", truth, results, **options).metrics


def test_a_false_positive_above_the_only_hit_halves_ap():
    assert metrics(dataset(thing(A)), [found(FAR, 0.9), found(A, 0.8)])["AP"] == pytest.approx(0.5)


def test_half_the_objects_found_reach_51_of_the_101_recall_levels():
    assert metrics(dataset(thing(A), thing(B)), [found(A, 0.9)])["AP"] == pytest.approx(51 / 101)


def test_an_overlap_counts_at_the_thresholds_that_it_reaches():
    # IoU is 29 / 40 = 0.725: enough for 0.50 to 0.70, which is five of the ten.
    ours = metrics(dataset(thing(A)), [found((0, 0, 29, 40), 0.9)])
    assert (ours["AP"], ours["AP50"], ours["AP75"]) == pytest.approx((0.5, 1, 0))


def test_a_crowd_absorbs_any_number_of_detections_inside_it():
    truth = dataset(thing(A), thing((100, 100, 100, 100), iscrowd=1))
    results = [found(B, 0.9), found((150, 150, 9, 9), 0.8), found(A, 0.1)]
    assert metrics(truth, results)["AP"] == pytest.approx(1)


def test_an_area_on_a_size_limit_belongs_to_both_sizes():
    ours = metrics(dataset(thing((0, 0, 32, 32))), [found((0, 0, 32, 32), 1)])
    assert (ours["APs"], ours["APm"], ours["APl"]) == (1, 1, None)


def test_a_raised_cap_is_honoured_and_signed():
    results = [found(FAR, 0.9)] * 100 + [found(A, 0.5)]
    assert metrics(dataset(thing(A)), results)["AP"] == 0
    raised = snellen.score("coco", dataset(thing(A)), results, max_dets=300)
    assert raised.metrics["AP"] == pytest.approx(1 / 101)
    assert [raised.metrics[name] for name in ("AR1", "AR10", "AR300")] == [0, 0, 1]
    assert "max-dets:1,10,300" in raised.signature


def test_the_default_caps_spelt_out_leave_the_signature_alone():
    scene = dataset(thing(A)), [found(A, 1)]
    spelt = snellen.score("coco", *scene, max_dets="100,1,10", iou_type="bbox", protocol="coco")
    assert spelt.signature == snellen.score("coco", *scene).signature


def test_tied_scores_go_by_image_id_as_a_number():
    # Image 9's miss comes before image 10's hit, also when the ids are text.
    truth = dataset(thing(A, image="10"), images=["10", "9"])
    result = snellen.score("coco", truth, [found(A, 0.5, image="10"), found(A, 0.5, image="9")])
    assert result.metrics["AP"] == pytest.approx(0.5)
    assert result.rules.tie_range(result.evidence)["AP"] == pytest.approx((0.5, 1))


def test_classes_are_named_and_one_without_objects_is_undefined():
    result = snellen.score("coco", dataset(thing(A), thing(B, 2)), [found(A, 1), found(A, 1, 3)])
    assert result.classes == {"class 1": 1, "class 2": 0, "class 3": None}


def test_tflite_counts_a_class_with_detections_only_and_says_so():
    result = snellen.score(
        "coco", dataset(thing(A)), [found(A, 1), found(B, 1, 2)], protocol="tflite"
    )
    assert result.metrics["mAP"] == 0.5
    text = message(result, "differs_from_coco")
    assert "COCO's AP is 1.0000" in text and "1 class with detections only (class 2)" in text


def test_tflite_names_dropped_images_crowds_and_objects_past_the_edge():
    truth = dataset(thing(A), thing(B, iscrowd=1), thing((190, 0, 20, 20)), images=[1, 2])
    results = [found(A, 0.5), found(A, 0.9, image=2)]
    result = snellen.score("coco", truth, results, protocol="tflite")
    text = message(result, "differs_from_coco")
    assert all(part in text for part in ("drops 1 image", "1 crowd region", "1 object past"))
    assert "objects_past_edge" in codes(result)


def test_masks_are_compared_and_not_their_boxes():
    truth = dataset(thing(A, segmentation=rle((0, 0, 40, 10))))
    results = [found(A, 1, segmentation=rle((0, 30, 40, 10)))]
    assert metrics(truth, results)["AP"] == 1
    assert metrics(truth, results, iou_type="segm")["AP"] == 0


def test_other_skeletons_need_their_own_sigmas():
    truth = dataset(thing(A, keypoints=[10, 10, 2]))
    results = [found(A, 1, keypoints=[18, 10, 1])]
    with pytest.raises(snellen.InputError, match="give 1 values with --sigmas"):
        metrics(truth, results, iou_type="keypoints")
    # OKS = exp(-8² / (8 * 0.1² * 1600)) = 0.607: three thresholds.
    assert metrics(truth, results, iou_type="keypoints", sigmas=[0.1])["AP"] == pytest.approx(0.3)


def test_keypoints_without_an_area_warn():
    truth = dataset(thing(A, keypoints=points(A, 17), area=None))
    result = snellen.score(
        "coco", truth, [found(A, 1, keypoints=points(A, 17))], iou_type="keypoints"
    )
    assert result.metrics["AP"] == 1 and "missing_area" in codes(result)


def test_annotation_ids_that_mislead_pycocotools_are_scored_and_named():
    truth = dataset(thing(A, id=0), thing(B, id=0))
    result = snellen.score("coco", truth, [found(A, 1), found(B, 1)])
    assert result.metrics["AP"] == 1
    assert codes(result) == ["annotation_id_zero", "repeated_annotation_ids"]


def test_an_object_of_negative_area_is_ignored_aloud():
    result = snellen.score("coco", dataset(thing(A), thing(B, area=-4)), [found(A, 1)])
    assert result.metrics["AP"] == 1 and codes(result) == ["impossible_area"]


def test_no_detections_score_zero_with_a_warning():
    result = snellen.score("coco", dataset(thing(A)), [])
    assert result.metrics["AP"] == 0 and codes(result) == ["no_detections"]


@pytest.mark.parametrize(
    "options",
    [
        {"protocol": "tflite", "iou_type": "segm"},
        {"protocol": "tflite", "max_dets": 5},
        {"keep_empty_images": True},
        {"max_dets": 0},
        {"sigmas": [0.1]},
        {"iou_typ": "bbox"},
        {"iou_type": "mask"},
    ],
)
def test_an_option_that_cannot_apply_is_refused(options):
    with pytest.raises(snellen.InputError) as caught:
        metrics(dataset(thing(A)), [], **options)
    assert caught.value.code == "bad_option"
