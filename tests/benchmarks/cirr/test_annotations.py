import contextlib
import gzip
import json
import shutil

import pytest
from hypothesis import given

import snellen
from tests.benchmarks.cirr.cases import FOLDER, SUBSET, TRUTH, annotations, load, metrics, refusal
from tests.mutations import damaged_value


def signature(truth, **options):
    return snellen.score("cirr", truth, SUBSET, **options).signature


@pytest.fixture
def root(tmp_path):
    return shutil.copytree(TRUTH, tmp_path / "data sets" / "CIRR")


def test_the_signature_names_the_split_and_the_gallery_size():
    assert signature(TRUTH) == signature(TRUTH, split="val")
    assert "|protocol:hard|gallery:70|split:val|truth:9b8fc9bdc3a8|n:37|" in signature(TRUTH)


def test_the_truth_may_be_a_folder_above_a_zip_a_captions_file_or_loaded(root, tmp_path):
    images = root / "image_splits" / "split.rc2.val.json"
    images.with_suffix(".json.gz").write_bytes(gzip.compress(images.read_bytes()))
    archive = shutil.make_archive(tmp_path / "cirr", "zip", root.parent)
    images.unlink()
    captions, loaded = root / "captions" / "cap.rc2.val.json", annotations()
    for truth in (root, root.parent, archive, captions, loaded, tuple(loaded.values())):
        assert signature(truth) == signature(TRUTH)


def test_ids_and_weights_as_text_or_floats_are_the_same_truth():
    truth = annotations()
    for row, query in enumerate(truth["captions"]):
        spell = [str, float, "{:.1f}".format][row % 3]
        query["pairid"], query["img_set"]["id"] = map(
            spell, (query["pairid"], query["img_set"]["id"])
        )
        query["target_soft"] = {name: str(w) for name, w in reversed(query["target_soft"].items())}
    assert signature(truth) == signature(TRUTH)


def test_the_order_of_the_gallery_is_not_part_of_the_truth():
    truth = annotations()
    truth["image_splits"] = dict(sorted(truth["image_splits"].items()))
    assert signature(truth) == signature(TRUTH)


def test_another_label_is_another_truth():
    truth = annotations()
    truth["captions"][0]["target_hard"] = "dev-93-0-img1"
    assert signature(truth) != signature(TRUTH)


def test_the_version_comes_from_the_file_names(root):
    for path in list(root.glob("*/*.val.json")):
        shutil.copy(path, path.with_name(path.name.replace("rc2", "rc3")))
    assert "rc2, rc3 with --dataset-version" in refusal(SUBSET, root)["ambiguous"]
    assert list(refusal(SUBSET, root, dataset_version="rc3")) == ["wrong_version"]
    assert metrics(load(SUBSET) | {"version": "rc3"}, root, dataset_version="rc3") == metrics(
        SUBSET
    )


def test_a_missing_split_or_file_is_named(root):
    assert "test1, val with --split" in refusal(SUBSET, root, split="test")["missing_file"]
    shutil.rmtree(root / "image_splits")
    for truth in (root, root / "captions" / "cap.rc2.val.json"):
        assert "split.rc2.val.json" in refusal(SUBSET, truth)["missing_file"]


def test_a_split_without_labels_is_not_scored():
    assert list(refusal(FOLDER / "submissions" / "ok_test1.json", split="test1")) == ["no_labels"]


def test_a_host_that_has_the_labels_scores_test1(root):
    for path in list(root.glob("*/*.val.json")):
        path.replace(path.with_name(path.name.replace("val", "test1")))
    assert metrics(SUBSET, root) == metrics(SUBSET, root, split="test1") == metrics(SUBSET)


def test_the_check_does_not_look_at_labels():
    truth = annotations()
    truth["captions"][0] |= {"target_hard": 7, "target_soft": "secret"}
    assert snellen.check("cirr", truth, SUBSET) == ()


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"pairid": 945}, "repeats the pairid 945"),
        ({"pairid": 1.5}, "not an id"),
        ({"reference": "dev-192-0-img1"}, "among them its reference"),
        ({"target_hard": "nobody"}, "'nobody', which the split does not list"),
        ({"target_hard": "dev-301-1-img0"}, "not another member"),
        ({"target_hard": None}, "target_hard"),
        ({"target_soft": {"dev-93-0-img1": 50}}, "the weight 50"),
        ({"img_set": {"id": 1}}, "members"),
    ],
)
def test_a_broken_query_is_named(change, problem):
    truth = annotations()
    truth["captions"][1] |= change
    message = refusal(SUBSET, truth)["bad_truth"]
    assert "record 2" in message
    assert problem in message


@given(damaged_value(annotations()))
def test_any_damage_ends_in_a_result_or_an_input_error(truth):
    if isinstance(truth, dict):
        truth = {name: json.dumps(part).encode() for name, part in truth.items()}
    with contextlib.suppress(snellen.InputError):
        assert snellen.diagnose("cirr", truth, SUBSET).metrics["top1.other_set"] == 0
