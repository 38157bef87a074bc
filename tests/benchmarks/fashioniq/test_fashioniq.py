import contextlib
import gzip
import json

import numpy as np
import pytest
from hypothesis import given

import snellen
from snellen.core.source import Source
from tests.mutations import damaged_value

CATEGORIES = ("dress", "shirt", "toptee")


def part(category, queries):
    """Query n leads from image 2n to image 2n + 1, in a gallery of 200."""
    names = [f"{category}{n}" for n in range(200)]
    captions = [
        {"candidate": names[2 * n], "target": names[2 * n + 1], "captions": [f"is {n}", "is red"]}
        for n in range(queries)
    ]
    return {"captions": captions, "image_splits": names}


TRUTH = {"dress": part("dress", 40), "shirt": part("shirt", 30), "toptee": part("toptee", 50)}


def ranked(category, ranks, depth=100):
    """The reference comes first, then the gallery from its end. The targets take these ranks."""
    records, names = [], TRUTH[category]["image_splits"]
    for n, query in enumerate(TRUTH[category]["captions"]):
        own = query["candidate"], query["target"]
        ranking = [own[0], *(name for name in reversed(names) if name not in own)]
        ranking.insert(ranks[n % len(ranks)] - 1, own[1])
        records.append(
            {"candidate": own[0], "captions": query["captions"], "ranking": ranking[:depth]}
        )
    return records


MODEL = [ranked("dress", [10, 11]), ranked("shirt", [1, 50, 51]), ranked("toptee", [99])]


def score(predictions, truth=TRUTH, **options):
    return snellen.score("fashioniq", truth, predictions, **options)


def refusal(predictions, truth=TRUTH, **options):
    with pytest.raises(snellen.InputError) as caught:
        score(predictions, truth, **options)
    return {fault.code: str(fault) for fault in caught.value.faults}


def codes(result):
    return [notice.code for notice in result.warnings]


def vectors(category, prefix=""):
    rng, truth = np.random.default_rng(len(category)), TRUTH[category]
    gallery, count = rng.normal(size=(200, 8)), len(truth["captions"])
    query = gallery[1 : 2 * count : 2] + 1.5 * rng.normal(size=(count, 8))
    ids = [f"{prefix}{n}" for n in range(count)]
    return {
        "pair_ids": ids,
        "query": query,
        "image_names": truth["image_splits"],
        "gallery": gallery,
    }


def test_the_reference_takes_a_rank_and_every_category_counts_alike():
    result = score(MODEL)
    assert result.metrics == pytest.approx(
        {"dress.recall@10": 50, "dress.recall@50": 100}
        | {"shirt.recall@10": 100 / 3, "shirt.recall@50": 200 / 3}
        | {"toptee.recall@10": 0, "toptee.recall@50": 0}
        | {"recall@10": 250 / 9, "recall@50": 500 / 9, "average": 375 / 9}
    )
    assert result.warnings == ()
    assert [row["id"] for row in result.samples()][39:41] == ["dress/39", "shirt/0"]


def test_with_a_category_missing_the_means_are_undefined():
    result = score(MODEL[:2]).with_intervals(resamples=50)
    undefined = {name for name, value in result.metrics.items() if value is None}
    assert undefined == {
        "recall@10",
        "recall@50",
        "average",
        "toptee.recall@10",
        "toptee.recall@50",
    }
    assert result.rules.headline(result.evidence)[0] == "dress.recall@10"
    assert score(MODEL[0], {"dress": TRUTH["dress"]}).metrics["dress.recall@10"] == 50


def test_under_val_other_images_take_no_rank():
    # Images 100 to 199 are named by no query, so only the reference is left before the target.
    result = score(ranked("toptee", [99]), protocol="val")
    assert (result.metrics["toptee.recall@10"], codes(result)) == (100, [])


def test_under_val_a_ranking_that_ends_too_soon_is_warned_of():
    result = score(ranked("toptee", [99, 120]), protocol="val")
    assert (result.metrics["toptee.recall@50"], codes(result)) == (50, ["short_rankings"])
    assert result.warnings[0].message.startswith("25 toptee rankings")


def test_a_ranking_of_which_nothing_is_left_is_still_diagnosed(tmp_path):
    records = [one | {"ranking": one["ranking"][1:]} for one in ranked("toptee", [150])]
    result = snellen.diagnose("fashioniq", TRUTH, records, protocol="val")
    assert (result.metrics["top1.other"], result.metrics["fix.order"]) == (100, 0)
    assert snellen.report(result, tmp_path / "report.html", resamples=50).exists()


