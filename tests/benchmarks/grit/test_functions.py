"""The public per-sample metrics, on values that can be worked out by hand."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pycocotools import mask as coco_mask

from snellen import InputError, grit
from snellen.benchmarks.grit import answers, masks
from snellen.metrics import rle
from tests.benchmarks.grit.records import BOX, GRIT

VECTORS = json.loads((GRIT / "vectors.json").read_text())


def stripe(start, stop, size=(10, 10)):
    mask = np.zeros(size, bool)
    mask[:, start:stop] = True
    return mask


def person(*points):
    """Labelled from the nose on."""
    return np.array([(*point, 2) for point in points] + [(0, 0, 0)] * (17 - len(points)), float)


def test_a_category_must_be_the_first_true_word_exactly():
    assert grit.categorization_score("dog", "dog") == 1
    assert grit.categorization_score("Dog", "dog") == 0
    assert grit.categorization_score("puppy", ["dog", "puppy"]) == 0


def test_vqa_compares_normalised_answers():
    assert grit.vqa_score("Two dogs.", ["2 dogs", "two dogs", "cats"]) == 2 / 3


def test_unpaired_boxes_on_either_side_enter_the_divisor():
    half, elsewhere, further = [0, 0, 10, 5], [50, 50, 60, 60], [80, 80, 90, 90]
    assert grit.localization_score([half], [BOX]) == pytest.approx(1 / 2)
    assert grit.localization_score([half, elsewhere], [BOX, further]) == pytest.approx(1 / 6)
    assert grit.localization_score([], []) == 1
    assert grit.localization_score(np.zeros((0, 4)), [BOX]) == 0


def test_a_referred_object_needs_more_than_half_from_the_first_box():
    assert grit.refexp_score([[0, 0, 10, 5.1], [50, 50, 60, 60]], [BOX]) == 1
    assert grit.refexp_score([[0, 0, 10, 5], BOX], [BOX]) == 0


def test_stuff_is_merged_and_things_are_not():
    halves, whole = [stripe(0, 2), stripe(2, 4)], [stripe(0, 4)]
    assert grit.segmentation_score(halves, whole) == pytest.approx(1 / 4)
    assert grit.segmentation_score(halves, whole, stuff=True) == pytest.approx(1)


def test_a_masks_size_may_be_an_array():
    mask = {"counts": [0, 40, 60], "size": np.array([10, 10])}
    assert grit.segmentation_score([mask], [stripe(0, 4)]) == pytest.approx(1)


def test_stuff_of_another_size_is_resized_and_then_merged():
    halves = [stripe(0, 4, (20, 20)), stripe(2, 4)]
    assert grit.segmentation_score(halves, [stripe(0, 4)], stuff=True) == pytest.approx(1)
    assert grit.segmentation_score(halves, [], stuff=True) == 0


@pytest.mark.parametrize(
    "mask",
    [
        {"counts": [20, 20, 60], "size": [10, 10]},
        {"counts": "d0d0l1", "shape": [10, 10]},
        {"counts": b"d0d0l1", "size": ["10", 10.0]},
        stripe(2, 4)[None].astype(np.uint8) * 255,
    ],
)
def test_a_mask_may_come_in_any_usual_form(mask):
    assert grit.segmentation_score([mask], [stripe(2, 4)]) == pytest.approx(1)


def test_keypoints_are_scaled_by_the_box_round_the_labelled_ones():
    # The box is 20 by 10. The nose, with sigma 0.026, is one pixel off; the eye is exact.
    expected = (np.exp(-1 / (8 * 0.026**2 * 200)) + 1) / 2
    score = grit.keypoint_score([person((1, 0), (20, 10))], [person((0, 0), (20, 10))])
    assert score == pytest.approx(expected)


def test_normals_may_be_vectors_or_colours():
    vectors = np.tile([0.0, 0.0, 2.0], (4, 5, 1))
    colours = np.full((4, 5, 3), (128, 128, 255), np.uint8)
    assert grit.normal_score(vectors, colours, protocol="corrected") == 1


@pytest.mark.parametrize(
    ("score", "predicted", "true", "code"),
    [
        (grit.categorization_score, ["dog"], "dog", "bad_words"),
        (grit.vqa_score, "yes", "yes", "bad_words"),
        (grit.localization_score, BOX, [BOX], "bad_shape"),
        (grit.localization_score, [[0, 0, np.nan, 1]], [BOX], "not_finite"),
        (grit.localization_score, [BOX] * 5001, [BOX], "too_large"),
        (grit.refexp_score, [BOX], [], "bad_truth"),
        (grit.keypoint_score, [], [person()], "bad_truth"),
        (grit.segmentation_score, [stripe(0, 1) * 0.7], [], "bad_mask"),
        (grit.segmentation_score, stripe(0, 1), [], "bad_shape"),
        (grit.segmentation_score, [{"counts": "5", "size": [2, 3]}], [], "bad_rle"),
        (grit.segmentation_score, [], [{"counts": "5", "size": [2, 3]}], "bad_rle"),
        (grit.normal_score, np.ones((3, 4, 5)), np.ones((4, 5, 3)), "bad_shape"),
        (grit.normal_score, np.ones((5, 4, 3)), np.ones((4, 5, 3)), "wrong_size"),
    ],
)
def test_values_that_would_score_wrongly_are_refused(score, predicted, true, code):
    with pytest.raises(InputError) as error:
        score(predicted, true)
    assert error.value.code == code


@pytest.mark.parametrize("case", VECTORS["rle"])
def test_masks_encode_as_officially(case):
    pixels = np.array([list(row) for row in case["rows"]]) == "1"
    assert masks.from_pixels(pixels).as_json() == {"counts": case["counts"], "size": case["size"]}


@given(arrays(bool, st.tuples(st.integers(1, 3), st.integers(1, 40), st.integers(1, 40))))
def test_encoding_equals_pycocotools_and_a_union_equals_the_drawn_one(stack):
    encoded = [masks.from_pixels(pixels) for pixels in stack]
    assert encoded[0].counts.encode() == coco_mask.encode(np.asfortranarray(stack[0]))["counts"]
    assert np.array_equal(rle.to_array(*masks.union(encoded)), stack.any(axis=0))


def test_real_masks_have_their_official_areas(data):
    samples = json.loads((data / "grit" / "history" / "samples_70.json").read_text())
    parsed = [answers.checked_masks(one["gt"]["masks"]) for one in samples["segmentation"]]
    areas = [" ".join(map(str, masks.measure(one).area)) for one in parsed]
    assert areas == VECTORS["real_mask_areas_samples_70"]


@pytest.mark.parametrize("top", [1, 255])
def test_colours_held_as_floats_are_not_read_as_vectors(top):
    true = np.tile([0.6, 0.0, 0.8], (4, 6, 1))
    assert grit.normal_score(true * top, true) == 1
    with pytest.raises(InputError, match="colours as floats"):
        grit.normal_score((true + 1) / 2 * top, true)


def test_masks_stacked_on_the_last_axis_are_refused():
    stack = np.ones((48, 64, 2), bool)
    with pytest.raises(InputError, match="transpose"):
        grit.segmentation_score(stack, stack)
    assert grit.segmentation_score(*[stack.transpose(2, 0, 1)] * 2) == pytest.approx(1)


def test_true_answers_may_be_an_array():
    assert grit.vqa_score("two", np.array(["2", "2", "3"])) == 2 / 3
