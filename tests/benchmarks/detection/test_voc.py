import json

import pytest

import snellen
from tests.benchmarks.coco.scenes import codes, dataset, found, thing
from tests.paths import CASES

A, FAR = (0, 0, 99, 99), (120, 120, 39, 39)


def score(things, results, **options):
    return snellen.score("voc", dataset(*things), results, **options)


def assert_golden(result, expected):
    assert result.metrics == pytest.approx({"mAP": expected["mAP"]}, abs=1e-12)
    assert result.classes == pytest.approx(expected["classes"], abs=1e-12)


@pytest.mark.parametrize("protocol", ["voc12", "voc07"])
def test_the_devkit_gives_detectron2s_numbers(protocol):
    case = CASES / "voc"
    files = case / "devkit.zip", case / "results.zip"
    result = snellen.score("voc", *files, split="test", protocol=protocol)
    assert_golden(result, json.loads((case / "expected.json").read_text())[protocol])


@pytest.mark.parametrize("protocol", ["voc12", "voc07"])
def test_real_files_give_detectron2s_numbers(data, protocol):
    folder = data / "voc"
    files = folder / "pascal_voc.zip", folder / "detections_corners.zip"
    result = snellen.score("voc", *files, labels=folder / "voc.names", protocol=protocol)
    assert_golden(result, json.loads((folder / "expected.json").read_text())[protocol])


@pytest.mark.parametrize(("width", "expected"), [(49, 0), (49.1, 1)])
def test_both_ends_are_pixels_and_a_match_is_above_a_half(width, expected):
    # A covers 100 by 100 pixels, so a width of 49 covers exactly half of it.
    assert score([thing(A)], [found((0, 0, width, 99), 1)]).metrics["mAP"] == expected


def test_a_detection_has_no_second_choice():
    # Both detections overlap A most. The second also overlaps its twin by 0.9, yet is false.
    things, results = [thing(A), thing((0, 0, 89, 99))], [found(A, 0.9), found(A, 0.8)]
    assert score(things, results).metrics["mAP"] == 0.5
    assert snellen.score("coco", dataset(*things), results).metrics["AP50"] == 1


@pytest.mark.parametrize("flag", ["iscrowd", "ignore"])
def test_a_difficult_object_absorbs_every_detection_that_overlaps_it_most(flag):
    things = [thing(A, **{flag: 1}), thing((0, 0, 89, 99)), thing(FAR)]
    result = score(things, [found(A, 0.9), found(A, 0.8), found(FAR, 0.7)])
    assert result.metrics["mAP"] == 0.5  # one of two objects, and no false detection before it
    assert "taken_as_difficult" in codes(result)


def test_a_difficult_object_is_no_crowd():
    # A small box inside a crowd would be absorbed. Here it is false, and comes first.
    results = [found((0, 0, 20, 20), 0.9), found(FAR, 0.8)]
    assert score([thing(A, iscrowd=1), thing(FAR)], results).metrics["mAP"] == 0.5


def test_a_class_without_a_counted_object_leaves_the_mean():
    result = score([thing(A), thing(FAR, 2, ignore=1)], [found(A, 0.9), found(A, 0.8, 3)])
    assert result.metrics["mAP"] == 1
    assert result.classes == {"class 1": 1, "class 2": None, "class 3": None}


def test_a_recall_of_three_tenths_misses_the_fourth_of_the_eleven_points():
    things = [thing((20 * place, 0, 10, 10)) for place in range(10)]
    results = [found(one["bbox"], 0.9 - place / 10) for place, one in enumerate(things[:3])]
    assert score(things, results, protocol="voc07").metrics["mAP"] == pytest.approx(3 / 11)
    assert score(things, results).metrics["mAP"] == pytest.approx(0.3)


def test_there_is_no_cap():
    results = [found(FAR, 1 - place / 1000) for place in range(199)] + [found(A, 0.1)]
    assert score([thing(A)], results).metrics["mAP"] == pytest.approx(1 / 200)


def test_an_overlap_of_exactly_a_half_is_diagnosed_as_poor_location():
    metrics = snellen.diagnose("voc", dataset(thing(A)), [found((0, 0, 49, 99), 1)]).metrics
    assert (metrics["errors.loc"], metrics["fix.none"], metrics["fix.loc"]) == (1, 0, 1)


def test_cocos_rules_point_to_voc_where_objects_are_difficult():
    files = CASES / "voc" / "devkit.zip", CASES / "voc" / "results.zip"
    assert "difficult_objects" in codes(snellen.score("coco", *files, split="test"))


def test_masks_are_refused():
    with pytest.raises(snellen.InputError, match="--iou-type"):
        score([thing(A)], [], iou_type="segm")
