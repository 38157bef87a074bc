"""The real SSD and YOLO on real images, and the original's recorded outputs."""

import gzip
import json
import struct

import numpy as np
import pytest

from snellen.datasets.tflite_proto import _message
from snellen.runners.backends.litert import LiteRtModel
from snellen.runners.detection import detector
from snellen.runners.detection.preprocess import Placement


@pytest.fixture
def coco(scene, data):
    folder = data / "coco"
    scene.model, scene.labels = folder / "model/detect.tflite", folder / "model/labelmap.txt"
    scene.images, scene.truth = (
        folder / "val2017_50/images",
        folder / "val2017_50/instances.json.gz",
    )
    scene.expected = folder / "expected"
    return scene


def prepared(coco):
    """Move to the 48 images that the original tools use, and give the flag for their truth."""
    coco.preprocess()
    coco.images = coco.root / "out/images"
    return f"--ground_truth_proto={coco.root / 'out/ground_truth.pb'}"


class Recorded(dict):
    shape = (1, 300, 300, 3)


def replay(coco, monkeypatch, kernels):
    """Answer each image with its recorded outputs, in the goldens' made-up times."""
    path = coco.expected / f"ssd_raw_outputs_{kernels}.json.gz"
    recorded = json.loads(gzip.decompress(path.read_bytes()))
    invoke = LiteRtModel.invoke

    def prepare(self, path):
        return detector.Prepared(path, Recorded(recorded[path.name]), Placement(), size(path), 1000)

    def size(path):
        return detector.load_image(path, (300, 300)).size

    def answer(self, tensor, filled=None):
        if not isinstance(tensor, dict):
            return invoke(self, tensor)
        return [np.float32([tensor[key]]) for key in ("boxes", "classes", "scores", "count")], 2000

    monkeypatch.setattr(detector.Detector, "prepare", prepare)
    monkeypatch.setattr(LiteRtModel, "invoke", answer)


def test_ssd_through_the_new_command(coco):
    assert coco.score().json["metrics"]["AP"] == pytest.approx(0.1836, abs=0.01)
    tflite = coco.score("--protocol", "tflite")
    assert tflite.json["metrics"]["mAP"] == pytest.approx(0.1495, abs=0.01)


def test_ssd_in_tensorflow_2s_order_through_the_replacement_flags(coco):
    proto = prepared(coco)
    original = coco.run_eval(proto).out.splitlines()[-1]
    assert float(original.removeprefix("INFO: Overall mAP: ")) == pytest.approx(0.1495, abs=0.01)
    content = bytearray(coco.model.read_bytes())
    struct.pack_into("<4i", content, 4149380, 169, 167, 170, 168)  # the list of outputs
    coco.model = coco.root / "reordered.tflite"
    coco.model.write_bytes(content)
    assert coco.run_eval(proto).out.splitlines()[-1] == original


def test_yolo(coco):
    coco.model = coco.model.with_name("yolov8n_int8.tflite")
    assert coco.score().json["metrics"]["AP"] == pytest.approx(0.341, abs=0.02)


def test_yolo_masks(coco):
    coco.model, coco.labels = coco.model.with_name("yolov8n_seg_int8.tflite"), None
    assert coco.score("--iou-type", "segm").json["metrics"]["AP"] == pytest.approx(0.29, abs=0.015)


@pytest.mark.parametrize("kernels", ["xnnpack", "builtin", "reference_kernels"])
def test_recorded_outputs_give_the_originals_scores(coco, monkeypatch, kernels):
    golden = json.loads((coco.expected / "ssd_end_to_end.json").read_text())["kernels"][kernels]
    replay(coco, monkeypatch, kernels)
    assert coco.score().json["metrics"]["AP"] == pytest.approx(golden["coco_AP"], abs=1e-12)
    later = coco.cli("score", "coco", coco.truth, coco.output, "--protocol", "tflite", "--json")
    expected = [golden["tflite"]["map"], *golden["tflite"]["ap"]]
    names = ["mAP", *(f"AP{n}" for n in range(50, 100, 5))]
    assert [later.json["metrics"][name] for name in names] == pytest.approx(expected, abs=1e-6)


def test_recorded_outputs_give_the_originals_text_and_proto(coco, monkeypatch):
    proto, path = prepared(coco), coco.root / "metrics.pb"
    replay(coco, monkeypatch, "xnnpack")
    plain = coco.run_eval(proto, f"--output_file_path={path}").out
    assert plain == (coco.expected / "ssd_stdout.txt").read_text()
    debug = gzip.decompress((coco.expected / "ssd_stdout_debug.txt.gz").read_bytes()).decode()
    assert coco.run_eval(proto, "--debug_mode=true").out == debug
    ours = _message("EvaluationStageMetrics").FromString(path.read_bytes())
    latency = ours.process_metrics.object_detection_metrics.pre_processing_latency
    latency.ClearField("std_deviation_us")  # the original does not measure it
    assert ours.SerializeToString() == (coco.expected / "ssd_metrics.pb").read_bytes()
