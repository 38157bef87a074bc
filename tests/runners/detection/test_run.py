import gzip
import hashlib
import json

import pytest

from snellen.runners.backends.litert import LiteRtModel
from snellen.runners.detection.outcome import ImageOutcome
from snellen.runners.detection.run import latency_ms
from tests.runners.detection.models import write_image


def test_results_are_a_plain_coco_list_in_pixels(scene):
    assert scene.run().status == 0
    assert len(scene.rows) == 6
    assert scene.rows[1] == {"image_id": 1, "category_id": 2, "bbox": [40, 0, 40, 40], "score": 0.5}


def test_without_a_truth_an_id_is_the_number_or_the_name_in_byte_order(scene):
    for name in ("a9.png", "Z.JPG", "a10.png"):
        write_image(scene.images / name)
    scene.run()
    assert [row["image_id"] for row in scene.rows[::2]] == [1, 2, 3, "Z.JPG", "a10.png", "a9.png"]


def test_two_files_cannot_share_an_id(scene):
    write_image(scene.images / "1.jpg")
    assert scene.run().codes == ["duplicate_image"]


def test_the_truth_gives_image_ids_and_category_ids(scene):
    write_image(scene.images / "part/003.png")
    scene.write_truth(["part/003.png", "val/002.png", "001.jpg"], cat=17, dog=0)
    outcome = scene.score()
    assert outcome.json["metrics"]["AP"] == pytest.approx(1)
    assert "images_not_in_truth" in outcome.codes  # the outer 003.png
    pairs = [(row["image_id"], row["category_id"]) for row in scene.rows]
    assert pairs == [(3, 17), (3, 0), (2, 17), (2, 0), (1, 17), (1, 0)]


def test_one_score_and_the_latency_are_printed(scene):
    arguments = [word for word in scene.arguments("--truth", scene.truth) if word != "--json"]
    out = scene.cli(*arguments).out
    assert "protocol:coco" in out and "protocol:tflite" not in out and "p99" in out
    assert scene.score("--protocol", "tflite").json["metrics"]["mAP"] == 1


def test_the_score_is_the_one_that_the_file_gets_later(scene):
    ran = scene.score().json
    later = scene.cli("score", "coco", scene.truth, scene.output, "--json").json
    for key in ("signature", "metrics", "provenance"):
        assert ran[key] == later[key]


def test_a_proto_serves_as_the_truth(scene):
    scene.preprocess()
    proto = scene.root / "out/ground_truth.pb"
    assert scene.run("--truth", proto).json["metrics"]["mAP"] == 1
    assert scene.run("--truth", proto, "--protocol", "coco").codes == ["wrong_protocol"]


def test_only_the_images_in_the_folder_are_scored(scene):
    (scene.images / "002.png").unlink()
    outcome = scene.score()
    assert outcome.json["metrics"]["AP"] == pytest.approx(1) and "images_left_out" in outcome.codes
    later = scene.cli("score", "coco", scene.truth, scene.output, "--json")
    assert later.json["metrics"]["AP"] < 0.7 and "images_not_run" in later.codes


def test_a_truth_of_other_images_is_refused(scene):
    scene.write_truth(["x.png"])
    assert scene.score().codes == ["unknown_image"]


def test_boxes_follow_the_truths_size_when_images_were_scaled(scene):
    write_image(scene.images / "001.png", size=(20, 10))
    outcome = scene.score()
    assert outcome.json["metrics"]["AP"] == pytest.approx(1)
    assert "image_size_differs" in outcome.codes


def test_the_record_says_how_the_run_was_made(scene):
    made = scene.run("--threads", 2, "--delegate", "none", "--bgr").json["provenance"]
    assert made["model_sha256"] == hashlib.sha256(scene.model.read_bytes()).hexdigest()
    assert (made["threads"], made["delegates"], made["images"]) == (2, [], 3)
    assert made["runtime"].startswith("ai-edge-litert ") and made["preprocessing"]["bgr"]
    assert made["latency_ms"]["preprocessing"]["p99"] > 0


def test_latency_statistics():
    outcomes = [ImageOutcome((1, 1), b"", 0, 1000 * ms, 0) for ms in range(101)]
    statistics = latency_ms(outcomes)["inference"]
    assert statistics.pop("std") == pytest.approx(29.155)
    assert statistics == {
        "mean": 50,
        "min": 0,
        "p50": 50,
        "p90": 90,
        "p95": 95,
        "p99": 99,
        "max": 100,
    }


def test_warm_up_runs_are_not_timed(scene, monkeypatch):
    invoke, times = LiteRtModel.invoke, iter([9000] * 6 + [2000] * 3)  # one more run finds the head
    monkeypatch.setattr(LiteRtModel, "invoke", lambda *given: (invoke(*given)[0], next(times)))
    assert scene.run("--warmup", 5).json["provenance"]["latency_ms"]["inference"]["max"] == 2


def test_an_unreadable_image_is_reported_and_its_objects_are_missed(scene):
    damaged = scene.images / "002.png"
    damaged.write_bytes(damaged.read_bytes()[:60])
    outcome = scene.score()
    assert outcome.status == 0 and "unreadable_images" in outcome.codes
    assert "002.png: is a damaged image" in outcome.err
    assert outcome.json["metrics"]["AP"] == pytest.approx(67 / 101)  # recall stops at 2/3
    assert (
        "unreadable_images" in scene.cli("score", "coco", scene.truth, scene.output, "--json").codes
    )


def test_a_run_with_no_readable_image_is_refused(scene):
    for image in scene.images.iterdir():
        image.write_text("?")
    assert scene.run().codes == ["bad_image"] and not scene.output.exists()


def test_stray_files_are_passed_over(scene):
    for name in (".DS_Store", "._001.png", "notes.txt"):
        (scene.images / name).write_text("?")
    (notice,) = scene.run().json["warnings"]
    assert "1 file of another kind (notes.txt)" in notice["message"]


def test_the_output_may_be_gzipped(scene):
    scene.output = scene.root / "new/results.json.gz"
    assert scene.score().json["provenance"]["images"] == 3
    assert len(json.loads(gzip.decompress(scene.output.read_bytes()))) == 6


@pytest.mark.parametrize("missing", ["model", "images", "labels", "truth"])
def test_a_missing_file_is_named(scene, missing):
    setattr(scene, missing, scene.root / "absent")
    outcome = scene.score()
    assert (outcome.status, outcome.codes) == (2, ["missing_file"]) and "absent" in outcome.err


def test_no_input_is_overwritten(scene):
    scene.output = scene.truth
    assert scene.score().codes == ["output_is_input"]


@pytest.mark.parametrize(
    "option",
    ["--std=0", "--mean=1,2", "--mean=nan", "--min-score=nan", "--threads=0", "--nms-iou=0.5",
     "--input-size=9x9", "--head=yolov8", "--protocol=coco", "--jobs=0", "--class-offset=7"],
)  # fmt: skip
def test_options_that_cannot_apply_are_refused(scene, option):
    assert scene.run(option).status == 2 and not scene.output.exists()
