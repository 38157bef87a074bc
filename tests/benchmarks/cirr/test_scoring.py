import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import snellen
from snellen.benchmarks.cirr import Cirr
from tests.benchmarks.cirr.cases import (
    EMBEDDINGS,
    RECALL,
    SUBSET,
    TRUTH,
    annotations,
    arrays,
    load,
    metrics,
)
from tests.marks import counts

# Each query's reference is r and its target t; a and b share its set, and x and y do not.
LISTS = {"1": "tabxy", "2": "atbxy", "3": "xatby", "4": "xytab"}
SOFT = {"1": {"t": 1.0}, "2": {"t": 1.0, "a": 0.5}, "3": {"x": -1.0, "a": 0.2}, "4": {"t": 1.0}}


def tiny(function=snellen.score, **options):
    fixed = {"reference": "r", "target_hard": "t", "img_set": {"id": 0, "members": list("rtab")}}
    captions = [
        {"pairid": pair, "caption": f"caption {pair}", "target_soft": soft, **fixed}
        for pair, soft in SOFT.items()
    ]
    recall = {pair: list(names) for pair, names in LISTS.items()}
    subset = {pair: [name for name in names if name in "tab"] for pair, names in LISTS.items()}
    files = [
        {"version": "rc2", "metric": "recall", **recall},
        {"version": "rc2", "metric": "recall_subset", **subset},
    ]
    return function("cirr", (captions, list("rtabxy")), files, **options)


def test_hard_recall_counts_the_target_and_the_average_takes_two_recalls():
    found = tiny().metrics  # the target is at 1, 2, 3 and 3; within the set at 1, 2, 2 and 1
    assert [found[f"recall@{k}"] for k in (1, 2, 5)] == [25, 50, 100]
    assert (found["recall_subset@1"], found["average"]) == (50, (100 + 50) / 2)


def test_soft_recall_takes_the_best_weight_and_ignores_the_hard_target():
    found = tiny(protocol="soft").metrics
    assert found["recall@1"] == pytest.approx(100 * (1 + 0.5 + 0 + 0) / 4)
    assert found["recall@5"] == pytest.approx(100 * (1 + 1 + 0.2 + 1) / 4)


def test_as_published_divides_by_two_more_and_is_signed():
    result = tiny(as_published=True)
    assert result.metrics["recall@5"] == pytest.approx(100 * 4 / 6)
    assert "as-published:yes" in result.signature


def test_one_file_gives_only_its_own_metrics():
    assert list(metrics(SUBSET)) == ["recall_subset@1", "recall_subset@2", "recall_subset@3"]


@pytest.mark.parametrize(
    ("files", "first"),
    [([RECALL], "recall@1"), ([SUBSET], "recall_subset@1"), ([RECALL, SUBSET], "average")],
)
def test_the_samples_scores_average_to_the_first_headline(files, first):
    result = snellen.score("cirr", TRUTH, files)
    assert Cirr().headline(result.evidence)[0] == first
    scores = [row["score"] for row in result.samples()]
    assert 100 * np.mean(scores) == pytest.approx(result.metrics[first])


def test_the_diagnosis_sorts_the_top_answers_and_mends_each_kind():
    found = tiny(snellen.diagnose).metrics
    assert [found[f"top1.{kind}"] for kind in ("target", "same_set", "other_set")] == [25, 25, 50]
    assert found["top1.also_right"] == 25  # query 2
    assert found["fix.same_set"] == 50  # without a and b, queries 1 and 2 are right
    assert found["fix.other_set"] == 50  # without x and y, queries 1 and 4


def test_the_worst_queries_come_first_with_their_captions_and_pictures(tmp_path):
    tiny().save(tmp_path / "tiny.result")
    result = snellen.load(tmp_path / "tiny.result")
    opened = result.rules.inspection(result.evidence)
    worst = [opened.example(row) for row in np.argsort(-opened.badness)[:2]]
    assert [example.id for example in worst] == ["3", "4"]
    assert list(counts(result).values()) == [1, 1, 2]  # the target, its set, another set
    assert worst[0].facts["caption"] == "caption 3"
    assert [picture.image for picture in worst[0].pictures] == list("rtxat")


def test_diagnose_prints_captions_and_writes_a_row_per_query(cli, tmp_path):
    outcome = cli("diagnose", "cirr", TRUTH, RECALL, "--csv", tmp_path / "rows.csv")
    assert "Another member of the target's set" in outcome.out
    assert "add a red goat" in outcome.out
    assert len((tmp_path / "rows.csv").read_text().splitlines()) == 1 + 37


def test_queries_cluster_by_image_set_and_slice_by_caption():
    evidence = snellen.score("cirr", TRUTH, RECALL).evidence
    sets = np.array([query["img_set"]["id"] for query in annotations()["captions"]])
    cluster = evidence.samples["cluster"]
    assert np.array_equal(cluster[:, None] == cluster, sets[:, None] == sets)
    groups = Cirr().groups(tiny().evidence)
    assert set(groups["caption_length"]) == {"short (up to 7 words)"}
    assert groups["right_answers"].tolist() == ["one", "several", "one", "one"]


