"""HICO-DET's rules, on values that can be worked out by hand."""

import pytest

import snellen
from tests.benchmarks.hoi.cases import (
    BICYCLE,
    BIKE,
    FAR,
    HOLD,
    HORSE,
    LEFT,
    NO_INTERACTION,
    OTHER_BIKE,
    RIDE,
    RIGHT,
    WASH,
    codes,
    image,
    refusal,
    saved,
)

AIRPLANE = 4
RIDING = (LEFT, BIKE, BICYCLE, RIDE)
WASHING = (RIGHT, OTHER_BIKE, BICYCLE, WASH)  # a rare class
IDLE = image("idle", (LEFT, BIKE, HORSE, NO_INTERACTION))


def score(truth, predictions, **options):
    return snellen.score("hicodet", truth, predictions, **options)


def ride_ap(truth, predictions, **options):
    return score([*truth, IDLE], predictions, **options).classes["ride bicycle"]


def test_a_false_positive_above_the_hit_halves_precision():
    guesses = image("a", (FAR, BIKE, BICYCLE, RIDE, 0.9), (*RIDING, 0.8))
    assert ride_ap([image("a", RIDING)], [guesses]) == pytest.approx(1 / 2)


def test_a_recall_of_three_tenths_misses_the_published_level():
    truth = [image(str(n), RIDING) for n in range(10)]
    guesses = [image(str(n), (*RIDING, 0.9)) for n in range(3)]
    assert ride_ap(truth, guesses) == pytest.approx(3 / 11)
    assert ride_ap(truth, guesses, ap="exact-tenths") == pytest.approx(4 / 11)
    assert ride_ap(truth, guesses, ap="all-points") == pytest.approx(3 / 10)


def test_qpic_keeps_100_predictions_counting_those_of_no_class():
    ids = {"object_ids": "coco80", "verb_ids": "0-based"}
    eat_bicycle = (LEFT, BIKE, BICYCLE, 23, 0.9)
    guesses = [image("a", *[eat_bicycle] * 100, (*RIDING, 0.5))]
    result = score([image("a", RIDING), IDLE], guesses, all_protocols=True, **ids)
    assert (result.metrics["qpic.map"], result.metrics["diag-hoi.map"]) == (0, 1)
    assert {"over_limit", "unknown_category"} <= codes(result)


def test_only_the_matlab_protocols_count_empty_images_and_known_object_spares_them():
    truth = [image("a", RIDING), image("empty")]
    guesses = [image("a", (*RIDING, 0.5)), image("empty", (*RIDING, 0.9))]
    assert ride_ap(truth, guesses, protocol="qpic") == 1
    assert ride_ap(truth, guesses, protocol="official") == pytest.approx(1 / 2)
    assert ride_ap(truth, guesses, protocol="known-object") == 1


def test_official_takes_predicted_boxes_as_zero_based():
    # A box of 3 by 3 pixels, moved by one both ways, has an IoU of 4 / 14.
    truth = [image("a", (LEFT, [11, 11, 13, 13], BICYCLE, RIDE))]
    guesses = [image("a", (LEFT, [10, 10, 12, 12], BICYCLE, RIDE, 0.5))]
    assert (ride_ap(truth, guesses, protocol="official"), ride_ap(truth, guesses)) == (1, 0)


def test_the_matlab_protocols_say_what_they_lack():
    truth, guesses = [image("a", RIDING), IDLE], [image("a", (*RIDING, 0.5))]
    assert {"not_comparable", "known_from_boxes"} <= codes(
        score(truth, guesses, protocol="known-object")
    )
    assert "not_comparable" not in codes(score([*truth, image("b")], guesses, protocol="official"))


def test_a_truth_without_no_interaction_allows_only_diag_hoi():
    truth, guesses = [image("a", RIDING)], [image("a", (*RIDING, 0.5))]
    assert score(truth, guesses).protocol == "diag-hoi"
    assert refusal("hicodet", truth, guesses, protocol="qpic").code == "wrong_protocol"