def test_rankings_of_the_val_gallery_are_not_passed_off_as_the_originals():
    named = TRUTH["dress"]["image_splits"][:80]
    records = [one | {"ranking": named} for one in MODEL[0]]
    assert (codes(score(records)), codes(score(records, protocol="val"))) == (["val_gallery"], [])


@pytest.mark.parametrize(
    ("change", "found"),
    [
        (lambda rows: [rows[1], rows[0], *rows[2:]], {"wrong_query"}),
        (lambda rows: [rows[0] | {"captions": ["is 1", "is red"]}, *rows[1:]], {"wrong_query"}),
        (lambda rows: rows[1:], {"wrong_query", "missing_pair"}),
        (lambda rows: rows[:-1], {"missing_pair"}),
        (lambda rows: rows + rows[:1], {"unknown_pair"}),
        (lambda rows: [one | {"ranking": one["ranking"][:10]} for one in rows], {"too_short"}),
        (lambda rows: [one | {"ranking": list(range(50))} for one in rows], {"bad_ranking"}),
        (lambda rows: [one | {"ranking": ["dress1"] * 50} for one in rows], {"duplicate_image"}),
        (
            lambda rows: [one | {"ranking": MODEL[1][0]["ranking"]} for one in rows],
            {"unknown_image"},
        ),
        (lambda rows: [{"candidate": "x"}] * 7, {"unknown_category"}),
    ],
)
def test_a_faulty_file_is_refused_alike_by_score_and_check(change, found):
    assert set(refusal(change(MODEL[0]))) == found
    with pytest.raises(snellen.InputError) as caught:
        snellen.check("fashioniq", TRUTH, change(MODEL[0]))
    assert {fault.code for fault in caught.value.faults} == found


def test_a_files_content_tells_its_category_and_two_of_one_are_refused(tmp_path):
    (tmp_path / "dress.val.pred.json").write_text(json.dumps(MODEL[1]))
    assert score(tmp_path).metrics == score(MODEL[1]).metrics
    assert "holds shirt lists, and so does" in refusal([MODEL[1], MODEL[1]])["ambiguous"]


def test_a_split_without_targets_is_checked_but_not_scored():
    hidden = [{k: v for k, v in one.items() if k != "target"} for one in TRUTH["dress"]["captions"]]
    public = {"dress": TRUTH["dress"] | {"captions": hidden}}
    for protocol in ("original", "val"):
        assert snellen.check("fashioniq", public, MODEL[0], protocol=protocol) == ()
        assert list(refusal(MODEL[0], public, protocol=protocol)) == ["no_labels"]


def test_embeddings_may_come_by_category_in_one_file_or_in_batches():
    whole = score([vectors(one) for one in CATEGORIES])
    parts = [vectors(one, f"{one}/") for one in CATEGORIES]
    joined = score({name: np.concatenate([one[name] for one in parts]) for name in parts[0]})
    evaluator = snellen.Evaluator("fashioniq", TRUTH)
    for one in parts:
        evaluator.update(one)
    assert 0 < whole.metrics["average"] < 100
    assert whole.metrics == joined.metrics == evaluator.result().metrics
    assert whole.warnings == joined.warnings == ()


@pytest.mark.parametrize("prefix", ["", "dress/"])
def test_a_vector_for_each_caption_is_not_scored_as_one_for_each_query(prefix):
    given = vectors("dress")
    given |= {"pair_ids": [f"{prefix}{n}" for n in range(80)], "query": given["query"].repeat(2, 0)}
    assert "more queries than the 40 of dress val" in refusal(given)["wrong_query"]


def test_a_misspelt_category_is_refused_and_one_that_the_truth_lacks_is_not():
    def joined(prefix):
        parts = [vectors("dress", "dress/"), vectors("shirt", "shirt/"), vectors("toptee", prefix)]
        return {name: np.concatenate([one[name] for one in parts]) for name in parts[0]}

    assert "50 queries of no category: top/0" in refusal(joined("top/"))["unknown_category"]
    alone = score(joined("toptee/"), {"dress": TRUTH["dress"]})
    assert alone.metrics == score(vectors("dress")).metrics