@given(
    st.lists(st.integers(0, 3), min_size=37, max_size=37).filter(any),
    st.sampled_from(["hard", "soft"]),
)
def test_weights_equal_really_repeating_the_queries(counts, protocol):
    truth, files = annotations(), [load(RECALL), load(SUBSET)]
    evidence = snellen.score("cirr", truth, files, protocol=protocol).evidence
    drawn = [q for q, count in zip(truth["captions"], counts, strict=True) for _ in range(count)]
    truth["captions"] = [query | {"pairid": new} for new, query in enumerate(drawn)]
    repeated = [
        {"version": "rc2", "metric": lists["metric"]}
        | {new: lists[str(query["pairid"])] for new, query in enumerate(drawn)}
        for lists in files
    ]
    weighted = Cirr().summariser(evidence)(np.array(counts, float)).metrics
    assert weighted == pytest.approx(metrics(repeated, truth, protocol=protocol))


def test_no_weight_at_all_is_undefined():
    assert set(Cirr().summariser(tiny().evidence)(np.zeros(4)).metrics.values()) == {None}


def list_batches():
    recall, subset = load(RECALL), load(SUBSET)
    pairs = [key for key in recall if key.isdigit()]
    yield {int(p): {"recall": recall[p], "recall_subset": np.array(subset[p])} for p in pairs[:20]}
    yield {pair: recall[pair] for pair in pairs[18:]}
    yield {pair: subset[pair] for pair in pairs[18:30]}
    yield {"version": "rc2", "metric": "recall_subset"} | {p: subset[p] for p in pairs[29:]}


def vector_batches():
    given = arrays()
    for rows in (slice(0, 20), slice(18, None)):
        yield {name: given[name][rows] for name in ("pair_ids", "query")}
        yield {name: given[name][rows] for name in ("image_names", "gallery")}


@given(st.permutations(range(4)))
@pytest.mark.parametrize(
    ("batches", "whole"), [(list_batches, [RECALL, SUBSET]), (vector_batches, EMBEDDINGS)]
)
def test_padded_shards_merged_in_any_order_equal_the_whole(batches, whole, order):
    shards = []
    for batch in batches():
        evaluator = snellen.Evaluator("cirr", TRUTH)
        evaluator.update(batch)
        shards.append(pickle.loads(pickle.dumps(evaluator)))
    first, *others = (shards[place] for place in order)
    result = first.merge(*others).result()
    assert (result.metrics, result.warnings) == (metrics(whole), ())


def test_two_vectors_for_one_query_in_one_batch_are_reported():
    evaluator, batch = snellen.Evaluator("cirr", TRUTH), arrays()
    batch["pair_ids"] = np.append(batch["pair_ids"], batch["pair_ids"][0])
    batch["query"] = np.vstack([batch["query"], -batch["query"][0]])
    evaluator.update(batch)
    assert [notice.code for notice in evaluator.result().warnings] == ["conflicting_repeats"]


def test_a_refused_batch_leaves_nothing_behind():
    evaluator = snellen.Evaluator("cirr", TRUTH)
    with pytest.raises(snellen.InputError):
        evaluator.update({945: ["a"], 946: 3})
    assert len(evaluator) == 0


def test_an_evaluator_copies_its_batch_and_names_what_is_missing():
    evaluator, batch = snellen.Evaluator("cirr", TRUTH), arrays()
    with pytest.raises(snellen.InputError, match="lacks 37 of the 37 pairs"):
        evaluator.result()
    evaluator.update(batch)
    batch["query"][:] = 0
    assert evaluator.result().metrics == metrics(EMBEDDINGS)


@pytest.mark.parametrize(
    "batch", [[1], {945: 3}, {945: {"top": []}}, {None: []}, {"pair_ids": [1], "query": [1.0]}]
)
def test_a_batch_of_another_form_is_refused(batch):
    with pytest.raises(snellen.InputError, match="pairid: names"):
        snellen.Evaluator("cirr", TRUTH).update(batch)


def test_the_demo_is_seeded_has_its_images_and_a_better_second_model(tmp_path):
    demo, again = (Cirr().demo(tmp_path / name, 0) for name in "ab")
    baseline, improved = (metrics(files, demo.truth) for files in demo.models.values())
    assert 30 < baseline["average"] < improved["average"] < 95
    assert metrics(again.models["improved"], again.truth) == improved
    assert snellen.check("cirr", demo.public, demo.models["baseline"]) == ()
    assert "target" not in (demo.public / "captions" / "cap.rc2.val.json").read_text()
    paths = load(demo.truth / "image_splits" / "split.rc2.val.json").values()
    assert all(demo.images / path in demo.scenes for path in paths)


def test_queries_are_not_called_broken_for_want_of_the_other_list():
    both, one = (snellen.score("cirr", TRUTH, files) for files in ([RECALL, SUBSET], RECALL))
    compared = snellen.compare(both, one, resamples=50)
    assert (compared.comparisons[0].fixed, compared.comparisons[0].broken) == ((), ())
    assert "unlike_sample_scores" in [notice.code for notice in compared.warnings]
