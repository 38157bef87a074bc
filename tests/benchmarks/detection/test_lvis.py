import json

import numpy as np
import pytest

import snellen
from tests.benchmarks.coco.scenes import codes, dataset, found, message, thing

A, FAR = (0, 0, 40, 40), (100, 100, 40, 40)


def federated(*things, negative=(), incomplete=()):
    """Two images. The lists are those of image 2; classes 1 to 3 are rare, common and frequent."""
    truth = dataset(*things, images=(1, 2))
    truth["images"][0] |= {"neg_category_ids": [], "not_exhaustive_category_ids": []}
    truth["images"][1] |= {"neg_category_ids": negative, "not_exhaustive_category_ids": incomplete}
    for category, frequency in zip(truth["categories"], "rcf", strict=True):
        category["frequency"] = frequency
    return truth


def ap(truth, results, **options):
    return snellen.score("lvis", truth, results, **options).metrics["AP"]


@pytest.mark.parametrize(
    ("name", "file", "options"),
    [
        ("boxes", "boxes", {}),
        ("boxes_fixed", "boxes", {"protocol": "fixed"}),
        ("masks", "masks", {"iou_type": "segm"}),
    ],
)
def test_the_official_evaluators_numbers(data, name, file, options):
    folder = data / "lvis"
    result = snellen.score(
        "lvis", folder / "val_100.json.gz", folder / f"{file}.json.gz", **options
    )
    expected = json.loads((folder / "expected.json").read_text())[name]
    assert list(result.metrics) == list(expected)
    assert result.metrics == pytest.approx(expected, abs=1e-12)
    assert not result.warnings


@pytest.mark.parametrize(("negative", "expected"), [([], 1), ([2], 1), ([1], 0.5)])
def test_a_detection_is_false_only_where_its_class_is_known_to_be_absent(negative, expected):
    results = [found(A, 0.9, image=2), found(A, 0.8)]
    assert ap(federated(thing(A), negative=negative), results) == expected


@pytest.mark.parametrize(("incomplete", "expected"), [([], 0.5), ([1], 1)])
def test_a_class_that_is_not_exhaustive_has_hits_but_no_false_detections(incomplete, expected):
    results = [found(FAR, 0.9, image=2), found(A, 0.8, image=2)]
    assert ap(federated(thing(A, image=2), incomplete=incomplete), results) == expected


@pytest.mark.parametrize("other", [2, 99])
def test_the_cap_of_an_image_counts_detections_that_are_then_left_out(other):
    results = [found(FAR, 1 - place / 1000, other) for place in range(300)] + [found(A, 0.1)]
    truth = federated(thing(A))
    capped = snellen.score("lvis", truth, results)
    assert capped.metrics["AP"] == ap(truth, results, classes=[1]) == 0
    assert "--protocol fixed" in message(capped, "cap_cuts_hits")
    assert ap(truth, results[1:]) == ap(truth, results, protocol="fixed") == 1


@pytest.mark.parametrize(("before", "expected"), [(9_999, 1), (10_000, 0)])
def test_fixed_ap_keeps_ten_thousand_of_a_class_over_all_images(before, expected):
    rows = np.array([[2, *FAR, 0.9, 1]] * before + [[1, *A, 0.1, 1]])
    assert ap(federated(thing(A)), rows, protocol="fixed") == expected


def test_each_frequency_has_its_own_mean():
    result = snellen.score("lvis", federated(thing(A), thing(A, 2)), [found(A, 0.9)])
    assert [result.metrics[key] for key in ("AP", "APr", "APc", "APf")] == [0.5, 1, 0, None]
    assert result.rules.support(result.evidence)["APf"] == 0


def test_a_crowd_is_an_ordinary_object():
    result = snellen.score("lvis", federated(thing(A), thing(FAR, 2, iscrowd=1)), [found(A, 0.9)])
    assert result.metrics["AP"] == 0.5
    assert "crowds_as_objects" in codes(result)


def test_shapes_without_area_are_passed_over():
    truth = federated(thing(A), thing(FAR, 2, area=0))
    assert ap(truth, [found((5, 5, 0, 9), 0.9), found(A, 0.8)]) == 1


def test_a_truth_without_the_lists_is_labelled_for_every_class():
    truth = dataset(thing(A), images=(1, 2))
    result = snellen.score("lvis", truth, [found(A, 0.9, image=2), found(A, 0.8)])
    assert (result.metrics["AP"], result.metrics["APr"]) == (0.5, None)
    assert codes(result) == ["not_federated"]


def test_the_lists_are_part_of_the_truths_fingerprint():
    truths = [
        federated(thing(A), **lists) for lists in ({}, {"negative": [1]}, {"incomplete": [1]})
    ]
    assert len({snellen.score("lvis", truth, []).signature for truth in truths}) == 3


@pytest.mark.parametrize("benchmark", ["coco", "voc"])
def test_other_rules_point_to_lvis(benchmark):
    result = snellen.score(benchmark, federated(thing(A)), [found(A, 0.9)])
    assert "snellen score lvis" in message(result, "lvis_truth")


def test_classes_cannot_be_pooled():
    with pytest.raises(snellen.InputError, match="--class-agnostic"):
        ap(federated(thing(A)), [], class_agnostic=True)
