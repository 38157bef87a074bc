import contextlib
import gzip
import json

import numpy as np
import pytest
from hypothesis import given

import snellen
from snellen.core.source import Source
from tests.mutations import damaged_value

# The reference is 9 and the target 1. The second query has seven answers.
TRUTH = [
    {"id": 0, "gt_img_ids": [1, 2, 3], "semantic_aspects": ["negation", "viewpoint"]},
    {"id": 1, "gt_img_ids": [1, 2, 3, 4, 5, 6, 7], "semantic_aspects": ["viewpoint"]},
]
TRUTH = [one | {"reference_img_id": 9, "target_img_id": 1} for one in TRUTH]
WRONG = list(range(100, 150))
LISTS = {"0": [9, 2, 98, 99, 3, 1, *WRONG][:50], "1": [7, 6, 5, 4, 3, *WRONG][:50]}


def score(predictions, truth=TRUTH, **options):
    return snellen.score("circo", truth, predictions, **options)


def refusal(predictions, truth=TRUTH, **options):
    with pytest.raises(snellen.InputError) as caught:
        score(predictions, truth, **options)
    return {fault.code: str(fault) for fault in caught.value.faults}


def vectors(ids, size=4):
    rng = np.random.default_rng(0)
    query, gallery = rng.normal(size=(2, size)), rng.normal(size=(len(ids), size))
    return {"pair_ids": [0, 1], "query": query, "image_names": ids, "gallery": gallery}


def test_average_precision_counts_every_answer_and_recall_only_the_target():
    found = score(LISTS).metrics
    at_5, at_10 = (1 / 2 + 2 / 5) / 3, (1 / 2 + 2 / 5 + 3 / 6) / 3  # the reference takes a rank
    assert found["map@5"] == pytest.approx(100 * (at_5 + 5 / 5) / 2)
    assert found["map@10"] == found["map@10.viewpoint"] == pytest.approx(100 * (at_10 + 5 / 7) / 2)
    assert found["map@10.negation"] == pytest.approx(100 * at_10)
    assert (found["recall@5"], found["recall@10"]) == (0, 50)


def test_the_official_example_gives_the_official_values(cli, data):
    root = data / "circo"
    expected = json.loads((root / "expected.json").read_text())
    for truth in (root / "annotations" / "val.json", root):
        outcome = cli("score", "circo", truth, root / "submission_val.json.gz", "--json")
        assert (outcome.json["metrics"], outcome.codes) == (pytest.approx(expected, abs=1e-9), [])


def test_the_test_split_is_checked_but_not_scored(data):
    root, packed = data / "circo", data / "circo" / "submission_test.json.gz"
    assert snellen.check("circo", root, gzip.decompress(packed.read_bytes()), split="test") == ()
    assert [one.code for one in snellen.check("circo", root, packed, split="test")] == [
        "compressed_upload"
    ]
    assert list(refusal(packed, root / "annotations" / "test.json")) == ["no_labels"]
    assert "--split test" in refusal(packed, root)["unknown_pair"]


def test_rows_of_the_gallery_in_place_of_ids_are_warned_of(data):
    result = score({n: list(range(n, n + 50)) for n in range(220)}, data / "circo")
    assert [one.code for one in result.warnings] == ["positions_for_ids"]


@pytest.mark.parametrize("spell", [str, float, "{:012}".format, "unlabeled2017/{:012}.jpg".format])
def test_an_id_may_be_written_as_text_or_as_its_files_name(spell):
    lists = {int(key): list(map(spell, ids)) for key, ids in LISTS.items()}
    assert score(lists).metrics == score(LISTS).metrics


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"0": [1, "001", *WRONG]}, "duplicate_image"),
        ({"0": WRONG[1:]}, "too_short"),
        ({"0": ["dog", *WRONG]}, "unknown_image"),
        ({"0": [-1, *WRONG]}, "unknown_image"),
        ({"0": [2**40, *WRONG]}, "unknown_image"),
        ({"0": [0.93, *WRONG]}, "bad_ranking"),
        ({"0": None}, "bad_ranking"),
        ({"2": WRONG}, "unknown_pair"),
    ],
)
def test_a_faulty_list_is_refused(change, code):
    assert list(refusal(LISTS | change)) == [code]


