"""What both data sets owe the shared layers: weights, shards, uploads, saved results, displays."""

import csv
import json
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import snellen
from snellen.api.registry import find_benchmark
from snellen.benchmarks.hoi import job
from snellen.core.inspection import FALSE_NEGATIVES, FALSE_POSITIVES
from snellen.core.source import Source
from snellen.core.views import Bars, Curves
from tests.benchmarks.hoi.cases import loaded, path_of
from tests.marks import counts

INPUTS = {
    "hicodet": ("hico-edges", "instances.json", "preds_all.pkl"),
    "vcoco": ("vcoco-edges", "vcoco_test.json", "detections.pkl"),
}
both = pytest.mark.parametrize("benchmark", INPUTS)


def files(benchmark):
    case, truth, predictions = INPUTS[benchmark]
    return path_of(case, truth), path_of(case, predictions)


def pair_file(benchmark):
    return path_of(INPUTS[benchmark][0], "pair_preds.pkl")


@cache
def whole(benchmark):
    return snellen.diagnose(benchmark, *files(benchmark), pairs=pair_file(benchmark))


def assert_same_evidence(ours, theirs):
    assert ours.setup == theirs.setup
    np.testing.assert_equal(dict(ours.samples), dict(theirs.samples))
    np.testing.assert_equal(ours.tables, theirs.tables)


weights = st.lists(st.integers(0, 3), min_size=8, max_size=8)


@settings(max_examples=15)
@given(weights.filter(lambda counts: counts[0]))
def test_hicodet_weights_equal_a_resampled_data_set(counts):
    truth, predictions = loaded("hico-200", "gt_wo_nointer.pkl")[:8], hico_predictions()[:8]

    def repeated(records):
        pairs = zip(records, counts, strict=True)
        return [r | {"filename": f"{n}{r['filename']}"} for r, count in pairs for n in range(count)]

    result = snellen.score("hicodet", truth, predictions)
    weighted = result.rules.summariser(result.evidence)(np.array(counts, float))
    assert weighted.metrics == pytest.approx(
        snellen.score("hicodet", repeated(truth), repeated(predictions)).metrics
    )


@cache
def hico_predictions():
    return loaded("hico-200", "preds_wo_nointer.pkl")


@settings(max_examples=15)
@given(st.lists(st.integers(0, 3), min_size=4, max_size=4).filter(lambda counts: counts[0]))
def test_vcoco_weights_equal_a_resampled_data_set(counts):
    case, count = "vcoco-hand", dict(zip((10, 20, 30, 40), counts, strict=True))
    instances = loaded(case, "instances_vcoco_all_2014.json")

    def repeated(records, *keys):
        return [
            record | {key: record[key] + 1000 * n for key in keys}
            for record in records
            for n in range(count.get(record[keys[0]], 0))
        ]

    def resampled(action):
        copies = [
            (at, 1000 * n) for at, key in enumerate(action["image_id"]) for n in range(count[key])
        ]
        roles = np.reshape(action["role_object_id"], (len(action["role_name"]), -1))
        return action | {
            "label": [action["label"][at] for at, _ in copies],
            "role_object_id": [ids[at] and ids[at] + step for ids in roles for at, step in copies],
            **{
                key: [action[key][at] + step for at, step in copies]
                for key in ("image_id", "ann_id")
            },
        }

    instances["images"] = repeated(instances["images"], "id")
    instances["annotations"] = repeated(instances["annotations"], "image_id", "id")
    actions = list(map(resampled, loaded(case, "vcoco_test.json")))
    detections = loaded(case, "detections.pkl")
    again = snellen.score("vcoco", actions, repeated(detections, "image_id"), instances=instances)
    result = snellen.score("vcoco", path_of(case, "vcoco_test.json"), detections)
    weighted = result.rules.summariser(result.evidence)(np.array(counts, float))
    assert weighted.metrics == pytest.approx(again.metrics)


@both
def test_many_shards_give_the_evidence_of_one(benchmark, monkeypatch):
    expected = whole(benchmark)
    monkeypatch.setattr(job, "_ROWS_PER_SHARD", 20)
    result = snellen.diagnose(benchmark, *files(benchmark), pairs=pair_file(benchmark))
    assert_same_evidence(result.evidence, expected.evidence)


