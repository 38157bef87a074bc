from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from perf.simulated import Quiz, detection
from snellen import InputError, compare, gate, score
from tests.benchmarks.coco.scenes import codes, dataset, found, thing


def models(size, broken, fixed=0):
    """The base is right on four questions in five. The first 50 are of the topic "early"."""
    before = (np.arange(size) % 5 > 0).astype(float)
    after = before.copy()
    after[np.flatnonzero(before)[:broken]] = 0
    after[np.flatnonzero(before == 0)[::-1][:fixed]] = 1
    topic = np.where(np.arange(size) < 50, "early", "late")
    return [
        Quiz().result({"score": scores, "topic": topic, "answer": np.full(size, name)}, name=name)
        for name, scores in [("base", before), ("new", after)]
    ]


def decide(results, **rule):
    return gate(*results, {"rule": [{"metric": "accuracy"} | rule]}, resamples=200)


def verdicts(decision):
    return {check.name: check.verdict for check in decision.checks}


@pytest.mark.parametrize(("margin", "verdict"), [(0.06, "pass"), (0.045, "unsure"), (0.02, "fail")])
def test_only_the_whole_interval_decides(margin, verdict):
    # 40 of 1,000 broke: a drop of 0.040, give or take 0.012.
    decision = decide(models(1000, 40), max_drop=margin)
    assert decision.verdict == verdict
    assert bool(decision) == (verdict == "pass")


def test_a_relative_margin_is_a_share_of_the_base():
    (check,) = decide(models(1000, 40), max_relative_drop=0.1).checks
    assert (check.limit, check.verdict) == (pytest.approx(-0.08), "pass")


def test_a_rise_is_the_harm_where_lower_is_better():
    worse = models(1000, 40)
    assert decide(worse, metric="error", max_drop=0.02).verdict == "fail"
    assert decide(worse[::-1], metric="error", max_drop=0).verdict == "pass"


def test_agreement_on_a_few_questions_does_not_prove_a_small_drop():
    assert decide(models(50, 0), max_drop=0.01).verdict == "unsure"
    assert decide(models(500, 0), max_drop=0.01).verdict == "pass"


def test_identical_results_pass_unless_they_are_tiny():
    enough, tiny = models(50, 0)[0], models(10, 0)[0]
    assert decide([enough, enough], max_drop=0).verdict == "pass"
    assert decide([tiny, tiny], max_drop=0.1).verdict == "unsure"
    assert decide([tiny, tiny], max_drop=0.1, min_samples=10).verdict == "pass"


def test_a_slice_can_fail_where_the_whole_passes():
    results = models(1000, 30, fixed=30)
    assert decide(results, max_drop=0.05).verdict == "pass"
    assert verdicts(decide(results, slice="topic", max_drop=0.05)) == {
        "accuracy where topic=early": "fail",
        "accuracy where topic=late": "pass",
    }
    assert decide(results, slice="topic = late", max_drop=0.05).verdict == "pass"


def test_small_classes_are_unsure_or_on_request_skipped():
    base, _ = detection(np.random.default_rng(0), 100, 3, tail=3)
    rule = {"class": "*", "max_drop": 0.05}
    assert gate(base, base, {"rule": rule}, resamples=50).verdict == "unsure"
    decision = gate(base, base, {"skip_small": True, "rule": rule}, resamples=50)
    assert decision.verdict == "pass"
    assert verdicts(decision)["mAP of class 2"] == "skipped"


def test_a_rule_that_skips_everything_is_not_met():
    assert decide(models(20, 0), max_drop=0.5, skip_small=True).verdict == "unsure"


def test_a_small_slice_that_is_plainly_broken_fails():
    assert decide(models(25, 20), max_drop=0.1, skip_small=True).verdict == "fail"


def test_a_named_slice_without_the_metric_is_an_error():
    result = Quiz().result({"score": [np.nan] * 40 + [1] * 40, "topic": ["a"] * 40 + ["b"] * 40})
    with pytest.raises(InputError, match="accuracy where topic=a is undefined"):
        decide([result, result], slice="topic=a", max_drop=0.1)
    assert list(verdicts(decide([result, result], slice="topic", max_drop=0.1)).values()) == [
        "skipped",
        "pass",
    ]


def test_models_that_agree_only_on_a_slice_do_not_pass_any_margin_there():
    topic = ["early"] * 50 + ["late"] * 50
    base, new = (
        Quiz().result({"score": [1, 0] * 25 + [late] * 50, "topic": topic}) for late in (1, 0)
    )
    assert decide([base, new], slice="topic=early", max_drop=0.01).verdict == "unsure"
    assert decide([base, base], slice="topic=early", max_drop=0.01).verdict == "pass"


def test_classes_that_are_named_differently_are_not_paired():
    truth, guesses = dataset(thing((0, 0, 9, 9))), [found((0, 0, 9, 9), 1)]
    base = score("coco", truth, guesses)
    truth["categories"][0]["name"] = "other"
    new = score("coco", truth, guesses)
    with pytest.raises(InputError, match="class 1 as other"):
        gate(base, new, {"rule": [{"class": "*", "max_drop": 0.01, "skip_small": True}]})
    compared = compare(base, new, resamples=50)
    assert "renamed_classes" in codes(compared) and not compared.comparisons[0].classes


