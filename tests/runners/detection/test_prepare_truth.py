import hashlib
import json

import pytest

from snellen.core.source import Source
from snellen.datasets.tflite_proto import read_ground_truth
from tests.paths import CASES
from tests.runners.detection.models import write_image

GOLDEN = sorted(path.parent for path in (CASES / "tflite").glob("*/expected.json"))


def written(scene):
    return read_ground_truth(Source.of(scene.root / "out/ground_truth.pb", "truth"))


def digest(scene):
    return hashlib.sha256((scene.root / "out/ground_truth.pb").read_bytes()).hexdigest()


def box(image, *bbox):
    return {"image_id": image, "category_id": 1, "bbox": bbox}


@pytest.mark.parametrize("case", GOLDEN, ids=lambda case: case.name)
def test_the_proto_equals_the_originals(scene, case):
    scene.truth = case / "instances.json"
    for image in json.loads(scene.truth.read_text())["images"]:
        (scene.images / image["file_name"]).write_text("copied, never decoded")
    assert scene.preprocess().status == 0
    expected = json.loads((case / "expected.json").read_text())["tflite"]
    assert digest(scene) == expected["ground_truth_pb_sha256"]


def test_selection_equals_the_originals_on_real_annotations(scene, data):
    golden = json.loads((data / "coco/expected/prepare_ground_truth.json").read_text())
    scene.truth, scene.images = data / "coco" / golden["instances"], data / "coco/val2017_50/images"
    for run in golden["runs"].values():
        flags = [f"--num_images={run['options'].get('num_images', 0)}"]
        if allowed := run["options"].get("allowlist"):
            (scene.root / "allow.txt").write_text("\n".join(map(str, allowed)))
            flags += ["--allowlist_file", scene.root / "allow.txt"]
        scene.preprocess(*flags)
        assert written(scene).ids == run["image_ids_in_file_order"]
        assert digest(scene) == run["ground_truth_pb_sha256"]


@pytest.mark.parametrize("flag", ["--allowlist_file", "--whitelist_file", "--allowlist-file"])
def test_an_allowlist_as_people_save_it(scene, flag):
    (scene.root / "allow.txt").write_text("\ufeff# minival\r\n003\r\n\r\n2.0\r\n77\r\n")
    scene.preprocess(flag, scene.root / "allow.txt")
    assert written(scene).ids == [2, 3]
    assert (
        sorted(path.name for path in (scene.root / "out/images").iterdir()) == written(scene).names
    )


@pytest.mark.parametrize("content", ["", "77\n", "1, 2\n"])
def test_an_allowlist_that_allows_nothing_is_refused(scene, content):
    (scene.root / "allow.txt").write_text(content)
    assert scene.preprocess("--allowlist_file", scene.root / "allow.txt").status == 2


def test_dropped_images_and_boxes_are_reported(scene):
    scene.write_truth(annotations=[box(1, -8, 0, 16, 40), box(2, 70, 0, 11, 5)])
    outcome = scene.preprocess()
    assert "1 image without annotations" in outcome.err and "1 box past" in outcome.err
    truth = written(scene)
    assert truth.ids == [1, 2] and truth.corners[0].tolist() == pytest.approx([-0.1, 0, 0.1, 1])
    scene.preprocess("--keep_empty_images")
    assert written(scene).ids == [1, 2, 3]


@pytest.mark.parametrize("count", [-1, 4])
def test_an_impossible_count_means_all(scene, count):
    assert "[num_images]" in scene.preprocess("--num_images", count).err
    assert len(written(scene).names) == 3


def test_stale_copies_are_reported_and_kept(scene):
    scene.preprocess()
    assert "(002.png, 003.png)" in scene.preprocess("--num_images=1").err
    assert (scene.root / "out/images/003.png").exists()


def test_a_name_with_a_folder_matches_its_copy(scene):
    image = write_image(scene.images / "part/a.png")
    scene.write_truth(["part/a.png"])
    scene.preprocess()
    assert written(scene).names == ["a.png"]
    assert (scene.root / "out/images/a.png").read_bytes() == image.read_bytes()


@pytest.mark.parametrize(
    "names", [["001.png", "x.png"], ["001.png", "a/001.png"], ["../labels.txt"]]
)
def test_nothing_is_written_if_an_image_cannot_be_copied(scene, names):
    scene.write_truth(names)
    assert scene.preprocess().status == 2 and not (scene.root / "out").exists()


def test_an_unknown_flag_is_refused(scene):
    assert scene.preprocess("--alowlist_file=x").status == 2