def test_an_evaluator_takes_lists_under_qualified_ids():
    evaluator = snellen.Evaluator("fashioniq", TRUTH)
    for category, records in zip(CATEGORIES, MODEL, strict=True):
        evaluator.update({f"{category}/{n}": one["ranking"] for n, one in enumerate(records)})
    assert evaluator.result().metrics == score(MODEL).metrics
    with pytest.raises(snellen.InputError, match="dress/0"):
        evaluator.update({0: MODEL[0][0]["ranking"]})


def test_under_val_only_a_stranger_must_embed_the_whole_gallery():
    given = vectors("dress")
    named = given | {"image_names": given["image_names"][:80], "gallery": given["gallery"][:80]}
    assert score(named, protocol="val").metrics == score(given, protocol="val").metrics
    assert list(refusal(named)) == ["missing_image"]
    upload = Source("dress.npz", value=named, upload=True)  # or refusals would reveal the targets
    assert list(refusal(upload, protocol="val")) == ["missing_image"]


def test_the_gallerys_order_is_signed_only_where_it_decided_ties():
    truth = {"dress": TRUTH["dress"]}
    turned = {"dress": TRUTH["dress"] | {"image_splits": TRUTH["dress"]["image_splits"][::-1]}}
    plain, tied = vectors("dress"), vectors("dress") | {"gallery": np.ones((200, 8))}
    assert score(plain, truth).signature == score(plain, turned).signature
    assert score(tied, truth).signature != score(tied, turned).signature


def test_the_diagnosis_scores_again_without_the_reference_and_in_the_best_order():
    found = snellen.diagnose("fashioniq", TRUTH, MODEL).metrics
    assert found["top1.reference"] == pytest.approx(100 * 110 / 120)
    # Without the reference, rank 11 becomes 10. An image beyond the first 50 is not listed.
    assert found["fix.reference"] == pytest.approx((100 + 50 + 0) / 3)
    assert found["fix.order"] == pytest.approx((100 + 200 / 3 + 0) / 3)


@given(damaged_value(ranked("shirt", [1], 50)))
def test_any_damage_ends_in_a_result_or_an_input_error(damaged):
    with contextlib.suppress(snellen.InputError):
        assert 0 <= score(damaged).metrics["shirt.recall@10"] <= 100


def test_the_real_split_matches_a_plain_recount_under_both_galleries(data, tmp_path):
    rng, counts = np.random.default_rng(0), {"original": {}, "val": {}}
    (tmp_path / "lists").mkdir()
    for category in CATEGORIES:
        queries, names = (
            json.loads(
                gzip.decompress(
                    (data / "fashioniq" / f"{kind}.{category}.val.json.gz").read_bytes()
                )
            )
            for kind in ("captions/cap", "image_splits/split")
        )
        place = {name: at for at, name in enumerate(names)}
        reference, target = (
            [place[one[key]] for one in queries] for key in ("candidate", "target")
        )
        gallery = rng.normal(size=(len(names), 16))
        query = gallery[target] + gallery[reference] + rng.normal(size=(len(queries), 16))
        np.savez(
            tmp_path / category,
            pair_ids=np.arange(len(queries)),
            query=query,
            image_names=names,
            gallery=gallery,
        )
        similarity = query @ (gallery / np.linalg.norm(gallery, axis=1)[:, None]).T
        for one, row in zip(queries, similarity, strict=True):
            best = np.argpartition(-row, 200)[:200]
            one["ranking"] = [names[at] for at in best[np.argsort(-row[best])].tolist()]
        (tmp_path / "lists" / f"{category}.val.pred.json").write_text(json.dumps(queries))
        own = similarity[np.arange(len(queries)), target][:, None]
        for protocol, rivals in (("original", slice(None)), ("val", sorted({*reference, *target}))):
            ahead = (similarity[:, rivals] > own).sum(axis=1)
            for k in (10, 50):
                counts[protocol][f"{category}.recall@{k}"] = 100 * np.mean(ahead < k)
    for protocol, expected in counts.items():
        for k in (10, 50):
            expected[f"recall@{k}"] = sum(expected[f"{one}.recall@{k}"] for one in CATEGORIES) / 3
        expected["average"] = (expected["recall@10"] + expected["recall@50"]) / 2
        for predictions in (tmp_path / "lists", sorted(tmp_path.glob("*.npz"))):
            result = score(predictions, data / "fashioniq", protocol=protocol)
            assert (result.metrics, result.warnings) == (pytest.approx(expected, abs=1e-9), ())
    assert 20 < counts["original"]["average"] < counts["val"]["average"] < 90
