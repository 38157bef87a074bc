import contextlib
import io
import json
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given

import snellen
from snellen.api.registry import find_benchmark
from tests.benchmarks.cirr.cases import (
    EMBEDDINGS,
    FOLDER,
    TRUTH,
    annotations,
    arrays,
    load,
    metrics,
    refusal,
)
from tests.mutations import damaged_bytes
from tests.paths import CASES, ROOT


def npz(given, save=np.savez):
    stream = io.BytesIO()
    save(stream, **given)
    return stream.getvalue()


def changed(name, change):
    given = arrays()
    return given | {name: change(given[name])}


def with_row(value):
    return lambda rows: np.concatenate([np.full_like(rows[:1], value), rows[1:]])


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("pair_ids", lambda ids: ids.astype(str)),
        ("pair_ids", lambda ids: ids.astype(float)),
        ("pair_ids", lambda ids: ids.astype(float).astype(str)),
        ("image_names", lambda names: names.astype(bytes)),
        ("gallery", np.asfortranarray),
        ("gallery", lambda rows: rows.astype(">f8") * 1e300 / np.abs(rows).max()),
        ("query", lambda rows: rows * np.arange(1, len(rows) + 1)[:, None]),
    ],
)
def test_the_type_layout_and_scale_of_an_array_do_not_count(name, change):
    given = changed(name, change)
    for predictions in (given, npz(given), npz(given, np.savez_compressed)):
        assert metrics(predictions) == metrics(EMBEDDINGS)


def test_lists_and_an_open_npz_file_are_taken():
    assert metrics({name: one.tolist() for name, one in arrays().items()}) == metrics(EMBEDDINGS)
    with np.load(EMBEDDINGS) as stored:
        assert metrics(stored) == metrics(EMBEDDINGS)


def test_images_and_pairs_outside_the_split_are_ignored_with_a_warning():
    given = arrays()
    given["gallery"] = np.concatenate([given["query"], given["gallery"]])  # they would all win
    given["image_names"] = [f"train-{n}" for n in range(37)] + given["image_names"].tolist()
    given["query"] = np.concatenate([given["query"], given["query"][:1] * np.nan])
    given["pair_ids"] = np.append(given["pair_ids"], 5)
    result = snellen.score("cirr", TRUTH, given)
    assert result.metrics == metrics(EMBEDDINGS)
    assert [notice.code for notice in result.warnings] == ["extra_pairs", "extra_images"]


@pytest.mark.parametrize(
    ("name", "change", "code", "cause"),
    [
        ("gallery", with_row(np.inf), "bad_embedding", "NaN or infinity"),
        ("gallery", with_row(0), "bad_embedding", "zeros"),
        ("query", with_row(0), "bad_embedding", "zeros"),
        ("query", lambda rows: rows[:, 1:], "bad_embedding", "numbers a row"),
        ("query", lambda rows: rows[1:], "bad_embedding", "shape"),
        ("query", lambda rows: rows.astype(str), "bad_embedding", "type"),
        ("pair_ids", with_row(945), "bad_embedding", "pair 945: has more than one vector"),
        ("pair_ids", np.argsort, "missing_pair", "--split test1"),
        ("image_names", lambda names: np.char.add(names, ".png"), "missing_image", ".png'"),
        ("image_names", lambda names: names.astype(object), "bad_array", "dtype=str"),
    ],
)
def test_bad_embeddings_are_refused_alike_by_score_and_check(name, change, code, cause):
    data = npz(changed(name, change))
    assert cause in refusal(data)[code]
    with pytest.raises(snellen.InputError) as caught:
        snellen.check("cirr", TRUTH, data)
    assert {fault.code for fault in caught.value.faults} == set(refusal(data))


def test_the_faults_of_queries_and_gallery_come_together():
    given = changed("gallery", with_row(np.nan))
    given |= {"pair_ids": given["pair_ids"][1:], "query": given["query"][1:]}
    assert list(refusal(given)) == ["missing_pair", "bad_embedding"]


def test_a_missing_array_is_named():
    given = arrays()
    given["index"] = given.pop("gallery")
    assert "gallery" in refusal(npz(given))["missing_array"]
    assert "gallery" in refusal(given)["missing_array"]