@pytest.mark.parametrize(
    "change",
    [
        {"gt_img_ids": [2, 3]},
        {"gt_img_ids": [1, 2, 2]},
        {"gt_img_ids": []},
        {"id": 0},
        {"reference_img_id": "x"},
    ],
)
def test_a_broken_query_is_named(change):
    assert "record 2" in refusal(LISTS, [TRUTH[0], TRUTH[1] | change])["bad_truth"]


def test_an_aspect_is_one_however_it_is_typed():
    retyped = [TRUTH[0], TRUTH[1] | {"semantic_aspects": [" Viewpoint"]}]
    assert score(LISTS, retyped).metrics == score(LISTS).metrics


def test_the_order_of_the_answers_is_not_signed_but_the_aspects_are():
    def signature(change):
        return score(LISTS, [TRUTH[0] | change, TRUTH[1]]).signature

    assert signature({"gt_img_ids": [3, 2, 1]}) == signature({})
    assert signature({"semantic_aspects": []}) != signature({}) != signature({"target_img_id": 2})


def test_embeddings_score_as_their_plain_ranking_does(cli, tmp_path):
    given = vectors(np.arange(80)[::-1])
    unit = given["gallery"] / np.linalg.norm(given["gallery"], axis=1)[:, None]
    lists = dict(enumerate(given["image_names"][np.argsort(-given["query"] @ unit.T)[:, :50]]))
    result = score(given)
    assert result.metrics == score(lists).metrics
    assert [one.code for one in result.warnings] == ["other_gallery"]
    np.savez(tmp_path / "model.npz", **given)
    (tmp_path / "val.json").write_text(json.dumps(TRUTH))
    assert cli("circo", "rank", tmp_path, tmp_path / "model.npz", "-o", tmp_path).status == 0
    written = json.loads((tmp_path / "model_ranking.json").read_text())
    assert written == {str(key): ids.tolist() for key, ids in lists.items()}


def test_of_tied_images_the_lower_id_wins_whatever_the_rows_order():
    given = vectors([f"{n:012}.jpg" for n in range(79, 0, -1)]) | {"gallery": np.ones((79, 4))}
    assert score(given).metrics["map@10"] == 100


def test_embeddings_need_every_answer_unless_a_refusal_would_reveal_one():
    given = vectors(list(range(2, 80)))
    assert "1 of the 8 images" in refusal(given)["missing_image"]
    assert score(Source("sent.npz", value=given, upload=True)).metrics["recall@50"] == 0


def test_an_evaluator_takes_lists_or_vectors():
    evaluator, given = snellen.Evaluator("circo", TRUTH), vectors(list(range(80)))
    for key, ids in LISTS.items():
        evaluator.update({int(key): np.array(ids)})
    assert evaluator.result().metrics == score(LISTS).metrics
    evaluator.reset()
    for names in (("pair_ids", "query"), ("image_names", "gallery")):
        evaluator.update({name: given[name] for name in names})
    assert evaluator.result().metrics == score(given).metrics


def test_the_diagnosis_sorts_the_top_answers_and_scores_each_fix():
    found = snellen.diagnose("circo", TRUTH, LISTS).metrics
    assert (found["top1.reference"], found["top1.other_answer"], found["top1.target"]) == (
        50,
        50,
        0,
    )
    assert found["fix.reference"] == pytest.approx(100 * ((1 / 1 + 2 / 4 + 3 / 5) / 3 + 1) / 2)
    assert found["fix.order"] == 100


def test_an_aspect_that_a_slice_lacks_is_undefined():
    result = score(LISTS)
    second = result.evidence.select(np.array([False, True]))
    found = result.rules.summariser(second)(second.ones()).metrics
    assert (found["map@10.negation"], found["map@10.viewpoint"]) == (None, pytest.approx(500 / 7))


@given(damaged_value(TRUTH), damaged_value(LISTS))
def test_any_damage_ends_in_a_result_or_an_input_error(truth, lists):
    for pair in ((LISTS, truth), (lists, TRUTH)):
        with contextlib.suppress(snellen.InputError):
            assert 0 <= score(*pair).metrics["map@5"] <= 100
