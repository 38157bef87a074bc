"""``snellen grit detect``, on an exam built from three images with a cat and a dog."""

import json
import zipfile

import numpy as np
import pytest
from pycocotools import mask as codec

from tests.runners.detection.conftest import Scene
from tests.runners.detection.models import Output
from tests.runners.detection.onnx_models import boxes_outputs, write_boxes_model, write_onnx

BOXES = {"cat": [0, 0, 40, 20], "dog": [40, 0, 40, 40]}
POINTS = [value for joint in range(17) for value in (2 * joint + 5, joint + 3, 2)]


def outline(box):
    x, y, width, height = box
    return [[x, y, x + width, y, x + width, y + height, x, y + height]]


class Sitting:
    def __init__(self, root, cli):
        self.cli, self.root, self.exam, self.zip = cli, root, root / "exam", root / "ablation.zip"
        scene = Scene(root, cli)
        truth = json.loads(scene.truth.read_text())
        for row in truth["annotations"]:
            row["segmentation"] = outline(row["bbox"])
        scene.truth.write_text(json.dumps(truth))
        people = [row | {"keypoints": POINTS} for row in truth["annotations"][::2]]
        poses = truth | {"annotations": people, "categories": [{"id": 1, "name": "person"}]}
        (root / "poses.json").write_text(json.dumps(poses))
        given = "--instances", scene.truth, scene.images, "--keypoints", root / "poses.json"
        assert cli("grit", "build", self.exam, *given, scene.images).status == 0

    def detect(self, detector, *options):
        given = self.exam / "public", detector, "-o", self.zip, "--params", 3
        return self.cli("grit", "detect", *given, "--json", *options)

    def answers(self, task):
        with zipfile.ZipFile(self.zip) as archive:
            return json.loads(archive.read(f"ablation/{task}.json"))

    def accuracy(self, key):
        metrics = self.cli("score", "grit", self.exam, self.zip, "--json").json["metrics"]
        return metrics[f"acc.any.agg.{key}.mean"]

    def listing(self):
        path = self.root / "images.json"
        assert self.cli("grit", "images", self.exam / "public", "-o", path).status == 0
        return path, json.loads(path.read_text())

    def write(self, name, rows):
        (self.root / name).write_text(json.dumps(rows))
        return self.root / name

    def right_rows(self, key="id", keep=lambda name: True):
        listed = self.listing()[1]
        ids = {one["name"]: one["id"] for one in listed["categories"]}
        return [
            {"image_id": image[key], "category_id": ids[name], "bbox": box, "score": 0.75}
            for image in listed["images"]
            for name, box in BOXES.items()
            if keep(image["file_name"])
        ]


@pytest.fixture
def sitting(tmp_path, cli):
    return Sitting(tmp_path, cli)


def test_a_model_with_masks_answers_two_tasks(sitting):
    masks = np.zeros((2, 1, 32, 32))
    masks[0, 0, :16, :16] = masks[1, 0, :, 16:] = 1
    outputs, names = [*boxes_outputs(), Output(masks)], {"names": {1: "Cat", 2: "dog"}}
    outcome = sitting.detect(write_onnx(sitting.root / "a.onnx", outputs, metadata=names))
    assert outcome.json["predictions"] == {"localization": 9, "segmentation": 9}
    assert outcome.codes == ["tasks_left_out"]
    assert [sitting.accuracy(key) for key in ("loc", "seg")] == pytest.approx([100, 100], abs=1e-3)


def test_the_threshold_decides_the_answer_and_the_confidence(sitting):
    model = write_boxes_model(sitting.root / "a.onnx")  # the cat scores 0.75, and the dog 0.5
    sitting.detect(model)
    kept = sitting.root / "ablation.detections.json"
    written = kept.stat().st_mtime_ns
    sitting.detect(model, "--score-threshold", 0.8)
    assert kept.stat().st_mtime_ns == written
    answers = {(len(one["bboxes"]), one["confidence"]) for one in sitting.answers("localization")}
    assert answers == {(0, 0.25), (0, 0.5)}
    sitting.detect(model, "--score-threshold", 0.75)
    assert sitting.answers("localization")[0]["bboxes"] == [[0, 0, 40, 20]]
    assert sitting.answers("localization")[0]["confidence"] == 0.75


