"""From scores to metrics: partial truths, weights, tables and diagnosis."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import snellen
from snellen.benchmarks.grit import Grit
from snellen.benchmarks.grit.options import GritOptions
from snellen.core.evidence import take
from tests.benchmarks.grit.records import BOX, GRIT, guess, sample
from tests.marks import counts

RULES = Grit()
ALL_TASKS = (GRIT / "all_tasks", GRIT / "all_tasks" / "ablation.zip")


def words(*rows):
    """Categorization samples, each as its id, whether it is answered rightly, and its flags."""
    truth = [sample(key, words=["dog"], **flags) for key, _, flags in rows]
    guesses = [guess(key, 0.8, words="dog" if right else "cat") for key, right, _ in rows]
    return {"categorization": truth}, {"categorization": guesses}


def test_a_truth_with_one_task_and_one_source_says_what_overall_covers():
    result = snellen.score("grit", *words(("a", 1, {}), ("b", 1, {}), ("c", 1, {}), ("d", 0, {})))
    # The variance is 2500, so the standard error is 25: t is 3.18 and z is 1.96.
    assert result.metrics["overall.mean"] == result.metrics["acc.any.agg.cat.mean"] == 75
    assert result.metrics["overall.lower"] == 75 - 1.96 * 25
    assert result.intervals["acc.any.sameSrc.cat.mean"] == (0, 100)
    assert not any("newSrc" in name or "dist" in name or ".loc." in name for name in result.metrics)
    message = next(one.message for one in result.warnings if one.code == "partial_truth")
    assert "1 task: categorization (same source only)" in message


def test_the_six_measures():
    metrics = snellen.score("grit", *words(("a", 1, {}), ("b", 0, {}))).metrics
    expected = {"acc": 50, "inf": 40, "misinf": 40, "conf": 80, "sa": 50}
    expected["rmse"] = round(((20**2 + 80**2) / 2) ** 0.5, 4)
    assert {name: metrics[f"{name}.any.agg.cat.mean"] for name in expected} == expected


def test_sources_weigh_the_same_whatever_their_sizes():
    same = [(f"s{number}", 1, {}) for number in range(8)]
    truth, guesses = words(*same, ("n0", 0, {"new": True}), ("n1", 0, {"new": True}))
    assert snellen.score("grit", truth, guesses).metrics["overall.mean"] == 50


def test_twins_count_only_in_the_distortion_partitions():
    rows = [("a", 1, {}), ("b", 1, {}), ("c", 0, {}), ("a_dist", 0, {}), ("b_dist", 1, {})]
    metrics = snellen.score("grit", *words(*rows, ("lone_dist", 0, {}))).metrics
    parts = ("sameSrc", "undist", "dist", "deldist")
    assert [metrics[f"acc.any.{part}.cat.cnt"] for part in parts] == [3, 2, 3, 2]
    assert [metrics[f"acc.any.{part}.cat.mean"] for part in parts] == [66.6667, 100, 33.3333, 50]


def test_a_concept_group_needs_only_the_sources_that_its_task_has():
    duck = {"lemmas": ["duck"]}
    rows = [("a", 1, duck), ("b", 0, duck), ("c", 1, {})]
    groups = {"duck": ["birds", "not a group"]}
    one = snellen.score("grit", *words(*rows), lemma_groups=groups).metrics
    assert one["acc.birds.agg.cat.mean"] == 50
    rows += [("d", 1, {"new": True}), ("e", 1, {"new": True})]
    assert (
        "acc.birds.agg.cat.mean"
        not in snellen.score("grit", *words(*rows), lemma_groups=groups).metrics
    )


def test_one_sample_has_no_overall():
    result = snellen.score("grit", *words(("a", 1, {})))
    assert result.metrics == dict.fromkeys(("overall.mean", "overall.lower", "overall.upper"))
    assert "undefined" in RULES.describe(result, GritOptions())[0]


def test_a_missing_task_counts_as_zero_and_marks_the_entry():
    truth, guesses = words(("a", 1, {}), ("b", 1, {}))
    truth["refexp"] = [sample(key, bboxes=[BOX]) for key in "ab"]
    result = snellen.score("grit", truth, guesses | {"params_in_millions": 12.9})
    assert (result.metrics["overall.mean"], result.metrics["params"]) == (50, 12)
    facts = {"params_in_millions": 12.9, "missing_tasks": "refexp"}
    covered = "2 tasks (same source only): categorization, refexp (not submitted, so 0)."
    assert any(warning.message.endswith(covered) for warning in result.warnings)
    assert RULES.entry_facts(result.evidence) == facts
    assert RULES.headline(result.evidence) == ["overall.mean", "acc.any.agg.cat.mean"]
    assert RULES.diagnose(result.evidence, GritOptions()).metrics["lost.not_submitted.all"] == 50


def test_a_small_cell_makes_all_that_could_reveal_it_small():
    same = [(f"s{number}", 1, {}) for number in range(8)]
    result = snellen.score("grit", *words(*same, *((key, 0, {"new": True}) for key in "abc")))
    support = RULES.support(result.evidence)
    names = ("sameSrc.cat", "newSrc.cat", "agg.cat", "sameCpt.cat", "agg.all")
    assert [support[f"acc.any.{name}.mean"] for name in names] == [3, 3, 3, 11, 11]
    sizes = RULES.metric_sizes(result.evidence)  # which guard no secret
    assert [sizes[f"acc.any.{name}.mean"] for name in names] == [8, 3, 6, 11, 9]
    assert sizes["overall.mean"] == round(2**2 / (1 / 8 + 1 / 3))


@settings(max_examples=10)
@given(st.integers(0, 999), st.sampled_from([0.2, 1.0]))
def test_weights_equal_a_really_resampled_set(all_tasks, seed, rate):
    evidence = all_tasks.evidence
    cluster = evidence.samples["cluster"]
    counts = np.random.RandomState(seed).poisson(rate, len(evidence))[cluster]
    # Each further copy of a sample and its twin is a new pair, placed after all earlier ones.
    copies = [np.flatnonzero(counts > copy) for copy in range(counts.max())]
    samples = take(evidence.samples, np.concatenate(copies))
    shift = np.repeat(np.arange(len(copies)) * len(evidence), list(map(len, copies)))
    samples |= {name: samples[name] + shift for name in ("position", "cluster")}
    resampled = replace(evidence, samples=samples)

    weighted = RULES.summariser(evidence)(counts.astype(float)).metrics
    rescored = RULES.summariser(resampled)(resampled.ones()).metrics
    defined = {name: value for name, value in weighted.items() if value is not None}
    assert defined == pytest.approx(rescored, abs=0.00011)


def test_wanted_metrics_equal_those_of_the_whole_summary(all_tasks):
    wanted = ["overall.mean", "sa.any.deldist.kp.mean", "acc.animals.agg.loc.mean"]
    found = RULES.summariser(all_tasks.evidence, wanted)(all_tasks.evidence.ones()).metrics
    assert found.items() <= all_tasks.metrics.items()
    assert set(wanted) <= set(found) and len(found) < len(all_tasks.metrics) / 10


def test_a_twin_is_resampled_with_its_original(all_tasks):
    samples = all_tasks.evidence.samples
    drawn = dict(
        zip(samples["id"], zip(samples["cluster"], samples["stratum"], strict=True), strict=True)
    )
    twins = [key for key in drawn if key.endswith("_dist")]
    assert twins and all(drawn[key] == drawn[key.removesuffix("_dist")] for key in twins)
    assert all(stratum.startswith(key.partition("/")[0]) for key, (_, stratum) in drawn.items())


def test_which_way_is_better():
    lower = ["rmse.any.agg.all.mean", "misinf.any.dist.cat.mean", "acc.any.deldist.all.mean"]
    higher = ["overall.mean", "sa.any.dist.cat.mean", "misinf.any.deldist.all.mean"]
    assert all(map(RULES.lower_is_better, lower)) and not any(map(RULES.lower_is_better, higher))


def test_a_change_in_confidence_is_neither_better_nor_worse():
    truth = {"categorization": [sample(f"s{i}", words=["dog"]) for i in range(40)]}

    def run(name, confidence):
        guesses = [guess(f"s{i}", confidence + i / 1000, words="dog") for i in range(40)]
        return snellen.score("grit", truth, {"categorization": guesses}, name=name)

    timid, bold, metric = run("timid", 0.4), run("bold", 0.8), "conf.any.agg.cat.mean"
    for pair, verdict in (((timid, bold), "higher"), ((bold, timid), "lower")):
        found = snellen.compare(*pair, metrics=[metric], resamples=100)
        assert found.verdict(metric, found.comparisons[0].metrics[metric]) == verdict
        assert "textbf" not in found.to_latex()


def test_the_protocols_differ_only_in_normals(all_tasks):
    corrected = snellen.score("grit", *ALL_TASKS, protocol="corrected")
    moved = {name for name, value in corrected.metrics.items() if value != all_tasks.metrics[name]}
    assert "acc.any.agg.sn.mean" in moved
    assert all({"sn", "all", "overall"} & set(name.split(".")) for name in moved)
    assert "protocol:corrected" in corrected.signature


def test_the_default_view_is_tasks_by_partitions(all_tasks):
    accuracy, robustness, *_ = RULES.describe(all_tasks, GritOptions())
    assert [row[0] for row in accuracy.rows][::3] == ["categorization", "refexp", "normal"]
    assert accuracy.rows[-1][1] == all_tasks.cell("overall.mean")
    assert robustness.rows[0][3] == all_tasks.cell("acc.any.deldist.cat.mean")


def test_a_regular_expression_selects_what_is_printed(cli):
    case = GRIT / "missing_tasks"
    arguments = ("score", "grit", case, case / "test.zip", "--metrics")
    out = cli(*arguments, r"^acc\.any\.agg\.(kp|all)\.mean").out
    assert [line.split()[0] for line in out.splitlines() if line.startswith("acc")] == [
        "acc.any.agg.all.mean",
        "acc.any.agg.kp.mean",
    ]
    assert "34.4742 [30.4960, 38.4524]" in out
    assert cli(*arguments, "(", "--json").codes == ["bad_option"]


def test_losses_and_overall_sum_to_100(all_tasks):
    metrics = RULES.diagnose(all_tasks.evidence, GritOptions()).metrics
    for task in ("all", "seg", "sn"):
        lost = sum(value for name, value in metrics.items() if name.endswith(f".{task}"))
        assert lost + all_tasks.metrics[f"acc.any.agg.{task}.mean"] == pytest.approx(100, abs=0.001)


def test_a_set_score_s_loss_is_split_by_cause():
    truth = [sample(key, bboxes=[BOX, [80, 80, 90, 90]]) for key in "ab"]
    guesses = [
        guess(key, bboxes=[[0, 0, 10, 4], [50, 50, 60, 60], [30, 30, 40, 40]]) for key in "ab"
    ]
    metrics = snellen.diagnose("grit", {"loc": truth}, {"loc": guesses}).metrics
    # One pair with IoU 0.4, one miss and two extras make four places.
    lost = [metrics[f"lost.{kind}.loc"] for kind in ("imprecise", "missed", "extra")]
    assert (metrics["overall.mean"], lost) == (10, [15, 25, 50])


def test_a_saved_result_opens_its_failures(all_tasks, tmp_path):
    all_tasks.save(tmp_path / "result")
    loaded = snellen.load(tmp_path / "result")
    opened = RULES.inspection(loaded.evidence)
    scores = {row["id"]: row["score"] for row in loaded.samples()}
    assert counts(loaded, label="refexp")["right"] == sum(
        s for k, s in scores.items() if "refexp/" in k
    )
    rows = {task: row for row, task in enumerate(loaded.evidence.samples["task"])}
    maps = opened.example(rows["normal"]).pictures[-2:]
    assert [(one.caption, one.data[:4]) for one in maps] == [
        ("truth", "/9j/"),
        ("prediction", "/9j/"),
    ]
    shapes = opened.example(rows["keypoint"]).pictures[0].shapes
    assert shapes[0].role == "truth" and len(shapes[0].keypoints) == 51
    assert json.dumps(list(loaded.samples())) == json.dumps(list(all_tasks.samples()))


def test_the_demo_has_a_better_model_pictures_and_clean_submissions(demo):
    baseline, improved = (snellen.score("grit", demo.truth, pred) for pred in demo.models.values())
    assert 50 < baseline.metrics["overall.mean"] < improved.metrics["overall.mean"] < 95
    assert len(baseline.classes) == 7
    assert snellen.check("grit", demo.public, demo.models["improved"]) == ()
    opened = RULES.inspection(baseline.evidence)
    images = [
        demo.images / opened.example(row).pictures[0].image for row in range(len(baseline.evidence))
    ]
    assert all(path.is_file() and (path in demo.scenes or "ground" in path.name) for path in images)
    distortions = RULES.diagnose(baseline.evidence, GritOptions()).blocks[-1]
    assert sum(row[1] for row in distortions.rows) == baseline.evidence.samples["distorted"].sum()
