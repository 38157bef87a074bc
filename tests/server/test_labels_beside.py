"""A board's scores also rest on the files that are found beside its truth."""

import json
import pickle

import pytest

from snellen.api.registry import find_benchmark
from tests.server.test_benchmarks import host


def edit(path, change):
    content = json.loads(path.read_text())
    path.write_text(json.dumps(change(content) or content))


def move_people(instances):
    for annotation in instances["annotations"][::2]:
        annotation["bbox"][0] += 200


def widen(gallery):
    return gallery | {"new": ""} if isinstance(gallery, dict) else [*gallery, "new"]


# The benchmark, its truth and the file that changes, both in the demo's folder, and the change.
BOARDS = {
    "cirr": ("cirr", "cirr/captions/cap.*", "cirr/image_splits/split.*", widen),
    "fashioniq": ("fashioniq", "fashioniq/*/cap.dress.*", "fashioniq/*/split.dress.*", widen),
    "vcoco": ("vcoco", "data/vcoco_test.json", "data/instances*", move_people),
    "vcoco folder": ("vcoco", "data/vcoco", "data/instances*", move_people),
    "grit": (
        "grit",
        "truth/samples/*",
        "truth/lemma2groups.json",
        lambda old: {key: [] for key in old},
    ),
}


def set_up(open_lab, folder, name, truth, **keys):
    """Host a demo, and give the site and a file to upload."""
    demo = find_benchmark(name).demo(folder, 0)
    if truth == "data/vcoco":
        (folder / truth).mkdir()
        (folder / "data/vcoco_test.json").rename(folder / truth / "labels.json")
    (path,) = folder.glob(truth)
    lab = host(open_lab, folder, name, truth=path, options={}, **keys)
    return lab, demo.models["improved"][0].read_bytes()


@pytest.mark.parametrize(("name", "truth", "beside", "change"), BOARDS.values(), ids=BOARDS)
def test_a_change_beside_the_truth_makes_scores_stale(
    open_lab, tmp_path, cli, no_children, name, truth, beside, change
):
    lab, upload = set_up(open_lab, tmp_path, name, truth)
    ada = lab.person("ada")
    ada.enter("b", upload, name="old", public="true")
    edit(*tmp_path.glob(beside), change)
    assert open_lab(lab.config).ranks("b") == [(None, "old")]
    ada.enter("b", upload, name="new", public="true")
    assert lab.ranks("b") == [(1, "new"), (None, "old")]
    assert cli("admin", "rescore", lab.config).status == 0
    assert lab.ranks("b") == [(1, "old"), (2, "new")]


def test_another_rare_split_beside_diag_hois_truth_is_another_bundle(open_lab, tmp_path):
    box = [[10, 10, 49, 109]]
    record = {"filename": "a.jpg", "boxes_h": box, "boxes_o": box, "object": [1], "verb": [76]}
    (tmp_path / "gt.pkl").write_bytes(pickle.dumps([record]))
    board = host(open_lab, tmp_path, "hicodet", truth=tmp_path / "gt.pkl", options={}).site.boards
    bundles = {board["b"].bundle_now()}
    for rare in ([(0, 1, 76)], [(0, 1, 36)]):
        (tmp_path / "rare_triplets.pkl").write_bytes(pickle.dumps(rare))
        bundles.add(board["b"].bundle_now())
    assert len(bundles) == 3


def test_the_first_releases_scores_keep_their_ranks_until_such_a_change(
    open_lab, tmp_path, no_children, monkeypatch
):
    name, truth, beside, change = BOARDS["vcoco"]
    with monkeypatch.context() as first_release:
        first_release.setattr(type(find_benchmark(name)), "labels_fingerprint", lambda *_: None)
        lab, upload = set_up(open_lab, tmp_path, name, truth)
        lab.person("ada").enter("b", upload, name="old", public="true")
    assert open_lab(lab.config).ranks("b") == [(1, "old")]
    edit(*tmp_path.glob(beside), change)
    assert open_lab(lab.config).ranks("b") == [(None, "old")]