def test_pair_nms_removes_a_repeat_that_outranks_another_hit():
    truth = [image("a", RIDING, (RIGHT, OTHER_BIKE, BICYCLE, RIDE))]
    guesses = [image("a", (*RIDING, 0.9), (*RIDING, 0.8), (RIGHT, OTHER_BIKE, BICYCLE, RIDE, 0.7))]
    assert ride_ap(truth, guesses) == pytest.approx((6 + 5 * 2 / 3) / 11)
    assert ride_ap(truth, guesses, pair_nms=True) == 1


def test_subsets_take_ids_names_and_tuples(tmp_path):
    truth, guesses = [image("a", RIDING, WASHING)], [image("a", (*RIDING, 0.9))]
    subsets = {
        "ids": [18],
        "names": ["Wash_bicycle", "ride bicycle"],
        "tuples": [(0, BICYCLE, WASH)],
    }
    named = score(truth, guesses, subsets=subsets)
    assert [named.metrics[f"subset.{name}"] for name in subsets] == [1, 0.5, 0]
    (tmp_path / "unseen.txt").write_text("wash bicycle\r\n")
    listed = score(truth, guesses, subsets=tmp_path / "unseen.txt")
    assert (listed.metrics["subset.unseen"], listed.metrics["subset.rest"]) == (0, 1)
    assert listed.signature != named.signature
    assert refusal("hicodet", truth, guesses, subsets=[600]).code == "bad_class"


def test_a_list_of_one_class_a_line_takes_tuples(tmp_path):
    truth, guesses = [image("a", RIDING, WASHING)], [image("a", (*RIDING, 0.9))]
    (tmp_path / "seen.txt").write_text(f"{(0, BICYCLE, RIDE)}\r\n {(0, BICYCLE, HOLD)},\r\n0\r\n")
    metrics = score(truth, guesses, subsets=tmp_path / "seen.txt").metrics
    assert (metrics["subset.seen"], metrics["subset.rest"]) == (1, 0)


def test_diag_hois_companions_are_found_beside_its_truth(tmp_path):
    truth = saved(tmp_path / "gt.pkl", [image("a", RIDING, WASHING)])
    guesses = [image("a", (*RIDING, 0.9))]
    assert score(truth, guesses).metrics["rare"] == 0
    saved(tmp_path / "rare_triplets.pkl", [(0, BICYCLE, RIDE), (0, BICYCLE, 0)])
    saved(tmp_path / "sum_gts_filtered.pkl", {(0, BICYCLE, RIDE): 2, (0, BICYCLE, WASH): 1})
    result = score(tmp_path, guesses)
    assert (result.metrics["rare"], result.metrics["non_rare"]) == (1, 0)
    assert "class_counts_differ" in codes(result)


def test_tied_scores_go_by_image_and_their_range_is_given():
    truth = [image("a", WASHING), image("b", RIDING)]
    guesses = [image("b", (*RIDING, 0.5)), image("a", (*RIDING, 0.5), (*WASHING, 0.5))]
    result = score(truth, guesses)
    assert result.classes["ride bicycle"] == pytest.approx(1 / 2)
    assert result.rules.tie_range(result.evidence)["map"] == pytest.approx((3 / 4, 1))
    assert "tied_scores" in codes(result)


def test_identical_truths_are_reported():
    result = score([image("a", RIDING, RIDING)], [image("a", (*RIDING, 0.9), (*RIDING, 0.8))])
    assert result.metrics["mean_max_recall"] == 0.5
    assert "identical_truths" in codes(result)