def test_coco_results_on_the_listing_answer_all_three(sitting):
    path, listed = sitting.listing()
    rows = sitting.right_rows()
    for row in rows:
        (mask,) = codec.frPyObjects(outline(row["bbox"]), 40, 80)
        row["segmentation"] = mask | {"counts": mask["counts"].decode()}
    person = {"category_id": 1, "keypoints": POINTS, "score": 0.9}
    poses = sitting.write("kp.json", [person | {"image_id": one["id"]} for one in listed["images"]])
    outcome = sitting.detect(sitting.write("r.json", rows), "--listing", path, "--keypoints", poses)
    assert outcome.codes == []
    accuracies = [sitting.accuracy(key) for key in ("loc", "seg", "kp")]
    assert accuracies == pytest.approx([100] * 3, abs=1e-3)


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (lambda n: {"category_id": 0} if n == 0 else {}, "unknown_category"),
        (lambda n: {"score": 75}, "scores_out_of_range"),
        (lambda n: {"score": 0.25}, "all_below_threshold"),
        (lambda n: {"bbox": [n / 2, 5, 40 + n / 2, 20]}, "likely_misread"),
        (lambda n: {"bbox": [n, 5, 10, 20]}, None),
    ],
)
def test_results_that_seem_misread_are_warned_of(sitting, change, code):
    rows = [row | change(n) for n, row in enumerate(sitting.right_rows() * 2)]
    given = "--listing", sitting.listing()[0], "--task", "localization"
    assert sitting.detect(sitting.write("r.json", rows), *given).codes == ([code] if code else [])


@pytest.mark.parametrize("root", ["", "/data/exam/images/"])
def test_results_may_name_images_by_path(sitting, root):
    rows = [row | {"image_id": root + row["image_id"]} for row in sitting.right_rows("file_name")]
    outcome = sitting.detect(sitting.write("r.json", rows))
    assert "coco_ids_assumed" in outcome.codes
    assert sitting.accuracy("loc") == pytest.approx(100, abs=1e-3)


def test_numbers_for_images_need_their_listing(sitting):
    assert sitting.detect(sitting.write("r.json", sitting.right_rows())).status == 2


def test_run_detector_takes_the_listing(sitting):
    path, results = sitting.listing()[0], sitting.root / "r.json"
    model, images = write_boxes_model(sitting.root / "a.onnx"), sitting.exam / "public/images"
    ran = sitting.cli("run", "detector", model, images, "--truth", path, "-o", results, "--json")
    assert ran.codes == ["no_objects"]
    sitting.detect(results, "--listing", path)
    assert sitting.accuracy("loc") == pytest.approx(100, abs=1e-3)


def test_an_original_never_answers_for_its_twin(sitting):
    path, listed = sitting.listing()
    rows = sitting.write("r.json", sitting.right_rows(keep=lambda name: "distorted" not in name))
    assert "images_without_detections" in sitting.detect(rows, "--listing", path).codes
    originals = [one for one in listed["images"] if "distorted" not in one["file_name"]]
    path = sitting.write("originals.json", listed | {"images": originals})
    assert sitting.detect(rows, "--listing", path).json["predictions"] == {"localization": 6}


def test_a_category_that_the_model_lacks_is_named(sitting):
    model = write_boxes_model(sitting.root / "a.onnx")
    labels = sitting.write("labels.json", ["background", "cat", "wolf"])
    assert "unknown_categories" in sitting.detect(model, "--labels", labels).codes
    assert {one["confidence"] for one in sitting.answers("localization")} == {0.75, 0}
    sitting.zip.unlink()
    labels = sitting.write("labels.json", ["background", "chat", "chien"])
    assert sitting.detect(model, "--labels", labels).codes == ["bad_labels"]
    assert not sitting.zip.exists()


@pytest.mark.parametrize("option", ["--task=vqa", "--task=segmentation", "--score-threshold=50"])
def test_what_a_detector_cannot_do_is_refused(sitting, option):
    assert sitting.detect(write_boxes_model(sitting.root / "a.onnx"), option).status == 2
