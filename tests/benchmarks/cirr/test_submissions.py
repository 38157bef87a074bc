import contextlib
import copy
import gzip
import json
import shutil
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import snellen
from snellen.api.registry import find_benchmark
from snellen.core.context import Context
from snellen.core.source import Source
from tests.benchmarks.cirr.cases import (
    FOLDER,
    RECALL,
    SUBSET,
    TRUTH,
    annotations,
    load,
    metrics,
    refusal,
)
from tests.forms import zipped
from tests.mutations import damaged_bytes, damaged_value


def test_all_causes_come_at_once_and_each_names_its_pair():
    lists, queries = load(SUBSET), {str(q["pairid"]): q for q in annotations()["captions"]}
    del lists["version"], lists["945"]
    lists["7"] = "an unknown pair's value is not examined"
    lists["964"] = [1, 2, 3]
    lists["969"].pop()
    lists["1013"][0] = "nobody"
    lists["1031"][1] = lists["1031"][0]
    lists["1060"][2] = queries["1060"]["reference"]
    lists["1066"][0] = queries["1955"]["reference"]
    found = refusal(lists)
    named = {
        "missing_version": '"version": "rc2"',
        "unknown_pair": "'7'",
        "missing_pair": "945",
        "bad_ranking": "pair 964",
        "too_short": "pair 969: lists 2 images",
        "unknown_image": "pair 1013: lists 'nobody'",
        "duplicate_image": "pair 1031",
        "reference_in_ranking": "pair 1060",
        "outside_subset": "pair 1066",
    }
    assert list(found) == list(named)
    assert all(named[code] in found[code] and "in all" not in found[code] for code in named)


def test_without_a_known_metric_the_pairs_are_checked_but_not_the_lists():
    lists = load(SUBSET) | {"metric": ["recall"], "version": 2, "964": None}
    del lists["945"]
    assert list(refusal(lists)) == ["wrong_version", "unknown_metric", "missing_pair"]


def test_a_long_list_is_cut_before_it_is_checked():
    lists = load(SUBSET)
    lists["945"] += ["nobody", lists["945"][0]]
    result = snellen.score("cirr", TRUTH, lists)
    assert result.metrics == metrics(SUBSET)
    assert [notice.code for notice in result.warnings] == ["extra_ranks"]


def test_an_unknown_name_twice_has_both_causes_but_two_unknown_names_have_one():
    assert list(refusal(load(SUBSET) | {"945": ["a", "b", "c"]})) == ["unknown_image"]
    assert "duplicate_image" in refusal(load(SUBSET) | {"945": ["a", "b", "a"]})


@pytest.mark.parametrize(
    ("change", "code", "cause"),
    [
        (lambda text: text.encode("utf-16"), "not_json", "UTF-16 text"),
        (lambda text: text.encode("utf-16-be"), "not_json", "UTF-16-BE text"),
        (lambda text: text.replace("dev", "dév").encode("latin-1"), "not_json", "not UTF-8"),
        (lambda text: text.replace('"rc2"', "NaN").encode(), "not_json", "NaN"),
        (lambda text: b"", "not_json", "is empty"),
        (lambda text: b"[" * 5000, "not_json", "nested"),
        (lambda text: text.replace('"945"', '"945.0"').encode(), "unknown_pair", '"945"'),
        (lambda text: text.replace('"964"', '"\\u003945"').encode(), "duplicate_key", "'945'"),
        (lambda text: gzip.compress(b" " * 2**23), "too_large", "5,242,880"),
    ],
)
def test_what_the_upload_rules_forbid_is_refused_with_its_cause(change, code, cause):
    assert cause in refusal(change(SUBSET.read_text()))[code]


def test_one_byte_over_the_limit_is_too_large():
    assert list(refusal(SUBSET, max_bytes=SUBSET.stat().st_size - 1)) == ["too_large"]


def test_loaded_lists_may_be_arrays_under_integer_keys_and_stay_unchanged():
    lists = {int(k) if k.isdigit() else k: v for k, v in load(RECALL).items()}
    lists[945], both = np.array(lists[945]), [load(RECALL), load(SUBSET)]
    truth = annotations()
    before = copy.deepcopy((truth, both))
    assert metrics(lists) == metrics(RECALL)
    assert metrics(both, truth) == metrics([SUBSET, RECALL])
    assert (truth, both) == before