def test_the_latency_of_a_resumed_run_is_warned_of():
    base, new = timed(10, 10)
    resumed = replace(base, provenance={**base.provenance, "resumed": True})
    rules = {"latency": [{"max_ratio": 2}]}
    assert "resumed_timing" in codes(gate(resumed, new, rules))
    assert "resumed_timing" not in codes(gate(base, new, rules))


def timed(*means):
    records = [{} if ms is None else {"latency_ms": {"inference": {"mean": ms}}} for ms in means]
    return [replace(one, provenance=r) for one, r in zip(models(5, 0), records, strict=True)]


@pytest.mark.parametrize(
    ("means", "budget", "verdict"),
    [
        ((None, 12), {"max_ms": 12}, "pass"),
        ((10, 12), {"max_ms": 11}, "fail"),
        ((10, 12), {"max_ratio": 1.25}, "pass"),
        ((10, 12), {"max_ms": 20, "max_ratio": 1.1}, "fail"),
    ],
)
def test_latency_is_held_to_its_budget(means, budget, verdict):
    assert gate(*timed(*means), {"latency": [budget]}).verdict == verdict


@pytest.mark.parametrize(
    ("means", "budget"),
    [
        ((10, None), {"max_ms": 12}),
        ((None, 10), {"max_ratio": 2}),
        ((10, float("nan")), {"max_ms": 12}),
        ((10, 10), {"max_ms": 12, "statistic": "p95"}),
        ((10, 10), {"max_ms": 12, "stage": "decoding"}),
    ],
)
def test_a_latency_that_was_not_recorded_is_an_error(means, budget):
    with pytest.raises(InputError, match="no recorded latency"):
        gate(*timed(*means), {"latency": [budget]})


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ({"metric": "acuracy"}, "did you mean 'accuracy'"),
        ({"metric": []}, "metric cannot be"),
        ({"class": "dog"}, "no class 'dog'"),
        ({"class": "*"}, "none at all"),
        ({"slice": "weather"}, "no attribute named 'weather'"),
        ({"slice": "topic=erly"}, "did you mean 'early'"),
        ({"slice": "topic="}, "no slice ''"),
        ({"max_dorp": 0.1}, "did you mean 'max_drop'"),
        ({"max_drop": -0.1}, "0 or more"),
        ({"max_drop": float("inf")}, "0 or more"),
        ({"max_drop": "1%"}, "without a unit"),
        ({"max_drop": 1}, "a point is 0.01"),
        ({"max_relative_drop": 5}, "0.05 for 5%"),
        ({"min_samples": 0}, "2 or more"),
        ({"skip_small": "perhaps"}, "true or false"),
    ],
)
def test_a_rule_that_is_not_understood_is_an_error(rule, words):
    with pytest.raises(InputError, match=words):
        decide(models(60, 0), **{"max_drop": 0.1} | rule)


@pytest.mark.parametrize(
    ("rules", "words"),
    [
        ({}, "holds no rules"),
        ({"rules": [{"max_drop": 0.1}]}, "did you mean 'rule'"),
        ({"max_drop": 0.1}, r"under \[\[rule\]\]"),
        ({"rule": [{"max_drop": 0.1}]}, "names nothing to guard"),
        ({"rule": [{"metric": "accuracy"}]}, "sets no limit"),
        ({"rule": 3}, "not a table"),
        ([], "not a set of rules"),
    ],
)
def test_rules_of_the_wrong_form_are_an_error(rules, words):
    with pytest.raises(InputError, match=words):
        gate(*models(5, 0), rules)


def test_every_bad_rule_is_reported_at_once():
    rules = {"rule": [{"metric": name, "max_drop": 0.1} for name in "ab"], "latency": {"max_ms": 1}}
    with pytest.raises(InputError) as caught:
        gate(*models(5, 0), rules)
    assert [one.code for one in caught.value.faults] == ["unknown_metric"] * 2 + ["no_latency"]


def test_a_margin_that_looks_like_points_is_warned_of():
    assert [one.code for one in decide(models(60, 0), max_drop=0.5).warnings] == ["wide_margin"]


_KEYS = ["metric", "class", "slice", "max_drop", "max_relative_drop", "min_samples", "skip_small"]
_VALUES = st.sampled_from(["*", "error", "topic", "=", 0.1, True, 10**30]) | st.floats() | st.text()


@given(
    st.dictionaries(st.sampled_from(_KEYS), _VALUES | st.lists(_VALUES) | st.just({}), max_size=2)
)
def test_any_rule_ends_in_a_verdict_or_an_input_error(rule):
    try:
        decision = decide(models(60, 2), **{"max_drop": 0.1} | rule)
    except InputError as error:
        assert "rule 1" in str(error)
    else:
        assert decision.verdict in ("pass", "fail", "unsure")