def test_corrected_rare_means_keep_a_class_without_a_hit():
    # Two rare classes: wash bicycle is found, and wash airplane has only a wrong prediction.
    truth = [image("a", WASHING, (LEFT, BIKE, AIRPLANE, WASH))]
    guesses = [image("a", (*WASHING, 0.9), (FAR, FAR, AIRPLANE, WASH, 0.8))]
    corrected = snellen.diagnose("hicodet", truth, guesses).metrics
    published = snellen.diagnose("hicodet", truth, guesses, as_published=True).metrics
    assert (corrected["fix_rare.none"], published["fix_rare.none"]) == (0.5, 1)
    assert corrected["fix_rare.missing"] == corrected["fix_rare.fn"] == 1
    assert corrected["fix_non_rare.none"] is corrected["action_map"] is None


def test_an_image_without_predictions_is_missed_unless_as_published():
    truth, guesses = [image("a", RIDING), image("b", RIDING)], [image("a", (*RIDING, 0.9))]
    corrected = snellen.diagnose("hicodet", truth, guesses)
    published = snellen.diagnose("hicodet", truth, guesses, as_published=True).metrics
    assert (corrected.metrics["errors.missed_truth"], corrected.metrics["fix.missing"]) == (1, 1)
    assert published["errors.missed_truth"] == 0
    assert published["fix.missing"] == pytest.approx(6 / 11)
    assert "images_without_predictions" in codes(corrected)


def test_corrected_pair_metrics_count_images_that_the_pair_file_lacks():
    # Image a draws one pair twice, once for each verb. Image b is absent from the pair file.
    redrawn = ([11, 11, 50, 110], BIKE, BICYCLE, HOLD)
    truth, guesses = [image("a", RIDING, redrawn), image("b", RIDING)], [image("a", (*RIDING, 0.9))]
    box_pairs = [
        {"h_box": LEFT, "o_box": BIKE, "o_label": BICYCLE, "hoi_score_inter": 0.9},
        {"h_box": FAR, "o_box": BIKE, "o_label": BICYCLE, "hoi_score_inter": 0.1},
    ]
    pairs = [{"filename": "a", "box_pairs": box_pairs}]
    names = [
        "pair.recall",
        "pair.merged_recall",
        "pair.precision",
        "pair.per_image",
        "no_interaction_ap",
    ]
    for published, values in (
        (False, [2 / 3, 1 / 2, 1 / 2, 1, 1]),
        (True, [1, 1, 1 / 2, 2, 101 / 110]),
    ):
        result = snellen.diagnose("hicodet", truth, guesses, pairs=pairs, as_published=published)
        assert [result.metrics[name] for name in names] == pytest.approx(values)
        assert "missing_pairs" in codes(result)


def test_a_wrong_verb_that_outscores_the_right_one_is_a_confusion():
    wrong = [(LEFT, BIKE, BICYCLE, HOLD, 0.9), (RIGHT, OTHER_BIKE, BICYCLE, HOLD, 0.1)]
    guesses = [image("a", *wrong, (*RIDING, 0.5), (*WASHING, 0.5))]
    result = score([image("a", RIDING, WASHING)], guesses)
    blocks = result.rules.diagnose(result.evidence, result.rules.options()).blocks
    (table,) = (block for block in blocks if getattr(block, "title", "") == "Most confused verbs")
    assert table.rows == [["ride", "hold", 1, 1.0]]


@pytest.mark.parametrize(
    ("first", "second", "fixed"), [("hw", "", 1), ("h", "w", 1), ("wh", "", 0.5)]
)
def test_a_mended_prediction_keeps_its_place_among_tied_scores(first, second, fixed):
    tied = {"h": (LEFT, BIKE, BICYCLE, HOLD, 0.5), "w": (FAR, FAR, BICYCLE, RIDE, 0.5)}
    guesses = [image("a", *map(tied.get, first)), image("idle", *map(tied.get, second))]
    metrics = snellen.diagnose("hicodet", [image("a", RIDING), IDLE], guesses).metrics
    assert metrics["fix.action"] == pytest.approx(fixed / 2)  # the other class has no prediction