@both
def test_worker_processes_give_the_local_result(benchmark):
    result = snellen.diagnose(benchmark, *files(benchmark), pairs=pair_file(benchmark), jobs=2)
    assert_same_evidence(result.evidence, whole(benchmark).evidence)


def test_a_cluster_gives_the_local_result(cluster):
    for benchmark in INPUTS:
        options = {"pairs": pair_file(benchmark), "scheduler": cluster.address}
        result = snellen.diagnose(benchmark, *files(benchmark), **options)
        assert_same_evidence(result.evidence, whole(benchmark).evidence)


@both
def test_evaluators_merged_in_any_order_with_padding_equal_the_whole(benchmark):
    case, _, name = INPUTS[benchmark]
    images = {}
    for record in loaded(case, name):
        images.setdefault(str(record.get("filename") or record["image_id"]), []).append(record)
    batches = list(images.values())
    ranks = [snellen.Evaluator(benchmark, files(benchmark)[0]) for _ in range(3)]
    for place, batch in enumerate(batches + batches[:2]):
        ranks[place % 3].update(batch)
    result = ranks[2].merge(ranks[0], ranks[1]).result()
    assert result.metrics.items() <= whole(benchmark).metrics.items()
    assert "conflicting_repeats" not in {warning.code for warning in result.warnings}


def test_an_evaluator_copies_tensors():
    class Tensor:
        def __init__(self, values):
            self.values = np.array(values)
            self.shape, self.dtype = self.values.shape, self.values.dtype

        detach = cpu = lambda self: self

        def numpy(self):
            return self.values

    record = {"filename": "a", "boxes_h": [[1, 1, 9, 9]], "boxes_o": [[5, 5, 20, 20]], "hoi": [18]}
    batch = {key: value if key == "filename" else Tensor(value) for key, value in record.items()}
    evaluator = snellen.Evaluator("hicodet", [record])
    evaluator.update([batch | {"score": Tensor([0.5])}])
    batch["boxes_h"].values[:] = 0
    assert evaluator.result().metrics["map"] == 1


@pytest.mark.parametrize(
    ("benchmark", "case"),
    [
        ("hicodet", "hico-numpy"),
        ("hicodet", "hico-edges"),
        ("vcoco", "vcoco-edges"),
        ("vcoco", "vcoco-upt"),
    ],
)
def test_the_upload_form_is_json_and_loses_nothing(benchmark, case):
    rules = find_benchmark(benchmark)
    truth, predictions = (path_of(case, name) for name in INPUTS[benchmark][1:])
    name, data = rules.to_upload([Source.of(predictions, "predictions")], rules.options())
    assert json.loads(data, parse_constant=pytest.fail)["version"] == 1
    uploaded = snellen.score(benchmark, truth, Source(name, data=data, upload=True))
    assert_same_evidence(uploaded.evidence, snellen.score(benchmark, truth, predictions).evidence)


@both
def test_an_uploaded_pickle_is_refused(benchmark):
    truth, predictions = files(benchmark)
    with pytest.raises(snellen.InputError, match="never opens"):
        snellen.score(
            benchmark, truth, Source("upload", data=predictions.read_bytes(), upload=True)
        )


@both
def test_a_saved_result_gives_the_diagnosis_and_the_marks(benchmark, tmp_path):
    whole(benchmark).save(tmp_path / "model.result")
    result = snellen.load(tmp_path / "model.result")
    diagnosis = result.rules.diagnose(result.evidence, result.rules.options())
    assert diagnosis.metrics.items() <= whole(benchmark).metrics.items()
    (bars,) = (block for block in diagnosis.blocks if isinstance(block, Bars))
    (curves,) = (block for block in diagnosis.blocks if isinstance(block, Curves))
    assert len(curves.lines) == len(bars.values) + 1
    marks, opened = counts(result), result.rules.inspection(result.evidence)
    errors = {kind.name for kind in opened.types} | {FALSE_POSITIVES, FALSE_NEGATIVES}
    assert errors >= bars.values.keys()
    assert marks["Action"] == diagnosis.metrics["errors.action"]
    assert marks["Missed truth"] == diagnosis.metrics["errors.missed_truth"]
    for threshold in (-np.inf, 0.5):
        assert counts(result, threshold)["Hit"] == counts(result, threshold)["Found"]
    assert set(opened.classes) >= result.classes.keys()
    assert np.isfinite(opened.marks["linked_box"][opened.marks["type"] == 1]).any()  # a duplicate
    (fixes,) = (one for one in diagnosis.blocks if getattr(one, "title", "") == "After each fix")
    assert list(bars.values.values()) == [row[3] for row in fixes.rows[1:]]  # in one unit