@pytest.mark.parametrize(
    ("margin", "status", "element"), [(30, 0, "system-out"), (1, 1, "failure"), (11, 3, "error")]
)
def test_each_verdict_has_its_exit_status_and_its_junit(
    cli, saved, tmp_path, margin, status, element
):
    rules, junit, notes = tmp_path / "gate.toml", tmp_path / "gate.xml", tmp_path / "gate.md"
    rules.write_text(f'[[rule]]\nmetric = "average"\nmax_drop = {margin}\nmin_samples = 10\n')
    outcome = cli("gate", *saved[::-1], "--rules", rules, "--junit", junit, "--markdown", notes)
    assert outcome.status == status
    (case,) = ElementTree.parse(junit).iter("testcase")
    assert (case.get("name"), [child.tag for child in case]) == ("average", [element])
    verdict = cli("gate", *saved[::-1], "--rules", rules, "--json").json["verdict"]
    assert f"{verdict.upper()}: 1 {verdict}" in outcome.out
    assert f"| average | {verdict} |" in notes.read_text()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_rules_as_windows_saves_them_read_alike(tmp_path, encoding):
    rules = tmp_path / "règles du jeu.toml"
    rules.write_bytes(
        '[[rule]]\r\n\r\nmetric = "accuracy"\r\nmax_drop = "0.1"\r\n'.encode(encoding)
    )
    assert gate(*models(100, 0), rules).checks[0].limit == -0.1


def test_a_bad_rules_file_exits_2(cli, saved, tmp_path):
    rules = tmp_path / "gate.toml"
    assert cli("gate", *saved, "--rules", rules, "--json").codes == ["missing_file"]
    rules.write_text("[[rule]]\nmax_drop = 0,5\n")
    outcome = cli("gate", *saved, "--rules", rules)
    assert outcome.status == 2
    assert "line 2" in outcome.err


def test_an_unsure_check_says_how_much_more_data_would_decide_it():
    # The interval reaches 0.012 from a drop of 0.040, and the limit is 0.006 from it.
    (check,) = decide(models(1000, 40), max_drop=0.046).checks
    assert float(check.reason.split("about ")[1].split()[0]) == pytest.approx(4, abs=1)


def test_a_ratio_of_latencies_from_unlike_runs_is_warned_of():
    base, new = timed(10, 12)
    new = replace(new, provenance=new.provenance | {"threads": 4})
    assert gate(base, new, {"latency": {"max_ratio": 2}}).warnings[0].code == "unlike_timing"
    assert gate(base, new, {"latency": {"max_ms": 20}}).warnings == ()


def test_a_slice_that_only_the_new_model_leaves_undefined_is_not_skipped():
    topic = ["a"] * 40 + ["b"] * 40
    results = [Quiz().result({"score": [x] * 40 + [1] * 40, "topic": topic}) for x in (1, np.nan)]
    with pytest.raises(InputError, match="topic=a is undefined"):
        decide(results, slice="topic", max_drop=0.5)


def test_two_limits_of_one_rule_are_two_junit_cases():
    decision = decide(models(1000, 40), max_drop=0.02, max_relative_drop=0.1)
    cases = ElementTree.fromstring(decision.to_junit()).iter("testcase")
    named = [(case.get("name"), case[0].tag) for case in cases]
    assert named == [("accuracy", "failure"), ("accuracy (2)", "system-out")]


def test_two_outputs_cannot_share_a_name(cli, demo_of, saved, tmp_path):
    files, path = demo_of("cirr")[0], tmp_path / "out"
    for words in (
        ("gate", *saved, "--rules", "gate.toml", "--junit", path, "--markdown", path),
        ("score", "cirr", files.truth, *files.models["baseline"], "--samples", path, "-o", path),
    ):
        outcome = cli(*words)
        assert outcome.status == 2 and "both named" in outcome.err
    assert not path.exists()


def test_a_refusal_replaces_the_files_of_an_earlier_pass(cli, saved, tmp_path):
    rules, junit, notes = tmp_path / "gate.toml", tmp_path / "gate.xml", tmp_path / "gate.md"
    words = ("gate", *saved, "--rules", rules, "--junit", junit, "--markdown", notes)
    for metric, status in (("average", 0), ("avrage", 2)):
        rules.write_text(f'[[rule]]\nmetric = "{metric}"\nmax_drop = 30\nmin_samples = 10\n')
        assert cli(*words).status == status
    (case,) = ElementTree.parse(junit).iter("testcase")
    assert case[0].tag == "error" and "avrage" in case[0].text
    assert "avrage" in notes.read_text() and "PASS" not in notes.read_text()


def test_a_truth_and_its_options_are_not_ignored_in_silence(demo_of):
    files, results = demo_of("coco")
    rules = {"rule": [{"metric": "AP", "max_drop": 0.01}]}
    with pytest.raises(InputError, match="--classes: says how to score predictions"):
        gate(*results, rules, truth=files.truth, classes=["car"])
    decision = gate(*results, rules, truth=files.truth, resamples=50)
    assert "truth_unused" in [one.code for one in decision.warnings]