def test_rank_writes_two_compact_files_that_score_as_the_embeddings_do(cli, tmp_path):
    outcome = cli("cirr", "rank", TRUTH, EMBEDDINGS, "-o", tmp_path / "out", "--json")
    files = outcome.json["files"]
    assert files == {m: str(tmp_path / "out" / f"ok_plain_{m}.json") for m in files}
    for path in (tmp_path / "out").iterdir():
        assert path.read_text() == json.dumps(load(path), separators=(",", ":"))
    assert snellen.check("cirr", TRUTH, list(files.values())) == ()
    assert metrics(list(files.values())) == metrics(EMBEDDINGS)


def test_rank_needs_no_labels(cli, tmp_path):
    pairs = [query["pairid"] for query in load(TRUTH / "captions" / "cap.rc2.test1.json")]
    names = list(load(TRUTH / "image_splits" / "split.rc2.test1.json"))
    query, gallery = (np.random.default_rng(0).normal(size=(len(x), 8)) for x in (pairs, names))
    np.savez(tmp_path / "m.npz", pair_ids=pairs, query=query, image_names=names, gallery=gallery)
    cli("cirr", "rank", TRUTH, tmp_path / "m.npz", "--split", "test1", "-o", tmp_path / "out")
    assert cli("check", "cirr", TRUTH, tmp_path / "out", "--split", "test1").status == 0


def test_rank_writes_nothing_from_bad_embeddings(cli, tmp_path):
    outcome = cli("cirr", "rank", TRUTH, FOLDER / "embeddings" / "nan_query.npz", "-o", tmp_path)
    assert (outcome.status, list(tmp_path.iterdir())) == (2, [])


def test_rank_says_that_it_needs_embeddings(cli, tmp_path):
    outcome = cli("cirr", "rank", TRUTH, FOLDER / "submissions" / "ok_recall.json", "-o", tmp_path)
    assert "is not an .npz file" in outcome.err


def test_the_gallery_is_never_held_whole(tmp_path):
    sizes = ["--images", "30000", "--queries", "20", "--width", "1024"]
    generator = ROOT / "perf" / "make_cirr_gallery.py"
    subprocess.run([sys.executable, generator, "--out", tmp_path, *sizes], check=True)
    tracemalloc.start()
    try:
        assert metrics(tmp_path / "model.npz", tmp_path)["recall@1"] == 100
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < (tmp_path / "model.npz").stat().st_size / 3


@given(damaged_bytes(npz(arrays())))
def test_a_damaged_file_gives_the_clean_result_or_an_input_error(data):
    with contextlib.suppress(snellen.InputError):
        assert metrics(data) == metrics(EMBEDDINGS)


def reordered():
    truth = annotations()
    return truth | {"image_splits": dict(reversed(truth["image_splits"].items()))}


def test_the_gallerys_order_is_signed_where_it_decided_ties():
    tied = FOLDER / "embeddings" / "ok_all_tied.npz"
    one, other = (snellen.score("cirr", truth, tied) for truth in (TRUTH, reordered()))
    assert one.metrics != other.metrics
    assert "|tie-order:" in one.signature and one.signature != other.signature
    with pytest.raises(snellen.InputError, match="differ in tie-order"):
        snellen.compare(one, other, resamples=50)


def test_without_ties_the_order_is_not_signed_and_the_result_compares_with_any():
    plain = [snellen.score("cirr", truth, EMBEDDINGS) for truth in (TRUTH, reordered())]
    assert plain[0].signature == plain[1].signature
    assert "tie-order" not in plain[0].signature
    tied = snellen.score("cirr", TRUTH, FOLDER / "embeddings" / "ok_all_tied.npz")
    assert snellen.compare(plain[1], tied, resamples=50).comparisons[0].metrics["average"].delta < 0


def test_a_result_of_the_first_release_compares_with_one_that_signs_the_order(tmp_path):
    demo = find_benchmark("cirr").demo(tmp_path, 0)
    pairs = [one["pairid"] for one in load(demo.truth / "captions" / "cap.rc2.val.json")]
    names = list(load(demo.truth / "image_splits" / "split.rc2.val.json"))
    query, gallery = np.ones((len(pairs), 2)), np.ones((len(names), 2))
    given = {"pair_ids": pairs, "query": query, "image_names": names, "gallery": gallery}
    new = snellen.score("cirr", demo.truth, given)
    assert "tie-order" in new.signature
    found = snellen.compare(CASES / "stored" / "v1" / "cirr.result", new, resamples=50)
    assert found.comparisons[0].metrics["average"].delta < 0
