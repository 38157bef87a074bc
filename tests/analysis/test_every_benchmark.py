"""What the shared analysis promises of any benchmark, on each one's own demo files."""

from dataclasses import replace

import numpy as np
import pytest

import snellen
from snellen.api.registry import benchmark_names

QUICK = {"resamples": 50}


@pytest.fixture(params=benchmark_names())
def demo(request, demo_of):
    return demo_of(request.param)


@pytest.fixture
def results(demo):
    return [snellen.load(path) for path in demo[1]]


def first_metric(result):
    return result.rules.headline(result.evidence)[0]


def arguments(demo, results):
    files, _ = demo
    flags = [word for key, value in files.options.items() for word in (f"--{key}", value)]
    return (results[0].benchmark, files.truth, *files.models["baseline"], *flags, "--resamples", 50)


def test_a_model_against_itself_gives_0_and_p_1(cli, demo, results):
    base = demo[1][0]
    (pair,) = cli("compare", base, base, "--resamples", 50, "--json").json["comparisons"]
    assert first_metric(results[0]) in pair["metrics"]
    for one in (*pair["metrics"].values(), *pair["classes"], *pair["slices"]):
        assert (one["delta"], one["low"], one["high"], one["p"]) == (0, 0, 0, 1)
    assert pair["fixed"] == pair["broken"] == []


def test_the_improved_model_differs_by_what_the_scores_do(results):
    base, new = results
    found = snellen.compare(base, new, **QUICK)
    for name, one in found.comparisons[0].metrics.items():
        assert one.delta == pytest.approx(new.metrics[name] - base.metrics[name], abs=1e-9)
    assert found.comparisons[0].metrics[first_metric(base)].delta > 0
    for text in (found.to_markdown(), found.to_csv(), found.to_latex(), found._repr_html_()):
        assert "improved" in text


def test_ci_gives_each_headline_metric_an_interval_about_it(cli, demo, results):
    printed = cli("score", *arguments(demo, results), "--ci", "--json").json
    assert printed["metrics"] == results[0].metrics
    for name in results[0].rules.headline(results[0].evidence):
        if printed["metrics"][name] is not None:
            low, high = printed["intervals"][name]
            assert low <= printed["metrics"][name] <= high
            assert low < high


def test_a_slice_is_the_score_under_weights_of_0_and_1(results):
    base = results[0]
    side = np.arange(len(base.evidence)) % 3 > 0
    attributes = {"side": dict(zip(base.evidence.ids, side.tolist(), strict=True))}
    _, kept = base.with_slices(attributes=attributes, **QUICK).slices
    weighted = base.rules.summariser(base.evidence)(side.astype(float)).metrics
    assert kept.size == side.sum()
    for name in base.rules.headline(base.evidence):
        assert kept.metrics[name] == pytest.approx(weighted[name])


def test_each_slice_by_the_benchmarks_own_groups_has_a_number(cli, demo, results):
    printed = cli("score", *arguments(demo, results), "--slice-by", "all", "--json").json
    groups = results[0].rules.groups(results[0].evidence)
    slices = printed.get("slices", [])
    assert {one["by"] for one in slices} == set(groups)
    assert all(one["size"] == np.sum(groups[one["by"]] == one["value"]) for one in slices)
    assert not groups or any(one["intervals"] for one in slices)


def test_diagnose_adds_calibration_wherever_there_are_confidences(cli, demo, results):
    base = results[0]
    printed = cli("diagnose", *arguments(demo, results), "--ci", "--json").json
    assert ("ece" in printed["metrics"]) == (base.rules.confidences(base.evidence) is not None)
    assert first_metric(base) in printed["intervals"]


def test_a_gate_passes_the_better_model_and_not_the_worse(results):
    base, new = results
    margin = base.rules.scale / 100
    rules = {"rule": {"metric": first_metric(base), "max_drop": margin, "min_samples": 10}}
    assert snellen.gate(base, base, rules, **QUICK).verdict == "pass"
    assert snellen.gate(base, new, rules, **QUICK).verdict == "pass"
    assert snellen.gate(new, base, rules, **QUICK).verdict != "pass"


def test_a_result_without_detail_is_the_same_model(demo, results):
    files, base = demo[0], results[0]
    given = (base.benchmark, files.truth, files.models["baseline"])
    plain = snellen.score(*given, detailed=False, **files.options)
    (pair,) = snellen.compare(base, plain, slice_by=(), **QUICK).comparisons
    assert not plain.detailed
    assert {(one.low, one.high, one.p) for one in pair.metrics.values()} == {(0, 0, 1)}


def test_a_diagnosis_adds_nothing_to_what_is_compared_or_gated(results):
    base = results[0]
    added = {f"fix.{number}": 0.5 for number in range(50)}
    diagnosed = replace(base, metrics=base.metrics | added)
    plain, mixed = (snellen.compare(base, one, slice_by=(), **QUICK) for one in (base, diagnosed))
    assert (mixed.metrics, mixed.warnings) == (plain.metrics, plain.warnings)
    with pytest.raises(snellen.InputError, match=r"no metric .fix\.0"):
        snellen.gate(diagnosed, diagnosed, {"rule": {"metric": "fix.0", "max_drop": 0}})


def test_counts_and_scores_keep_their_types_in_a_saved_result(results):
    base = results[0]
    fresh = base.rules.summariser(base.evidence)(base.evidence.ones()).metrics
    assert [type(base.metrics[name]) for name in fresh] == list(map(type, fresh.values()))


def test_a_table_has_both_models_and_tests_the_second(results):
    key = f"{results[0].benchmark}/{first_metric(results[0])}"
    found = snellen.table(results, **QUICK)
    base, new = (row.cells[key] for row in found.rows)
    assert [base.mean, new.mean] == [one.metrics[first_metric(one)] for one in results]
    assert base.p is None and 0 <= new.p <= 1
    assert "improved" in found.to_latex()
