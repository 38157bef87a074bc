"""Precision and recall at a score threshold: as metrics, under a gate's rules, and as targets."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import snellen
from tests.benchmarks.coco.scenes import dataset, found, scenes, thing

BOX, ELSEWHERE = (10, 10, 40, 40), (120, 120, 40, 40)


def small():
    """Class 1 has three objects and class 2 one. At 0.5, three detections stay and two hit."""
    truth = dataset(
        thing(BOX), thing(BOX, image=2), thing(BOX, image=3), thing(ELSEWHERE, 2), images=(1, 2, 3)
    )
    results = [
        found(BOX, 0.9),
        found(BOX, 0.5, image=2),
        found(ELSEWHERE, 0.7, image=3),
        found(BOX, 0.4, image=3),
        found(ELSEWHERE, 0.2, 2),
    ]
    return truth, results


def crowd(images=200, seed=0):
    """Three objects an image. A detection of score s is right with probability s."""
    dice = np.random.default_rng(seed)
    things, results = [], []
    for image in range(1, images + 1):
        for place in range(3):
            box, score, label = (60 * place, 0, 40, 40), float(dice.uniform(0.3, 1)), 1 + place % 2
            things.append(thing(box, label, image))
            seen = box if dice.random() < score else (60 * place, 100, 40, 40)
            results.append(found(seen, score, label, image))
    return dataset(*things, images=range(1, images + 1)), results


def scaled(results, factor):
    return [one | {"score": one["score"] * factor} for one in results]


def test_a_threshold_adds_precision_recall_and_f1_overall_and_by_class():
    result = snellen.score("coco", *small(), score_threshold=0.5)
    expected = {"precision": 2 / 3, "recall": 2 / 4, "f1": 4 / 7, "recall.class 1": 2 / 3}
    assert {name: result.metrics[name] for name in expected} == pytest.approx(expected)
    assert (result.metrics["recall.class 2"], result.metrics["precision.class 2"]) == (0, None)
    assert "score-threshold:0.5" in result.signature
    assert "recall" not in snellen.score("coco", *small()).metrics


def test_they_have_intervals_and_slices_and_survive_saving(tmp_path):
    result = snellen.score(
        "coco", *crowd(), score_threshold=0.6, ci=True, slice_by="objects", resamples=100
    )
    for name in ("precision", "recall", "f1", "recall.class 2"):
        low, high = result.intervals[name]
        assert low < result.metrics[name] < high < low + 0.2
    assert result.slices[0].metrics["recall"] == result.metrics["recall"]  # the only slice
    result.save(tmp_path / "a.result")
    again = snellen.load(tmp_path / "a.result").with_intervals(resamples=100)
    assert again.intervals["recall"] == result.intervals["recall"]


@given(scenes(), st.sampled_from([0.2, 0.5, 0.6]), st.randoms())
def test_a_weight_repeats_an_image(scene, threshold, random):
    result = snellen.score("coco", *scene, score_threshold=threshold)
    rules, evidence = result.rules, result.evidence
    keep = np.array([random.random() < 0.6 for _ in evidence.ids])
    part = evidence.select(keep)
    weighted = rules.summariser(evidence, ["precision", "recall"])(2.0 * keep).metrics
    assert weighted == pytest.approx(
        rules.summariser(part, ["precision", "recall"])(part.ones()).metrics
    )


def test_halved_scores_keep_their_ap_but_fail_at_the_threshold():
    truth, results = crowd()
    pair, on_ap = (results, scaled(results, 0.5)), {"rule": {"metric": "AP", "max_drop": 0.01}}
    blind = snellen.gate(*pair, on_ap, truth=truth, resamples=100)
    assert blind.verdict == "pass" and "scores_shifted" in [one.code for one in blind.warnings]
    rules = {"rule": {"metric": ["precision", "recall"], "max_drop": 0.02}}
    seeing = snellen.gate(*pair, rules, truth=truth, score_threshold=0.8, resamples=100)
    assert [(one.name, one.verdict, one.new) for one in seeing.checks] == [
        ("precision", "unsure", None),  # nothing is kept
        ("recall", "fail", 0),
    ]
    assert "scores_shifted" not in [one.code for one in seeing.warnings]


def test_a_file_that_was_only_cut_at_a_higher_floor_has_not_shifted():
    truth, results = crowd()
    cut = [one for one in results if one["score"] > 0.45]
    rules = {"rule": {"metric": "AP", "max_drop": 0.1}}
    decision = snellen.gate(results, cut, rules, truth=truth, resamples=50)
    assert "scores_shifted" not in [one.code for one in decision.warnings]


def test_a_floor_or_a_ceiling_must_be_cleared_by_the_whole_interval():
    result = snellen.score("coco", *crowd(), score_threshold=0.6, ci=True, resamples=100)
    value, (low, high) = result.metrics["recall"], result.intervals["recall"]

    def verdict(**limit):
        rules = {"rule": {"metric": "recall", **limit}}
        decision = snellen.gate(result, result, rules, resamples=100)
        (check,) = decision.checks
        assert (check.new, check.low, check.high) == pytest.approx((value, low, high))
        assert f"against a {check.kind} of" in decision.to_junit()
        return decision.verdict

    limits = (low - 0.001, value - 0.001, high + 0.001)
    assert [verdict(min=limit) for limit in limits] == ["pass", "unsure", "fail"]
    assert [verdict(max=limit) for limit in limits] == ["fail", "unsure", "pass"]


def test_a_rule_can_guard_the_recall_of_each_class():
    truth, results = crowd()
    worse = [one | {"score": one["score"] / one["category_id"]} for one in results]
    rules = {"rule": {"metric": "recall", "class": "*", "max_drop": 0.05}}
    decision = snellen.gate(results, worse, rules, truth=truth, score_threshold=0.6, resamples=100)
    assert {one.name: one.verdict for one in decision.checks} == {
        "recall of class 1": "pass",
        "recall of class 2": "fail",
    }


def test_models_that_agree_on_few_objects_do_not_pass_a_small_margin():
    truth, results = crowd(images=30)
    other = [*results, found(ELSEWHERE, 0.01)]
    rules = {"rule": {"metric": "recall", "max_drop": 0.01}}
    decision = snellen.gate(results, other, rules, truth=truth, score_threshold=0.5, resamples=100)
    # One of 90 objects fixed and one broken, times Student's t for 30 images.
    assert decision.checks[0].low == pytest.approx(-2.045 * 2**0.5 / 90, rel=0.35)
    assert decision.verdict == "unsure"


@pytest.mark.parametrize(
    ("rule", "options", "words"),
    [
        ({"metric": "recall", "max_drop": 0.1}, {}, "add --score-threshold"),
        ({"metric": "AP", "min": 30}, {}, "a point is 0.01"),
        ({"metric": "AP", "min": 0.1}, {"score_threshold": float("nan")}, "give a score"),
    ],
)
def test_a_rule_that_cannot_be_meant_is_refused(rule, options, words):
    result = snellen.score("coco", *small())
    with pytest.raises(snellen.InputError, match=words):
        snellen.gate(result, result, {"rule": rule}, **options)


def test_results_at_other_thresholds_are_never_compared_on_them():
    plain, low, high = (
        snellen.score("coco", *small(), score_threshold=x) for x in (None, 0.3, 0.8)
    )
    assert snellen.compare(plain, low, resamples=50).comparisons[0].metrics["recall"].delta == 0
    unlike = snellen.compare(low, high, resamples=50)
    assert "AP" in unlike.metrics and "recall" not in unlike.metrics
    assert "unlike_thresholds" in [one.code for one in unlike.warnings]
    chosen = snellen.compare(low, high, score_threshold=0.5, resamples=50)
    assert chosen.comparisons[0].metrics["recall"].new == 0.5
    assert "recall.class 1" not in chosen.metrics


def test_compare_and_gate_score_plain_files(cli, tmp_path):
    truth, results = crowd(60)
    files = {"truth": truth, "a": results, "b": results[::2]}
    for name, content in files.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(content))
    truth, a, b = (tmp_path / f"{name}.json" for name in files)
    for path in (a, b):
        cli("score", "voc", truth, path, "-o", path.with_suffix(".result"))
    saved = [path.with_suffix(".result") for path in (a, b)]
    quick, scoring = ("--resamples", 50, "--json"), ("--truth", truth, "--benchmark", "voc")
    expected = cli("compare", *saved, *quick).json
    assert cli("compare", a, b, *scoring, *quick).json == expected
    assert cli("compare", saved[0], b, *scoring, *quick).json == expected
    (tmp_path / "rules.toml").write_text('[[rule]]\nmetric = "mAP"\nmax_drop = 0.01\n')
    assert cli("gate", a, b, "--rules", tmp_path / "rules.toml", *scoring, *quick).status == 1
    assert "--truth" in cli("compare", a, b).err
    assert cli("compare", *saved, "--iou-type", "segm", "--json").codes == ["bad_option"]


def test_a_terminal_leaves_out_rows_that_say_nothing():
    truth, results = small()
    compared = snellen.compare(results, results[:-1], truth=truth, resamples=50)
    lost = next(one for one in compared.comparisons[0].classes if one.value == "class 2")
    assert (lost.change.low, lost.change.high) == (-1, 1)
    assert "class 2" not in compared.to_markdown()
    assert "class 2" in compared.to_markdown(per_class=True)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("name", "target"), [("precision", 0.8), ("recall", 0.4)])
def test_the_chosen_threshold_clears_a_gate_on_its_target(name, target, seed):
    inputs = crowd(seed=seed)
    metrics = snellen.diagnose("coco", *inputs, **{f"min_{name}": target}).metrics
    result = snellen.score("coco", *inputs, score_threshold=metrics["threshold"])
    assert (metrics["precision"], metrics["recall"]) == pytest.approx(
        (result.metrics["precision"], result.metrics["recall"])
    )
    (check,) = snellen.gate(result, result, {"rule": {"metric": name, "min": target}}).checks
    assert check.verdict == "pass" and check.low < target + 0.02  # and gives away little
    assert 0.3 < metrics["threshold.class 1"] < 1


def test_a_target_that_only_luck_would_meet_has_no_threshold(cli, tmp_path):
    # The best detection is right, so precision is 1 at 0.9. One detection shows nothing.
    for name, content in zip(("truth", "results"), small(), strict=True):
        (tmp_path / f"{name}.json").write_text(json.dumps(content))
    command = ("diagnose", "coco", tmp_path / "truth.json", tmp_path / "results.json")
    metrics = cli(*command, "--min-precision", 0.9, "--json").json["metrics"]
    assert metrics["threshold"] is metrics["precision"] is metrics["threshold.class 1"] is None
    assert "No threshold gives precision 0.9" in cli(*command, "--min-precision", 0.9).out
    assert cli(*command, "--min-precision", 90, "--json").codes == ["bad_option"]


def test_real_halved_scores_lose_all_recall_at_a_high_threshold(data):
    folder = data / "coco" / "val2017_50"
    inputs = folder / "instances.json.gz", folder / "results" / "detr_torch.json.gz"
    recall = snellen.score("coco", *inputs, score_threshold=0.8).metrics["recall"]
    assert recall == pytest.approx(0.448, abs=0.0005)