def test_a_folder_a_zip_and_an_upload_may_hold_both_files(tmp_path):
    (tmp_path / "run").mkdir()
    for path in (RECALL, SUBSET):
        shutil.copy(path, tmp_path / "run")
    shutil.make_archive(tmp_path / "both", "zip", tmp_path, "run")
    upload = Source("both.zip", data=(tmp_path / "both.zip").read_bytes(), upload=True)
    for predictions in (tmp_path / "run", tmp_path / "both.zip", upload):
        assert metrics(predictions) == metrics([RECALL, SUBSET])


def test_two_models_are_refused_for_scoring_and_checked_one_by_one():
    other = FOLDER / "submissions" / "ok_edges.json"
    assert "ok_recall.json" in refusal([RECALL, other])["ambiguous"]
    assert "cut_off.json" in refusal(FOLDER / "submissions")["ambiguous"]
    assert snellen.check("cirr", TRUTH, [RECALL, other]) == ()


def test_a_file_for_another_split_is_told_to_name_it():
    assert "--split test1" in refusal(FOLDER / "submissions" / "ok_test1.json")["unknown_pair"]


@given(damaged_bytes(SUBSET.read_bytes()) | damaged_value(load(SUBSET)), st.booleans())
def test_any_damage_ends_in_a_result_or_an_input_error(damaged, as_file):
    predictions = json.dumps(damaged).encode() if as_file and type(damaged) is dict else damaged
    with contextlib.suppress(snellen.InputError):
        assert all(0 <= value <= 100 for value in metrics(predictions).values())


def test_the_files_of_one_upload_are_checked_as_one_model():
    rules = find_benchmark("cirr")

    def check(*paths, upload):
        files = [Source(path.name, data=path.read_bytes(), upload=upload) for path in paths]
        rules.check(Source.of(TRUTH, "truth"), files, rules.options(), Context())

    other = FOLDER / "submissions" / "ok_all_first.json"
    check(SUBSET, other, upload=False)
    check(SUBSET, RECALL, upload=True)
    with pytest.raises(snellen.InputError, match="holds recall_subset lists, and so does"):
        check(SUBSET, other, upload=True)


def test_only_someone_who_can_choose_the_split_is_told_to():
    data = (FOLDER / "submissions" / "ok_test1.json").read_bytes()
    assert "--split test1" in refusal(Source("mine.json", data=data))["unknown_pair"]
    sent = refusal(Source("mine.json", data=data, upload=True))["unknown_pair"]
    assert ("--split" in sent, "predictions for val" in sent) == (False, True)


@pytest.mark.parametrize("name", ["upload.zip", "upload.json.gz"])
def test_the_check_does_not_call_a_compressed_file_ready_for_upload(cli, tmp_path, name):
    content = RECALL.read_bytes()
    packed = gzip.compress(content) if name.endswith(".gz") else zipped({"recall.json": content})
    (tmp_path / name).write_bytes(packed)
    assert cli("check", "cirr", TRUTH, tmp_path / name, "--json").codes == ["compressed_upload"]
    printed = cli("check", "cirr", TRUTH, tmp_path if name.endswith(".gz") else tmp_path / name)
    assert "but see the warnings" in printed.out and "bare JSON" in printed.err
    assert snellen.score("cirr", TRUTH, tmp_path / name).warnings == ()
    assert snellen.check("cirr", TRUTH, Source(name, data=packed, upload=True)) == ()


def test_an_images_name_may_be_in_either_unicode_form():
    def accented(value, form):
        return json.loads(json.dumps(value).replace("dev-", unicodedata.normalize(form, "dév-")))

    truth, lists = accented(annotations(), "NFC"), accented(load(RECALL), "NFD")
    assert metrics(lists, truth) == metrics(RECALL)
    lists["945"][1] = unicodedata.normalize("NFC", lists["945"][0])
    assert list(refusal(lists, truth)) == ["duplicate_image"]