def test_diagnose_prints_its_parts_and_writes_each_predictions_type(cli, tmp_path):
    inputs = (path_of("hico-hand", f"{name}_wo_nointer.pkl") for name in ("gt", "preds"))
    outcome = cli("diagnose", "hicodet", *inputs, "--csv", tmp_path / "types.csv")
    assert outcome.status == 0
    for part in ("mAP gained", "Gains don't add up", "Worst classes", "Most confused verbs"):
        assert part in outcome.out
    with (tmp_path / "types.csv").open(encoding="utf-8-sig") as stream:
        rows = [row for row in csv.DictReader(stream) if row["image"] == "every_type.jpg"]
    types = [row["type"] for row in sorted(rows, key=lambda row: int(row["index"]))]
    assert types == loaded("hico-hand", "expected.json")["per_image"][0]["types"]


def test_an_images_score_is_the_mean_precision_at_its_triplets():
    # Two of the first image's three triplets are found.
    expected = loaded("hico-hand", "expected.json")["per_image"][0]
    (record, *_) = predictions = loaded("hico-hand", "preds_wo_nointer.pkl")
    scores = [one["score"] for one in record["hoi_prediction"]]
    ranks = sorted(
        sum(s >= scores[at] for s in scores) for at in expected["matched_by"] if at is not None
    )
    result = snellen.score("hicodet", path_of("hico-hand", "gt_wo_nointer.pkl"), predictions)
    row = next(result.samples())
    assert row["score"] == pytest.approx((1 / ranks[0] + 2 / ranks[1]) / 3)
    assert (row["id"], row["triplets"], row["found"]) == ("every_type.jpg", 3, 2)


@both
def test_groups_sizes_and_confidences_fit_the_evidence(benchmark):
    result = whole(benchmark)
    rules, evidence = result.rules, result.evidence
    assert {len(values) for values in rules.groups(evidence).values()} == {len(evidence)}
    assert rules.class_sizes(evidence).keys() == result.classes.keys()
    assert rules.support(evidence).keys() <= result.metrics.keys()
    # hico-edges has scores outside 0 to 1, which are no confidences.
    assert (rules.confidences(evidence) is None) == (benchmark == "hicodet")


@both
def test_the_demo_scores_without_warnings_and_the_improved_model_wins(benchmark, tmp_path):
    demo = find_benchmark(benchmark).demo(tmp_path, 0)
    base, better = (
        snellen.score(benchmark, demo.truth, list(paths)) for paths in demo.models.values()
    )
    main = base.rules.headline(base.evidence)[0]
    assert 0.2 < base.metrics[main] < better.metrics[main] < 0.8
    assert better.metrics[main] - base.metrics[main] < 0.05
    assert not base.warnings + better.warnings
    picture = base.rules.inspection(base.evidence).example(0).pictures[0]
    assert demo.images / picture.image in demo.scenes


@pytest.mark.parametrize(("score", "conflicts"), [(0.5, False), (0.9, True)])
def test_an_image_that_comes_twice_in_one_batch_is_compared(score, conflicts):
    pair = {"filename": "a", "boxes_h": [[1, 1, 9, 9]], "boxes_o": [[5, 5, 20, 20]], "hoi": [18]}
    person = {"image_id": loaded("vcoco-edges", "detections.pkl")[0]["image_id"]}
    person["person_box"] = [[1, 1, 9, 9]]
    key = next(k for k in loaded("vcoco-edges", "detections.pkl")[0] if k.endswith("_agent"))
    for evaluator, record, field in (
        (snellen.Evaluator("hicodet", [pair]), pair, "score"),
        (snellen.Evaluator("vcoco", files("vcoco")[0]), person, key),
    ):
        evaluator.update([record | {field: [0.5]}, record | {field: [score]}])
        codes = {warning.code for warning in evaluator.result().warnings}
        assert (len(evaluator), "conflicting_repeats" in codes) == (1, conflicts)
