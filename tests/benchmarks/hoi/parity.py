"""Checks of every metric family against the reference evaluators' values.

The golden cases and the full-size workloads share them. `file` gives an input's path by name.
"""

import numpy as np

import snellen
from snellen.benchmarks.hoi.fixes import action_scores, after_each_fix
from snellen.benchmarks.hoi.hico import classes
from snellen.benchmarks.hoi.outcomes import Type
from snellen.benchmarks.hoi.tracks import HoiClasses
from tests.benchmarks.hoi.cases import near

MEANS = ("map", "rare", "non_rare", "mean_max_recall")
HICO_FIX_KEYS = {
    "map": "fix",
    "rare": "fix_rare",
    "non_rare": "fix_non_rare",
    "mean_max_recall": "fix_recall",
    "rare_recall": "fix_rare_recall",
    "non_rare_recall": "fix_non_rare_recall",
}
PAIR_KEYS = {
    "recall": "pair.recall",
    "precision": "pair.precision",
    "pairs_per_image": "pair.per_image",
    "truth_pairs": "pair.true",
    "predicted_pairs": "pair.predicted",
}


def label_of(key):
    thing, verb = map(int, key.split(","))
    return int(classes.class_of(thing, verb))


def check_means(result, expected):
    for name in set(MEANS) & set(expected):
        assert result.metrics[name] == near(expected[name]), name
    assert len(result.classes) == expected["classes"]
    for key, value in expected.get("ap", {}).items():
        assert result.classes[classes.NAMES[label_of(key)]] == near(value), key
    if "kept" in expected:
        assert len(result.evidence.tables["predictions"]["score"]) == expected["kept"]


def check_hico_protocols(file, expected):
    predictions = file("preds_all.pkl")
    check_means(snellen.score("hicodet", file("test_hico.json"), predictions), expected["qpic"])
    if "qpic_after_pair_nms" in expected:
        result = snellen.score("hicodet", file("test_hico.json"), predictions, pair_nms=True)
        check_means(result, expected["qpic_after_pair_nms"])
    official = expected.get("official") or expected["derived"]["official"]
    for protocol, key in (("official", "default"), ("known-object", "known_object")):
        result = snellen.score("hicodet", file("instances.json"), predictions, protocol=protocol)
        check_means(result, official[key])


def diagnose_hico(file, **options):
    truth, predictions = file("gt_wo_nointer.pkl"), file("preds_wo_nointer.pkl")
    return snellen.diagnose("hicodet", truth, predictions, pairs=file("pair_preds.pkl"), **options)


def error_counts(result):
    counts = {k.removeprefix("errors."): v for k, v in result.metrics.items() if "errors." in k}
    return {name: count for name, count in counts.items() if count}


def nonzero(counts):
    return {name: count for name, count in counts.items() if count}


def class_ap_after_fixes(result):
    fixes = after_each_fix(result.evidence, HoiClasses.of(result.evidence))
    return {fix.name: scores.ap for fix, scores in fixes.items()}


def check_pairs(result, expected):
    for key, name in PAIR_KEYS.items():
        assert result.metrics[name] == near(expected["pair_localisation"][key]), name


def check_hico_as_published(file, expected):
    result = diagnose_hico(file, as_published=True)
    metrics, after = result.metrics, class_ap_after_fixes(result)
    check_means(result, expected["standard"])
    assert error_counts(result) == nonzero(expected["error_counts"])
    for fix, values in expected["fixes"].items():
        for key, stem in HICO_FIX_KEYS.items():
            assert metrics[f"{stem}.{fix}"] == near(values[key]), (fix, key)
        assert np.nanmean(after[fix]) == near(values["map_all_classes"])
        for key, value in values.get("ap", {}).items():
            assert after[fix][label_of(key)] == near(value), (fix, key)
    assert metrics["action_map"] == near(expected["action_map"]["map"])
    verbs = action_scores(result.evidence, HoiClasses.of(result.evidence))
    for verb, value in expected["action_map"]["ap"].items():
        assert verbs.ap[int(verb)] == near(value)
    check_pairs(result, expected)
    assert metrics["no_interaction_ap"] == near(expected["no_interaction_ap"]["ap"])
    negatives = result.evidence.tables["pairs"]["negative"].sum()
    assert negatives == expected["no_interaction_ap"]["negatives"]
    return result


def check_hico_corrected(file, expected):
    metrics, derived = diagnose_hico(file).metrics, expected["derived"]
    wanted = {fix: values["map_all_classes"] for fix, values in expected["fixes"].items()}
    wanted |= {"fp": derived["fix_fp"], "fn": derived["fix_fn"]}
    for fix, value in (wanted | {"missing": derived["fix_missing_corrected"]}).items():
        assert metrics[f"fix.{fix}"] == near(value), fix
    assert metrics["fix.none"] == near(metrics["map"])
    assert metrics["action_map"] == near(derived["action_map_corrected"])
    assert metrics["no_interaction_ap"] == near(expected["no_interaction_ap"]["ap_divided_by_101"])


def diagnose_vcoco(file, **options):
    detections = file("detections.pkl")
    options |= {"pairs": file("pair_preds.pkl"), "action_scores": detections}
    return snellen.diagnose("vcoco", file("vcoco_test.json"), detections, **options)


def check_roles(metrics, stem, expected):
    assert metrics[stem] == near(expected["map"]), stem
    assert metrics[f"{stem}_no_point"] == near(expected["map_without_point"]), stem


def check_vcoco_scores(file, expected):
    inputs = ("vcoco", file("vcoco_test.json"), file("detections.pkl"))
    result = snellen.score(*inputs)
    check_roles(result.metrics, "role1", expected["role_scenario_1"])
    assert result.classes == near(expected["role_scenario_1"]["ap"])
    eleven = snellen.score(*inputs, ap="11-point")
    check_roles(eleven.metrics, "role1", expected["role_scenario_1_11_point"])
    _, roles, agents = result.rules.describe(result, result.rules.options())
    assert {row[0]: row[2] for row in agents.rows} == expected["positives"]
    if "agent" in expected:
        check_roles(result.metrics, "role2", expected["role_scenario_2"])
        assert result.metrics["agent"] == near(expected["agent"]["map"])
        assert {row[0]: row[2] for row in roles.rows} == near(expected["role_scenario_2"]["ap"])
        assert {row[0]: row[1] for row in agents.rows} == near(expected["agent"]["ap"])


def check_vcoco_as_published(file, expected):
    result = diagnose_vcoco(file, as_published=True)
    check_pairs(result, expected)
    if "fixes" in expected:
        metrics, after = result.metrics, class_ap_after_fixes(result)
        assert error_counts(result) == nonzero(expected["error_counts"])
        check_roles(metrics, "action_map", expected["action_map"])
        for fix, values in expected["fixes"].items():
            assert metrics[f"fix.{fix}"] == near(values["map"]), fix
            assert metrics[f"fix_no_point.{fix}"] == near(values["map_without_point"]), fix
            if "ap" in values:
                assert np.nan_to_num(after[fix]).tolist() == near(list(values["ap"].values()))
    return result


def check_vcoco_corrected(file, expected):
    result, derived = diagnose_vcoco(file), expected["derived"]
    assert error_counts(result) == nonzero(derived["error_counts_corrected"])
    for fix, value in derived["fixes_corrected"].items():
        assert result.metrics[f"fix.{fix}"] == near(value), fix
    assert result.metrics["action_map"] == near(derived["action_map_corrected"])


def type_names(types):
    return [Type(kind).name.lower() for kind in types]
